"""The effective schema: which columns a job has, where each is read from, and its type."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from loadstone.core import datatypes
from loadstone.core.datatypes import DataType, JsonKind
from loadstone.core.errors import JobError
from loadstone.model.job import Column, Job, OnMisfit
from loadstone.model.saved import SavedColumn
from loadstone.schema.fields import AvailableFields, closest_header, find_field, find_source_column
from loadstone.schema.guess import code_pattern
from loadstone.schema.matching import find_name, listed_name
from loadstone.schema.model import EffectiveColumn, Field, SourceColumn, TableColumn, TargetLayout, TypeOrigin
from loadstone.schema.targets import ExistingTable, new_column_policy

_UNLISTED = Column.model_construct()

ColumnGuesser = Callable[[Sequence[str]], Mapping[str, DataType]]  # leaves out those with no value


class LackedColumnError(JobError):
    def __init__(self, column: str | tuple[str, ...], headers: Sequence[str]) -> None:
        self.column = column
        names = (column,) if isinstance(column, str) else column
        spelled = " or ".join(f"`{name}`" for name in names)
        super().__init__(f"the listed column {spelled} is missing: {closest_header(names[0], headers)}")


@dataclass(frozen=True)
class _Draft:
    """A column before its listed settings are applied."""

    field: Field | None
    type: DataType | None  # None until it is guessed, which takes a value
    origin: TypeOrigin


class SchemaBuilder:
    def __init__(
        self,
        job: Job,
        source: Mapping[str, SourceColumn],
        offer: AvailableFields,
        saved: Sequence[SavedColumn],
        remembered: Sequence[SavedColumn],
        tables: Sequence[ExistingTable | None],
    ) -> None:
        self._job = job
        self._source = source
        self._offer = offer
        self._saved = {column.name: column for column in saved}
        self._guessed = {column.name: column.type for column in remembered if column.is_guessed}
        self._nested = {column.name for column in remembered if column.was_nested}
        self._nested |= {name for name, column in source.items() if column.kinds & datatypes.NESTED_KINDS}
        self._tables = tables
        self._rewritten = {
            listed_name(rule.column)
            for rule in (*job.source.rules, *job.rules)
            if rule.column and not rule.acts_on_rows
        }
        self._drafts = self._inherit()
        self._listed = {find_name(word, self._drafts) or listed_name(word): word for word in job.columns}

    def columns(self, guess: ColumnGuesser, as_text: Collection[str] = ()) -> list[EffectiveColumn]:
        """`as_text` are columns that stay text, whatever their values look like."""
        typed = {name for name, word in self._listed.items() if self._job.columns[word].type}
        drafts = self._drafts | self._guesses(guess, skip=typed) | self._as_text(as_text)
        names = [*drafts, *(name for name in self._listed if name not in drafts)]
        if not names:
            raise JobError("the source has no columns; list them under `columns`")
        return [self._column(name, drafts.get(name)) for name in names]

    def inherited(
        self, columns: Sequence[EffectiveColumn], layouts: Sequence[TargetLayout]
    ) -> tuple[SavedColumn, ...]:
        """Every name that this run gave, with the source path that it stands for."""
        untyped = {column.name for column in columns if column.is_untyped}
        guessed = {column.name for column in columns if column.is_guessed}
        types = {column.name: column.type for column in columns}
        if self._job.inherit == "none":
            types = {column.field.name: column.type for column in columns if column.field}
        saved = []
        firsts = {find_source_column(names[0], self._source) for names in self._job.alternatives}
        for name in dict.fromkeys([*self._drafts, *self._offer.fields]):
            field = self._offer.fields.get(name) or Field(name, (name,))
            header = self._source[field.column].header if field.column in self._source else name
            is_described = self._job.inherit == "none" and field.origin == "source"
            datatype = (field.type if is_described else types.get(name, field.type)) or datatypes.TEXT
            skip = (self._job.inherits_from == "target" or name in firsts) and name not in self._drafts
            path = (header, *field.path[1:])
            column = SavedColumn(
                name,
                datatype,
                path,
                field.kind,
                field.is_index,
                skip=skip,
                seen=field.seen,
                is_guessed=name in guessed,
                was_nested=name in self._nested and not field.is_nested,
            )
            if name in untyped:
                tables = tuple(layout.table.key for layout in layouts if name in layout.columns)
                column = replace(column, is_untyped=True, untyped_in=tables)
            saved.append(column)
        return tuple(saved)

    def _inherit(self) -> dict[str, _Draft]:
        if self._job.inherit == "none":
            return {}
        fields = {name: field for name, field in self._offer.fields.items() if name not in self._offer.hidden}
        offered = {name: self._from_source(field) for name, field in fields.items()}
        saved = {
            name: offered.get(name) or self._unoffered(name, column)
            for name, column in self._saved.items()
            if not column.skip and (name in offered or (len(column.path) == 1 and name not in self._source))
        }
        if self._job.inherits_from == "source":
            listed = {find_name(word, offered) for word in self._job.columns}
            drafts = saved | offered
            return {name: draft for name, draft in drafts.items() if name in listed or self._is_taken(name)}
        first = self._tables[0]
        drafts = saved if first is None else self._from_targets()
        is_added = any(new_column_policy(self._job, target) == "add" for target in self._job.targets)
        read = {draft.field.name for draft in drafts.values() if draft.field}
        new = {name: draft for name, draft in offered.items() if name not in read and name not in drafts}
        listed = {find_name(word, new) for word in self._job.columns}
        return drafts | {name: draft for name, draft in new.items() if is_added and name not in listed}

    def _unoffered(self, name: str, saved: SavedColumn | None) -> _Draft:
        if saved and not saved.is_untyped:
            return _Draft(None, saved.type, "schema file")
        column = self._in_target(name)
        return _Draft(None, column.type, "target") if column else _Draft(None, None, "guess")

    def _is_taken(self, name: str) -> bool:
        """Whether any target has or gets this column. One that all ignore should reject no row."""
        return any(
            table is None or table.find(name) or new_column_policy(self._job, target) != "ignore"
            for target, table in zip(self._job.targets, self._tables, strict=True)
        )

    def _from_source(self, field: Field) -> _Draft:
        is_rewritten = field.name in self._rewritten
        if field.type and field.origin != "guess" and not (is_rewritten and field.origin == "source"):
            return _Draft(field, field.type, field.origin)
        if column := self._in_target(field.name):
            return _Draft(field, column.type, "target")
        # A guess reads values before the rules have rewritten them, so it says nothing of the result.
        return (
            _Draft(field, datatypes.TEXT, "default") if is_rewritten else _Draft(field, field.type, "guess")
        )

    def _from_targets(self) -> dict[str, _Draft]:
        drafts: dict[str, _Draft] = {}
        for table in filter(None, self._tables):
            for name, column in table.columns.items():
                field = self._offer.fields.get(find_name(name, self._offer.fields) or "")
                saved = self._saved.get(name)
                if saved and not saved.skip and not saved.is_untyped:
                    drafts.setdefault(name, _Draft(field, saved.type, "schema file"))
                elif column.name in table.untyped:
                    drafts.setdefault(
                        name, self._from_source(field) if field else self._unoffered(name, None)
                    )
                else:
                    drafts.setdefault(name, _Draft(field, column.type, "target"))
        return drafts

    def _in_target(self, name: str) -> TableColumn | None:
        """The first target's column that has a type."""
        found = ((table, table.find(name)) for table in self._tables if table)
        return next((column for table, column in found if column and column.name not in table.untyped), None)

    def _guesses(self, guess: ColumnGuesser, skip: set[str]) -> dict[str, _Draft]:
        untyped = [name for name, draft in self._drafts.items() if draft.type is None and name not in skip]
        if not self._job.source.infer:
            return self._as_text(untyped)
        guesses = guess(untyped) if untyped else {}
        return {name: replace(self._drafts[name], type=guesses[name]) for name in guesses}

    def _as_text(self, names: Collection[str]) -> dict[str, _Draft]:
        return {name: _Draft(self._drafts[name].field, datatypes.TEXT, "default") for name in names}

    def _column(self, name: str, draft: _Draft | None) -> EffectiveColumn:
        word = self._listed.get(name)
        settings = _UNLISTED if word is None else self._job.columns[word]
        field = draft.field if draft else None
        if word is not None:
            field = self._listed_field(word, settings, field)
        datatype, origin = self._type(name, settings, draft)
        if datatype.is_temporal:
            datatype = self._with_decimals(name, datatype, field)
        in_target = self._in_target(name)
        narrower = in_target if in_target and in_target.narrows(datatype) else None
        is_text_read = field is not None and self._source[field.column].type != datatypes.DOUBLE
        is_inferred = origin != "job" and self._job.inherits_from == "source"
        is_untyped = origin == "guess" and draft is not None and draft.type is None
        is_guessed = not is_untyped and self._is_guessed(name, datatype, origin)
        may_be_code = is_guessed and datatype.is_number and field is not None and self._is_spelled(field)
        return EffectiveColumn(
            name,
            datatype,
            origin,
            settings,
            field,
            listed_as=word,
            on_misfit=self._on_misfit(settings, field, is_listed=word is not None),
            keeps_digits=datatype == datatypes.DOUBLE and is_inferred and is_text_read,
            stored_as=narrower.native if narrower else None,
            is_guessed=is_guessed,
            is_untyped=is_untyped,
            refused=code_pattern(datatype) if may_be_code else None,
        )

    def _with_decimals(self, name: str, datatype: DataType, field: Field | None) -> DataType:
        """A time keeps the source's decimals below a microsecond, unless a target would lose them."""
        read = self._source[field.column].type if field else None
        given = read.scale if read and read.kind is datatype.kind else datatype.scale
        found = (table.find(name) for table in self._tables if table)
        held = (column.type.scale for column in found if column and column.type.is_temporal)
        return replace(datatype, scale=min([given, *held]))

    def _is_guessed(self, name: str, datatype: DataType, origin: TypeOrigin) -> bool:
        if origin == "schema file":
            return name in self._saved and self._saved[name].is_guessed
        return origin == "guess" or (origin == "target" and self._guessed.get(name) == datatype)

    def _is_spelled(self, field: Field) -> bool:
        """Whether its values are texts as they were written, which the source does not call numbers."""
        source = self._source[field.column]
        is_text = (source.type is None or source.type.is_text) and source.kinds != {JsonKind.NUMBER}
        return is_text and not field.is_nested and field.name not in self._rewritten

    def _listed_field(self, word: str, settings: Column, inherited: Field | None) -> Field | None:
        if settings.sql is not None or settings.is_constant:
            return None
        if settings.source is None and inherited:
            return inherited
        wanted = settings.source or word
        field = find_field(wanted, self._offer, self._source)
        if field and not (settings.alternatives and field.is_nested):
            return field
        headers = [column.header for column in self._source.values()]
        raise LackedColumnError(settings.alternatives or wanted, headers)

    def _type(self, name: str, settings: Column, draft: _Draft | None) -> tuple[DataType, TypeOrigin]:
        if settings.type:
            return settings.type, "job"
        if draft and draft.type:
            return draft.type, draft.origin
        if column := self._in_target(name):
            return column.type, "target"
        is_read = settings.sql is None and settings.source is None and not settings.is_constant
        return datatypes.TEXT, "guess" if draft and is_read else "default"

    def _on_misfit(self, settings: Column, field: Field | None, *, is_listed: bool) -> OnMisfit:
        if "validated" in settings.model_fields_set:
            return "reject" if settings.validated else "null"
        if self._job.flatten and field and field.is_nested and self._job.flatten.cast != "reject":
            return self._job.flatten.on_misfit
        return "null" if self._job.inherits_unchecked and not is_listed else "reject"

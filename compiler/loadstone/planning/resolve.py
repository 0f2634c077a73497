"""Resolves a job's effective schema from its source and tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from loadstone.core.datatypes import DataType
from loadstone.core.errors import JobError, listing
from loadstone.model.job import Job, Target
from loadstone.plan.pipeline import words_in
from loadstone.planning.takeover import check_versions
from loadstone.planning.untyped import staying_text
from loadstone.schema.effective import LackedColumnError, SchemaBuilder
from loadstone.schema.fields import AvailableFields, find_source_column, offered_fields
from loadstone.schema.guess import Sample
from loadstone.schema.hints import spelling_hint, totals_hint
from loadstone.schema.matching import is_whole_column, listed_name
from loadstone.schema.model import (
    ADOPTED,
    PRESENT,
    ChangeLog,
    EffectiveColumn,
    Parent,
    Schema,
    SourceColumn,
    TableColumn,
    TargetLayout,
    system_columns,
)
from loadstone.schema.paths import PathNode, find_paths, search_paths
from loadstone.schema.references import parent_of
from loadstone.schema.spellings import Marks
from loadstone.schema.targets import ExistingTable, check_reject_table, lay_out
from loadstone.sources.base import Catalog, PriorSchema, Source
from loadstone.sources.guessing import guess_types
from loadstone.sql.trees import select


@dataclass(frozen=True)
class Resolved:
    schema: Schema
    differences: tuple[str, ...]  # between the source and the schema file
    trees: Mapping[str, PathNode]


def resolve(
    job: Job, source: Source, catalog: Catalog, prior: PriorSchema, *, is_refreshed: bool = False
) -> Resolved:
    """Files that lack a listed column are moved to the source's failures."""
    while True:
        source.check_readable()
        try:
            resolved = _resolve(job, source, catalog, prior, is_refreshed=is_refreshed)
        except LackedColumnError as error:
            source.drop_lacking(error)
        else:
            if not source.drop_incomplete(resolved.schema):
                return resolved


def _resolve(
    job: Job, source: Source, catalog: Catalog, prior: PriorSchema, *, is_refreshed: bool
) -> Resolved:
    """Takes the ledger's word for which columns are empty. Only one that is to get a type is worth a look."""
    session, describe = catalog.session, catalog.describe
    tables: list[ExistingTable | None] = []
    for target in job.targets:
        columns = describe(target.table)
        untyped = [
            column.name for column in prior.remembered if session and target.table.key in column.untyped_in
        ]
        tables.append(None if columns is None else ExistingTable(columns, untyped, system_columns(target)))
    rejects, warnings = describe(job.reject_table), list(job.warnings)
    while True:
        resolved = _Resolver(job, source, tables, prior).resolve(rejects, warnings, is_refreshed=is_refreshed)
        is_settled = True
        for target, table, layout in zip(job.targets, tables, resolved.schema.targets, strict=True):
            if session and table and layout.retyped:
                staying, why = staying_text(session, target, layout)
                table.untyped.difference_update(staying)
                warnings += why
                is_settled &= not staying
        if is_settled:
            for target, layout in zip(job.targets, resolved.schema.targets, strict=True):
                _check_changeable(layout, catalog)
                if session and target.write_mode.keeps_versions and not (prior.remembered or is_refreshed):
                    check_versions(session, target, layout)
            layouts = zip(job.targets, resolved.schema.targets, strict=True)
            logged = tuple(replace(layout, log=_change_log(target, catalog)) for target, layout in layouts)
            parents = _parents(resolved.schema.columns, catalog)
            return replace(resolved, schema=replace(resolved.schema, targets=logged, parents=parents))


def _parents(columns: Sequence[EffectiveColumn], catalog: Catalog) -> dict[str, Parent]:
    return {
        column.name: parent_of(column, reference, columns, catalog.parent(reference.table))
        for column in columns
        if (reference := column.settings.references)
    }


def _check_changeable(layout: TargetLayout, catalog: Catalog) -> None:
    tables = catalog.dialect.ledger.tables
    obstacle = tables.change_obstacle(layout) if layout.changed else None
    if obstacle and catalog.session and catalog.session.read(obstacle.query).rows:
        raise JobError(
            f"{layout.table} needs another type for {listing(layout.changed)}, and {obstacle.reason}. "
            "Drop the index with DROP INDEX, run the job, and create it again. A table with such a "
            "constraint must be created again, with the new type"
        )


def _change_log(target: Target, catalog: Catalog) -> ChangeLog | None:
    if (table := target.change_log) is None:
        return None
    if (columns := catalog.describe(table)) is None:
        return ChangeLog(table)
    if not any(column.name.lower() == PRESENT for column in columns):
        raise JobError(
            f"this job remembers its changes in {table}, and another table has that name. Rename it"
        )
    sql, lists = catalog.dialect.sql, list[frozenset[str]]()
    if catalog.session:
        query = select([sql.alias(sql.column(PRESENT), "present")], sql.table(table), distinct=True)
        lists = [
            frozenset(row["present"].split("|")) for row in catalog.session.read(sql.selection(query)).rows
        ]
    complete = frozenset.intersection(*lists) if lists else None
    return ChangeLog(table, tuple(columns), complete, any(ADOPTED in each for each in lists))


class _Resolver:
    def __init__(
        self, job: Job, source: Source, tables: Sequence[ExistingTable | None], prior: PriorSchema
    ) -> None:
        self._job = job
        self._source = source
        self._tables = tables
        self._prior = prior
        self._trees: dict[str, PathNode] = {}
        self._warnings: list[str] = []
        self._hints: dict[str, str] = {}  # how a column that is guessed to be text would convert

    def resolve(
        self, rejects: Sequence[TableColumn] | None, warnings: Sequence[str], *, is_refreshed: bool
    ) -> Resolved:
        job, source, tables, prior = self._job, self._source.columns, self._tables, self._prior
        self._warnings += warnings
        offer = offered_fields(
            job,
            source,
            prior.saved,
            prior.remembered,
            self._sample_trees,
            self._guess_from,
            takes_new_paths=prior.takes_new_paths,
        )
        builder = SchemaBuilder(job, source, offer, prior.saved, prior.remembered, tables)
        columns = builder.columns(self._guess, prior.as_text)
        self._warn_of_text_columns(columns)
        self._warn_of_hidden_columns(columns)
        layouts = []
        for target, table in zip(job.targets, tables, strict=True):
            layout, warnings = lay_out(
                job, target, table, columns, self._unread(offer, columns), is_refreshed=is_refreshed
            )
            layouts.append(layout)
            self._warnings += warnings
        differences = self._differences(offer)
        self._warnings += [f"schemas/{job.name}.yml differs: {difference}" for difference in differences]
        self._warn_of_lacked_columns(columns)
        check_reject_table(job, ExistingTable(rejects or ()), columns)
        schema = Schema(
            columns=tuple(columns),
            source=source,
            fields=offer.fields,
            explodes=offer.explodes,
            targets=tuple(layouts),
            rejects=None if rejects is None else tuple(rejects),
            inherited=builder.inherited(columns, layouts),
            has_typed_dates=self._source.has_typed_dates,
            warnings=tuple(self._warnings),
        )
        return Resolved(schema, differences, self._trees)

    def _sample_trees(self, names: Sequence[str], records: int) -> dict[str, PathNode]:
        documents = self._source.documents(names, records)
        self._trees = {name: find_paths(name, documents[name]) for name in names}
        for name, tree in self._trees.items():
            if paths := [path[1:] for path in self._prior.late.values() if path[0] == name]:
                search_paths(tree, paths, self._source.all_documents(name), records)
        return self._trees

    def _guess(self, names: Sequence[str]) -> dict[str, DataType]:
        samples = self._source.samples(names, self._prior.late)
        return self._guess_from({name: sample for name, sample in samples.items() if sample})

    def _guess_from(self, samples: Mapping[str, Sample]) -> dict[str, DataType]:
        guesses = guess_types(samples, self._job.source, self._hints.__setitem__)
        for name in (name for name, datatype in guesses.items() if datatype.is_text):
            values, options = samples[name].values, self._job.source
            marks = None if samples[name].kinds else Marks(options.decimal, options.thousands)
            hint = spelling_hint(values, marks, partial(self._marked_values, name))
            if hint:
                self._hints[name] = hint
            if (
                name in self._source.columns
                and not self._drops_rows()
                and (hint := totals_hint(values, name))
            ):
                self._warnings.append(hint)
        return guesses

    def _warn_of_text_columns(self, columns: Sequence[EffectiveColumn]) -> None:
        self._warnings += [
            f"`{column.name}` is loaded as text, and a table keeps its first type; {hint}"
            for column in columns
            if (hint := self._hints.get(column.name))
            and column.origin == "guess"
            and not self._is_read_under_another_name(column.name)
        ]

    def _warn_of_hidden_columns(self, columns: Sequence[EffectiveColumn]) -> None:
        """Names match without their punctuation, which one who adds `_source` may not expect."""
        for column in columns:
            own, word = self._source.columns.get(column.name), column.listed_as or ""
            is_meant = not own or own.header.startswith("_") or self._is_read_under_another_name(column.name)
            if word.startswith("_") and word != column.name and not (column.field or is_meant):
                self._warnings.append(
                    f"`{word}` takes the place of the source's `{column.name}`, whose values are not loaded. "
                    "To keep both, give it another name"
                )

    @cached_property
    def _marked_samples(self) -> dict[str, Sample]:
        return self._source.samples(
            [name for name, column in self._source.columns.items() if column.has_marks]
        )

    def _marked_values(self, but: str) -> Iterator[str]:
        samples = self._marked_samples
        return (value for name in samples if name != but for value in samples[name].values)

    def _drops_rows(self) -> bool:
        job = self._job
        return bool(job.filter) or any(r.action in ("keep", "skip") for r in (*job.source.rules, *job.rules))

    def _is_read_under_another_name(self, name: str) -> bool:
        return any(
            column.source and name == listed_name(column.source) for column in self._job.columns.values()
        )

    def _unread(self, offer: AvailableFields, columns: Sequence[EffectiveColumn]) -> list[str]:
        if self._job.inherit == "none":
            return []
        read = {column.field.name for column in columns if column.field} | {column.name for column in columns}
        return [name for name in offer.fields if name not in read and name not in offer.hidden]

    def _differences(self, offer: AvailableFields) -> tuple[str, ...]:
        saved = {column.name: column for column in self._prior.saved if is_whole_column(column)}
        if not self._prior.saved or self._prior.takes_new_paths:
            return ()
        source, found = self._source.columns, []
        roots = {field.column for field in offer.fields.values() if field.is_nested}
        roots.update(find_source_column(names[0], source) or "" for names in self._job.alternatives)
        if new := [name for name in source if name not in saved and name not in roots]:
            found.append(f"the source has new columns: {listing(new)}")
        gone = [
            name for name, column in saved.items() if not column.skip and not _is_everywhere(source.get(name))
        ]
        if gone and self._job.inherits_from != "target":
            found.append(f"the source lacks the columns {listing(gone)}")
        return (*found, *offer.differences)

    def _warn_of_lacked_columns(self, columns: Sequence[EffectiveColumn]) -> None:
        source = self._source.columns
        lacked: dict[tuple[str, ...], list[str]] = {}
        for column in source.values():
            if column.lacked_by and (self._job.inherit != "none" or self._is_read(column, columns)):
                lacked.setdefault(column.lacked_by, []).append(column.name)
        absent = [column.name for column in columns if column.is_absent]
        if self._job.inherits_from == "source":
            absent += [c.name for c in self._prior.remembered if is_whole_column(c) and c.name not in source]
        everyone = self._source.names or ("the source",)
        for parts, names in (*lacked.items(), (everyone, list(dict.fromkeys(absent)))):
            if names:
                verb = "lacks" if len(parts) == 1 else "lack"
                self._warnings.append(
                    f"{listing(parts, 3)} {verb} {listing(names)}: new rows get NULL or the default there, "
                    "and updated rows keep their value"
                )

    def _is_read(self, column: SourceColumn, columns: Sequence[EffectiveColumn]) -> bool:
        words = [word for listed in self._job.columns.values() for word in words_in(listed.sql, self._job)]
        fields = {listed.field.column for listed in columns if listed.field}
        return column.name in fields or column.name in map(listed_name, words)


def _is_everywhere(column: SourceColumn | None) -> bool:
    return column is not None and not column.lacked_by

"""Keys of a job that do not go together, and names that are wrong whatever its source holds."""

import re
from collections.abc import Collection, Iterator
from itertools import combinations

from loadstone.core.errors import KeyPath, Mistake, suggest
from loadstone.core.names import EACH, SourcePath, normalize, parse_path
from loadstone.model.job import KEY_WITHOUT_ELEMENT, Job, SourceConfig, Target, split_order
from loadstone.model.modes import MODES
from loadstone.model.reading import ReadOptions
from loadstone.model.user_sql import column_words, parse_each
from loadstone.plan.model import REJECT_COLUMNS, RESOLVED_BY

SOURCE_KINDS = ("files", "table", "query")
FILE_KEYS = (
    *(key for key in ReadOptions.model_fields if key not in ("decimal", "thousands", "extract_chunk_size")),
    "read",
    "on_change",
    "partial_load",
    "path_pattern",
    "hive_partitions",
    "control",
    "archive",
    "stage",
)
# For each key of a target that goes only with some modes, those modes. Mistakes are reported in this order.
MODES_OF_KEY = {
    key: [name for name, other in MODES.items() if key in other.settings]
    for mode in sorted(MODES.values(), key=lambda mode: not mode.matches_keys)
    for key in mode.settings
}
_SHARED_KEYS = ("mode", "key", "order_by", "on_duplicate", "on_missing", "provenance", "delete_when")


def _is_set(model: SourceConfig | Target, key: str) -> bool:
    return key in model.model_fields_set and getattr(model, key) != type(model).model_fields[key].default


def source_mistakes(job: Job) -> Iterator[Mistake]:
    source = job.source
    kinds = [kind for kind in SOURCE_KINDS if _is_set(source, kind)]
    if not kinds:
        yield Mistake(
            ("source",), "`source` needs `files`, `table` or `query`", "add one, as in `files: data/*.csv`"
        )
    elif len(kinds) > 1:
        yield Mistake(("source", kinds[1]), f"`source` has both `{kinds[0]}` and `{kinds[1]}`", "keep one")
    elif source.files:
        if not all(pattern.strip() for pattern in source.files):
            yield Mistake(("source", "files"), "`files` holds an empty path", "write a path or a glob")
        if source.watermark is not None:
            fix = "remove it: each file is loaded once anyway"
            yield Mistake(("source", "watermark"), "`watermark` is for a table or query, not for files", fix)
    else:
        for key in FILE_KEYS:
            if _is_set(source, key):
                yield Mistake(("source", key), f"`{key}` is for files, not for a {kinds[0]}", "remove it")


def target_mistakes(job: Job) -> Iterator[Mistake]:
    seen: set[str] = set()
    for position, target in enumerate(job.targets):
        path = ("target", position)
        if target.table.key in seen:
            yield Mistake((*path, "table"), f"`{target.table}` is a target twice", "list it once")
        seen.add(target.table.key)
        if differing := next((key for key in _SHARED_KEYS if _differ(job.target, target, key)), None):
            message = f"the targets of a job must have the same `{differing}`"
            yield Mistake((*path, differing), message, "repeat it on each target, or write two jobs")
        else:
            yield from _mode_mistakes(path, target)
    if job.reject_table.key in seen:
        message = f"`{job.reject_table}` is both a target and the reject table"
        yield Mistake(("rejects", "table"), message, "name another table in `rejects.table`")


def tables_in_both_roles(jobs: Collection[Job]) -> Iterator[tuple[Job, Mistake]]:
    """Rows would be mixed with rejects, and an overwrite would delete those."""
    owners = {job.reject_table.key: job.name for job in jobs}
    for job in jobs:
        for position, target in enumerate(job.targets):
            if owner := owners.get(target.table.key):
                message = f"`{target.table}` is a target of {job.name}, and holds the rejects of {owner}"
                fix = f"name another table, here or in `rejects.table` of {owner}"
                yield job, Mistake(("target", position, "table"), message, fix)


def _differ(first: Target, second: Target, key: str) -> bool:
    if getattr(first, key) == getattr(second, key):
        return False
    return key != "key" or set(map(normalize, first.key)) != set(map(normalize, second.key))


def _mode_mistakes(path: KeyPath, target: Target) -> Iterator[Mistake]:
    # Any mode can demand that a key be unique within the batch.
    in_any_mode = ("key", "on_duplicate") if target.key and target.on_duplicate == "reject" else ()
    for key, modes in MODES_OF_KEY.items():
        if _is_set(target, key) and target.mode not in modes and key not in in_any_mode:
            fix = f"set `mode` to {' or '.join(modes)}, or remove `{key}`"
            yield Mistake((*path, key), f"`{key}` does not go with `mode: {target.mode}`", fix)
    if target.write_mode.matches_keys and not target.key:
        fix = "add the columns that identify a row, as in `key: [id]`"
        yield Mistake((*path, "mode"), f"`mode: {target.mode}` needs a `key`", fix)
    if target.write_mode.keeps_versions and (
        target.order_by[1:] or any(split_order(e)[1] for e in target.order_by)
    ):
        message = "under `mode: history`, `order_by` is the one column at whose value a version starts"
        yield Mistake((*path, "order_by"), message, "name one date or timestamp, with no `desc`")
    if target.soft_delete and target.delete_when is None and target.on_missing == "keep":
        fix = "add `delete_when` or `on_missing: delete`, or remove `soft_delete`"
        yield Mistake((*path, "soft_delete"), "`soft_delete` is set, but nothing deletes a row", fix)
    if target.partition_by and target.where is not None:
        yield Mistake((*path, "where"), "`where` does not go with `partition_by`", "keep one")
    for key, names in (("key", target.key), ("partition_by", target.partition_by)):
        if len(names) > 1 and len(set(map(normalize, names))) < len(names):
            yield Mistake((*path, key), f"`{key}` names a column twice", "list each once")


def rerun_mistakes(job: Job) -> Iterator[Mistake]:
    """Ways of reading that would double or lose rows under the job's way of writing."""
    source, target = job.source, job.target
    deletes = target.write_mode.deletes_rows
    deleting = "`on_missing: delete`" if target.write_mode.deletes_missing_keys else f"`mode: {target.mode}`"
    if source.files and source.read == "all" and target.write_mode.doubles_rows:
        message = f"`read: all` with `mode: {target.mode}` would add every file's rows again"
        yield Mistake(("source", "read"), message, "remove `read`, or use `mode: overwrite` or `merge`")
    if source.files and source.read == "new" and target.on_missing == "delete":
        message = "`read: new` with `on_missing: delete` would delete the rows of the files loaded before"
        yield Mistake(("source", "read"), message, "remove `read`, or `on_missing`")
    if source.files and source.partial_load and deletes:
        message = f"`partial_load` with {deleting} would delete the rows of a file that fails"
        yield Mistake(("source", "partial_load"), message, "remove `partial_load`")
    if not source.files and source.watermark is not None and deletes:
        message = f"`watermark` with {deleting} would delete the rows loaded before"
        yield Mistake(
            ("source", "watermark"), message, "remove `watermark`, or append or merge without deleting"
        )


def _number_mistakes(job: Job, name: str) -> Iterator[Mistake]:
    column, path = job.columns[name], ("columns", name)
    if not column.spells_numbers:
        return
    marks = column.marked(job.source)
    if not (column.type and column.type.is_number) or column.sql is not None or column.is_constant:
        message = (
            "`decimal`, `thousands` and `currency` say how the source writes a number, and "
            f"`{name}` reads none"
        )
        yield Mistake(
            path, message, 'read it from the source with a type such as "decimal(12,2)", or remove them'
        )
    for key, mark in {"decimal": column.decimal, "thousands": column.thousands}.items():
        if mark is not None and (len(mark) != 1 or mark.isalnum() or mark in "+-()~"):
            yield Mistake(
                (*path, key), f"`{key}` takes one mark that is no part of a number", 'write it as in ","'
            )
    if marks.decimal == marks.thousands:
        fix = 'for 1.234,50 write `decimal: ","` and `thousands: "."`'
        yield Mistake((*path, "thousands"), f"`{name}` has the same mark for `decimal` and `thousands`", fix)
    if column.currency is not None and (
        not column.currency.strip(".,'") or re.search(r"[\d\s()+~-]", column.currency)
    ):
        yield Mistake(
            (*path, "currency"), f"`{column.currency}` is no symbol", "write it as in £, EUR or kr."
        )


def example_mistakes(job: Job) -> Iterator[Mistake]:
    """In a job's `tests`."""
    for name, test in job.tests.items():
        if test.expect is None and test.rejected is None:
            yield Mistake(("tests", name), f"the test `{name}` checks nothing", "add `expect` or `rejected`")
        if test.given.text is None and test.given.file is None:
            yield Mistake(
                ("tests", name, "given"), "`given` is empty", "write the source's text, or name a file"
            )


def column_mistakes(job: Job) -> Iterator[Mistake]:
    first_spellings: dict[str, str] = {}
    for name, column in job.columns.items():
        path = ("columns", name)
        if not (normalized := normalize(name)):
            yield Mistake(
                path, f"the column name `{name}` has no letter or digit", "rename it, and set `from`"
            )
        elif name.lower() in (*REJECT_COLUMNS, RESOLVED_BY):
            yield Mistake(path, f"`{name}` is a column of the reject table", "rename it, and set `from`")
        elif (first := first_spellings.setdefault(normalized, name)) != name:
            message = f"`{first}` and `{name}` are one column, `{normalized}`"
            yield Mistake(path, message, "keep one, or rename one and set its `from`")
        origins = {
            "from": column.source is not None,
            "value": column.is_constant,
            "sql": column.sql is not None,
        }
        if len(given := [key for key, is_given in origins.items() if is_given]) > 1:
            message = f"column `{name}` has both `{given[0]}` and `{given[1]}`"
            yield Mistake((*path, given[1]), message, "keep one of `from`, `value` and `sql`")
        yield from _shared_alternatives(job, name)
        if column.source == "" or not all(map(normalize, column.alternatives)):
            yield Mistake((*path, "from"), f"`from` of column `{name}` is empty", "name a source column")
        if column.format and column.type and not column.type.is_temporal:
            message = f"`format` is for dates and times, and `{name}` is {column.type}"
            yield Mistake((*path, "format"), message, "change the type, or remove `format`")
        yield from _number_mistakes(job, name)
        if column.accepted == ():
            yield Mistake((*path, "accepted"), "an empty `accepted` accepts no value", "list the values")


def _shared_alternatives(job: Job, name: str) -> Iterator[Mistake]:
    """The names of a list are one source column, so no other column can tell them apart."""
    own = [*map(normalize, job.columns[name].alternatives)]
    for word, other in job.columns.items() if own else ():
        read = [*map(normalize, other.alternatives or [other.source or word])]
        is_read = other.sql is None and not other.is_constant
        if is_read and read not in (own, own[:1]) and set(read) & set(own):
            message = f"`from` of `{name}` makes one column of several names, and `{word}` reads only some"
            yield Mistake(("columns", name, "from"), message, "give both the same list, or share no name")


def inherit_mistakes(job: Job) -> Iterator[Mistake]:
    if job.inherit == "none" and not job.columns:
        message = "`inherit: none` loads only the listed columns, and there are none"
        yield Mistake(("inherit",), message, "add `columns`, or remove `inherit`")


def flatten_mistakes(job: Job) -> Iterator[Mistake]:
    arrays: dict[SourcePath, str] = {}
    for position, text in enumerate(job.flatten.explode if job.flatten else ()):
        at = ("flatten", "explode", position)
        try:
            column, *steps = parse_path(text)
        except ValueError as error:
            message, _, fix = str(error).partition("; ")
            yield Mistake(at, message, fix)
            continue
        path = (normalize(str(column)), *(step for step in steps if step != EACH))
        arrays.setdefault(path, text)
    for outer, inner in combinations(sorted(arrays, key=len), 2):
        if inner[: len(outer)] != outer:
            yield Mistake(
                ("flatten", "explode"),
                f"`{arrays[outer]}` and `{arrays[inner]}` are sibling arrays: their rows would multiply",
                "explode one here, and the other in a second job",
            )
            return


def unlisted_name_mistakes(job: Job) -> Iterator[Mistake]:
    """Other SQL than `where` may also name a source column, so only the source can tell of that."""
    if job.inherit != "none" or not job.columns:
        return
    listed = set(map(normalize, job.columns))
    for path, key, word in _column_names(job):
        if normalize(word) not in listed:
            message = f"`{key}` names `{word}`, and `inherit: none` gives only the listed columns"
            fix = f"list it under `columns`, or else: {suggest(word.lower(), job.columns)}"
            yield Mistake((*path, key), message, fix)


def _column_names(job: Job) -> Iterator[tuple[KeyPath, str, str]]:
    for position, target in enumerate(job.targets):
        trees = () if target.where is None else parse_each(target.where, job.sql_dialect)
        named = {
            "key": target.key,
            "track": target.track,
            "partition_by": target.partition_by,
            "order_by": [split_order(entry)[0] for entry in target.order_by],
            "where": [word for tree in trees for word in column_words(tree)],
        }
        yield from ((("target", position), key, word) for key, words in named.items() for word in words)
    for position, rule in enumerate(job.rules):
        if rule.column:
            yield ("rules", position), "column", rule.column


def element_key_mistakes(job: Job) -> Iterator[Mistake]:
    """For a job with no schema file, where a leaf's name starts with the path of its array."""
    arrays = [parse_path(text) for text in (job.flatten.explode if job.flatten else ())]
    elements = [" ".join(str(step) for step in path if step != EACH) for path in arrays]
    elements += [rule.column or "" for _, rule in job.all_rules if rule.action == "split"]
    if not (elements and job.target.key):
        return
    listed = {normalize(name): column for name, column in job.columns.items()}
    names = list(job.target.key)
    for column in filter(None, (listed.get(normalize(word)) for word in job.target.key)):
        if column.sql is not None:
            return
        names.append(column.source or "")
    if not any(normalize(name).startswith(normalize(element)) for name in names for element in elements):
        yield KEY_WITHOUT_ELEMENT

"""Names in a job that are wrong whatever its source holds."""

from collections.abc import Iterator

from loadstone.core.errors import suggest
from loadstone.core.names import EACH, normalize, parse_path
from loadstone.model.job import KEY_WITHOUT_ELEMENT, Job, KeyPath, Mistake, split_order
from loadstone.model.user_sql import column_words, parse_each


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

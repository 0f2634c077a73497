"""The places in a job where YAML's null is not what the writer meant."""

from collections.abc import Iterator, Mapping
from typing import Any

from loadstone.core.errors import Diagnostic, Mistake
from loadstone.model.fields import BROKEN, as_list
from loadstone.project.parsing.yaml_file import Map, is_null_word, mark_of


def respell_nulls(job: Map, diagnostics: list[Diagnostic]) -> None:
    """`null_values: NULL` and `sql: NULL` are that word, and a bare `flatten:` turns flattening on."""

    def spelling(node: Any, key: str) -> str | None:
        return mark.null_spelling if (mark := mark_of(node, key)) else None

    if spelling(job, "flatten") == "":
        job["flatten"] = {}
    source: Any = job.get("source")
    columns = job["columns"].values() if isinstance(job.get("columns"), dict) else ()
    spots = [(source, "null_values")]
    for column in columns:
        if isinstance(column, dict) and "sql" in column:
            sql = column["sql"]
            spots += [(sql, dialect) for dialect in sql] if isinstance(sql, dict) else [(column, "sql")]
    for node, key in spots:
        if typed := spelling(node, key):
            node[key] = typed
    for rule in filter(_sets_null, _rules(job)):
        rule["action"], rule["args"] = "sql", ["NULL"]
    for key in ("separator", "decimal", "thousands", "quotechar", "escapechar"):
        if spelling(source, key) in ("", "~"):
            fix = f'quote the character, as in {key}: ","'
            diagnostics.append(Diagnostic(f"YAML reads no value for `{key}`", source.marks[key].place, fix))
            source[key] = BROKEN


def _rules(job: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for home in (job.get("source"), job):
        if isinstance(home, Mapping):
            yield from (rule for rule in as_list(home.get("rules")) if isinstance(rule, dict))


def null_word_warnings(job: Mapping[str, Any]) -> Iterator[str]:
    """A part of a text cannot become NULL, so there an unquoted `null` stays a word."""
    for rule in _rules(job):
        action, args = str(rule.get("action")).lower(), as_list(rule.get("args"))
        if action in ("replace", "regexp_replace") and len(args) == 2 and is_null_word(args[1]):
            yield (
                f"the `{action}` rule on {rule.get('column')} writes the text {args[1]}, not NULL; quote it "
                "to confirm, or use `source.null_values` or a `default` rule"
            )


def _sets_null(rule: dict[str, Any]) -> bool:
    """In a list, an unquoted `null` is read as that word, which a `default` rule would write as text."""
    args = rule.get("args", ())
    is_default = str(rule.get("action")).lower() == "default"
    return is_default and (args is None or (len(values := as_list(args)) == 1 and is_null_word(values[0])))


def empty_scope_mistakes(job: dict[str, Any]) -> Iterator[Mistake]:
    """A `where` or `partition_by` left empty would quietly overwrite the whole table."""
    for position, target in enumerate(as_list(job.get("target"))):
        for key in ("where", "partition_by"):
            if isinstance(target, dict) and key in target and target[key] is None:
                fix = "give it one; to overwrite the whole table, remove the key"
                yield Mistake(("target", position, key), f"`target.{key}` has no value", fix)

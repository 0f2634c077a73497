"""Lowers an OVHcloud Data Platform Load action to data in the job file's shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from loadstone.core.errors import Origin, ProjectError, in_file_order, listing
from loadstone.core.names import normalize
from loadstone.project.ovhcloud.document import Document, Node
from loadstone.project.ovhcloud.endpoints import Sources, read_sources, read_targets
from loadstone.project.ovhcloud.expressions import GRAMMAR, Scope, write_formula
from loadstone.project.ovhcloud.mappings import Grouping, Mapped, read_mappings
from loadstone.project.ovhcloud.perimeter import SECTIONS, perimeters
from loadstone.project.ovhcloud.rules import PlacedRule, RuleLowering
from loadstone.project.parsing.json_file import parse_json

_PARAMS = (
    "load_from",
    "load_to",
    "schema",
    "source_rules",
    "rules",
    "dataXPATH",
    "load_batch_size",
    *SECTIONS,
)


@dataclass(frozen=True)
class LoweredAction:
    data: dict[str, Any]
    origin: Origin
    sql_dialect: str
    warnings: tuple[str, ...]
    file_options: Sequence[Mapping[str, Any]]  # for each of `source.files`, its own reading keys


def lower_action(text: str, file: str, sources: Mapping[str, str]) -> LoweredAction | None:
    """None where the JSON has no `params`. `sources` gives the folder of each database that holds files."""
    parsed = parse_json(text, file)
    document = Document(parsed, list(parsed.repeats))
    action = Node(document, (), parsed.data)
    if not action["params"].is_written:
        return None
    data, file_options = _lower(action, sources) if action["params"].is_object() else ({}, [])
    if document.diagnostics:
        raise ProjectError(in_file_order(document.diagnostics))
    ignored = list(dict.fromkeys(document.ignored))
    warnings = (f"these keys of {file} are ignored: {listing(ignored)}",) if ignored else ()
    return LoweredAction(data, Origin(file, document.locate), GRAMMAR, warnings, file_options)


def _lower(action: Node, folders: Mapping[str, str]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    params = action["params"]
    homes = [params, action["environment"]["params"]]
    _pass_over_the_rest(action)
    sources = read_sources(params, folders)
    source = dict(sources.settings)
    mappings = read_mappings(params["schema"], sources.names)
    leading: list[PlacedRule] = []
    if is_grouped := _is_grouped(mappings, sources):
        grouping = Grouping(sources.tables)
        predicates = [sql for sql, _ in perimeters(homes, sources.names, folders, grouping.find)]
        del source["table"]
        source["query"] = grouping.query(mappings, predicates)
        params["schema"].becomes("source", "query")
        mappings = [
            replace(each, attribute=each.name, formula=None) if each.attribute or each.formula else each
            for each in mappings
        ]
    scope = _scope(source, mappings)
    if not is_grouped:
        leading = [
            PlacedRule({"action": "keep", "when": sql, "name": node.path[-1]}, node["var_name"])
            for sql, node in perimeters(homes, sources.names, folders, scope.source)
        ]
    on_source, on_destination = RuleLowering(scope, in_source=True), RuleLowering(scope, in_source=False)
    source["rules"] = _placed([*leading, *on_source.lower_all(sources.rules)], "source", "rules")
    rules = on_destination.lower_all(params["rules"])
    columns, formulas = _columns(mappings, scope)
    data: dict[str, Any] = {
        "source": source,
        "inherit": "none",
        "columns": columns,
        "rules": _placed([*formulas, *rules], "rules"),
        "checks": {},
        "target": read_targets(params, folders),
    }
    for name, (check, node) in (on_source.checks | on_destination.checks).items():
        node.becomes("checks", name)
        data["checks"][name] = check
    for node in (params["load_batch_size"], action["description"]):
        if node:
            node.becomes(node.path[-1])
            data[str(node.path[-1])] = node.value
    return data, sources.file_options


def _pass_over_the_rest(action: Node) -> None:
    action.pass_over(besides=("params", "environment", "description"))
    action["params"].pass_over(besides=_PARAMS)
    for node, known in ((action["environment"], ("params",)), (action["environment"]["params"], SECTIONS)):
        if isinstance(node.value, dict):
            node.pass_over(besides=known)
        elif node:
            node.ignore()


def _is_grouped(mappings: Sequence[Mapped], sources: Sources) -> bool:
    first = next((mapped for mapped in mappings if mapped.aggregates), None)
    if first and sources.settings.get("files"):
        fix = "load the file into a table, and aggregate that in a second action"
        first.node.refuse(f"{first.node.title} aggregates rows, which needs a table as the source", fix)
    elif first and sources.rules:
        fix = "move them to `rules`, which act on the aggregated rows, or to an action before this one"
        sources.rules.refuse(f"`source_rules` do not go with the aggregate in `{first.name}`", fix)
    return bool(first and sources.tables)


def _scope(source: Mapping[str, Any], mappings: Sequence[Mapped]) -> Scope:
    files = source.get("files", ())
    # Parquet columns keep their types, as a table's do.
    formats = [str(source.get("format") or name).lower().removesuffix(".gz") for name in files]
    reads_text = bool(files) and not any(name.endswith("parquet") for name in formats)
    destinations = {normalize(mapped.name): mapped.attribute is not None for mapped in mappings}
    return Scope(reads_text, str(source.get("decimal", ".")), str(source.get("thousands", "")), destinations)


def _columns(mappings: Sequence[Mapped], scope: Scope) -> tuple[dict[str, Any], list[PlacedRule]]:
    """The columns, and the rules that compute those formulas which must be known before other rules run."""
    columns: dict[str, Any] = {}
    formulas = []
    for mapped in mappings:
        key, value = ("from", mapped.attribute) if mapped.attribute else ("value", mapped.value)
        if mapped.formula:
            sql = write_formula(mapped.formula, scope.source, as_column=True)
            if normalize(mapped.name) in scope.read:
                formulas.append(
                    PlacedRule({"action": "sql", "column": mapped.name, "args": [sql]}, mapped.node)
                )
            else:
                key, value = "sql", sql
        mapped.node.becomes("columns", mapped.name, key)
        columns[mapped.name] = {key: value}
    return columns, formulas


def _placed(rules: Sequence[PlacedRule], *keys: str) -> list[dict[str, Any]]:
    for position, rule in enumerate(rules):
        rule.node.becomes(*keys, position)
        for key, node in rule.homes:
            node.becomes(*keys, position, key)
    return [rule.settings for rule in rules]

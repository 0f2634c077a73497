"""Mends what sqlglot would write wrongly for Snowflake in users' own SQL."""

import re

from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types

from loadstone.engines.snowflake.generator import SnowflakeFunctions
from loadstone.engines.snowflake.patterns import Posix, as_posix, input_model
from loadstone.model.user_sql import own_columns, parse_sql
from loadstone.sql import formats
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import Node, binary, call, number, raw

# Reserved in Snowflake, though other engines take them as names.
_RESERVED = {
    *("ACCOUNT", "CONNECT", "CONNECTION", "CURRENT", "FOLLOWING", "INCREMENT", "ISSUE", "MINUS"),
    *("ORGANIZATION", "REGEXP", "REVOKE", "RLIKE", "ROW", "ROWS", "SAMPLE", "START", "TRIGGER", "VALUES"),
    *("ALTER", "DELETE", "DROP", "INSERT", "OF", "QUALIFY", "SET", "UPDATE", "WHENEVER"),
}
_VALUE = raw("x")
_MATCHES = (exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch)


class SnowflakeTranspiler(Transpiler):
    def adapt(self, tree: exp.Expr, grammar: str, *, is_value: bool) -> exp.Expr:
        # The job's own columns are bound by their names later, so those must stay as they were written.
        own = own_columns(tree) if tree.parent else []  # A query or a statement has no parent.
        root, is_foreign = exp.Paren(this=tree), grammar != self.sql.grammar
        if is_foreign:
            self._fold_names(tree, own)
        for column in own:
            if column.table:
                column.replace(_path(column))
        if is_foreign:
            # Before any mending, which hides the types of functions from sqlglot.
            types = {id(cast): annotate_types(cast.this.copy()) for cast in root.find_all(exp.Cast)}
            for node in reversed(list(root.this.walk())):  # innermost first
                mended = self._cast(node, types[id(node)]) if isinstance(node, exp.Cast) else self._mend(node)
                if mended is not node:
                    node.replace(mended)
        mended_tree: exp.Expr = root.this.pop()
        return mended_tree

    def _fold_names(self, tree: exp.Expr, own: list[exp.Column]) -> None:
        """Other engines ignore a column's case, even in quotes. A quoted table is exact, as in a job."""
        ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        tables = [table for table in tree.find_all(exp.Table) if table.db or table.name.lower() not in ctes]
        quoted = [part for table in tables for part in table.parts if part.args.get("quoted")]
        exact = {part.name for part in quoted} - {table.alias for table in tables}
        columns = tree.find_all(exp.Column)
        qualifiers = [part for column in columns for part in column.parts[:-1] if part.name in exact]
        kept = {id(part) for part in (*quoted, *qualifiers, *(part for one in own for part in one.parts))}
        for name in tree.find_all(exp.Identifier):
            is_plain = not name.quoted and name.name.isascii() and name.name.upper() not in _RESERVED
            if id(name) not in kept and not is_plain:
                name.set("this", self.sql.fold(name.name))
                name.set("quoted", True)

    def _cast(self, cast: exp.Cast, typed: exp.Expr) -> exp.Expr:
        """`typed` is the operand, with its type where that shows in the SQL itself."""
        value, is_try = cast.this, isinstance(cast, exp.TryCast)
        functions, is_text = SnowflakeFunctions(self.sql), typed.is_type(*exp.DataType.TEXT_TYPES)
        if cast.to.is_type("json"):
            return call("TRY_PARSE_JSON" if is_try else "PARSE_JSON", _text(value))
        if cast.to.is_type(*exp.DataType.TEXT_TYPES) and typed.is_type("double", "float"):
            return self._filled(functions.double_text(_VALUE), value)
        if not is_try:
            return cast
        # Snowflake's takes only text, and sqlglot would write CAST for what may not be.
        if not is_text and cast.to.is_type(*exp.DataType.NUMERIC_TYPES):
            value = self._filled(functions.number_text(_VALUE), value)
        elif not is_text:
            value = _text(value)
        return exp.TryCast(this=value, to=cast.to, requires_string=True)

    def _filled(self, ours: Node, value: exp.Expr) -> exp.Expr:
        """One of our own expressions, as a tree of the user's with `value` for each _VALUE."""
        operand = exp.Paren(this=value) if isinstance(value, exp.Binary) else value
        return parse_sql(self.sql.print(ours), self.sql.grammar).transform(
            lambda node: operand.copy() if isinstance(node, exp.Column) else node
        )

    def _mend(self, node: exp.Expr) -> exp.Expr:
        match node:
            case exp.ConcatWs():
                separator, *parts = node.expressions
                return call("ARRAY_TO_STRING", call("ARRAY_CONSTRUCT_COMPACT", *map(_text, parts)), separator)
            case exp.Mod() if not node.expression.is_number:
                # Elsewhere the remainder by zero is NULL, not an error.
                node.set("expression", call("NULLIF", node.expression, 0))
            case exp.RegexpReplace():
                return _replace(node)
            case exp.RegexpExtract():
                return _extract(node)
            case exp.Is() if isinstance(node.expression, exp.Boolean):
                is_so = call("EQUAL_NULL", node.this, node.expression)
                return exp.Paren(this=exp.Not(this=is_so)) if node.args.get("negate") else is_so
            case exp.JSONExtractScalar():
                return _text(exp.JSONExtract(this=node.this, expression=node.expression))
            case exp.Anonymous():
                return self._respell(node)
        return _match(node) if isinstance(node, _MATCHES) else node

    def _respell(self, function: exp.Anonymous) -> exp.Expr:
        """Common functions that sqlglot passes through unread."""
        match function.name.upper(), function.expressions:
            case "NOW", []:
                return exp.CurrentTimestamp()
            case "JSON_VALID", [value]:
                return exp.Paren(this=exp.Is(this=call("CHECK_JSON", value), expression=exp.Null()))
            case "JSON_ARRAY_LENGTH", [value]:
                return call("ARRAY_SIZE", call("PARSE_JSON", value))
            case "TRY_STRPTIME", [value, exp.Literal() as pattern]:
                model = self.sql.text(input_model(formats.tokens(pattern.name), "TZH:TZM"))
                return call("TRY_TO_TIMESTAMP_NTZ", value, model)
        return function


def _path(column: exp.Column) -> Node:
    """`payload.key`, where `payload` is a variant."""
    first, *keys = column.parts
    path: Node = exp.Column(this=first)
    for key in keys:
        path = call("GET", path, exp.Literal.string(key.name))
    return path


def _text(value: Node) -> Node:
    return value if value.is_string else exp.Cast(this=value, to=exp.DataType.build("varchar"))


def _pattern(node: exp.Expr, options: Node | None, *, is_yes_or_no: bool) -> tuple[Node, Node, Posix | None]:
    """A function's pattern, its flags, and how its groups are numbered where the pattern is a constant."""
    given = node.expression
    letters = "i" if isinstance(node, exp.RegexpILike) else options.name if options else ""
    flags = re.sub("[^ims]", "", letters)
    if not given.is_string:
        return given, exp.Literal.string(flags or "c"), None
    posix = as_posix(given.name, is_yes_or_no=is_yes_or_no)
    return exp.Literal.string(posix.pattern), exp.Literal.string(flags + posix.flags or "c"), posix


def _match(node: exp.Expr) -> Node:
    """Snowflake's REGEXP_LIKE matches the whole value, and the others' match anywhere."""
    pattern, flags, _ = _pattern(node, node.args.get("flag") or node.args.get("options"), is_yes_or_no=True)
    if isinstance(node, exp.RegexpFullMatch) or node.args.get("full_match"):
        return call("REGEXP_LIKE", node.this, pattern, flags)
    found = call("REGEXP_INSTR", node.this, pattern, 1, 1, 0, flags)
    return exp.Paren(this=binary(found, ">", 0))


def _replace(node: exp.RegexpReplace) -> Node:
    options, new = node.args.get("modifiers"), node.args.get("replacement") or exp.Literal.string("")
    pattern, flags, posix = _pattern(node, options, is_yes_or_no=False)
    if posix and new.is_string:
        new = exp.Literal.string(posix.replacement(new.name))
    only_first = node.args.get("single_replace") and not (options and "g" in options.name)
    occurrence = node.args.get("occurrence") or number(1 if only_first else 0)
    start = node.args.get("position") or number(1)
    return call("REGEXP_REPLACE", node.this, pattern, new, start, occurrence, flags)


def _extract(node: exp.RegexpExtract) -> Node:
    pattern, flags, posix = _pattern(node, node.args.get("parameters"), is_yes_or_no=False)
    group = node.args.get("group") or number(0)
    if posix and group.is_int and int(group.name) < len(posix.groups):
        group = number(posix.groups[int(group.name)])
    start, occurrence = (node.args.get(key) or number(1) for key in ("position", "occurrence"))
    groups = [] if group.name == "0" else [group]
    found = call("REGEXP_SUBSTR", node.this, pattern, start, occurrence, flags, *groups)
    # With no match the others give '', and Snowflake NULL.
    return call("COALESCE", found, call("LEFT", node.this.copy(), 0))

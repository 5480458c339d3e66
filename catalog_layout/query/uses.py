"""Which tables a query names, and which of their partitions can reach its result.

This reads DuckDB's own parse tree. It may keep a partition that turns out not to matter, but it
never leaves out one that does: whatever it does not fully understand filters nothing.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from catalog_layout.engine import literal
from catalog_layout.errors import SchemaMismatchError
from catalog_layout.schema.partitions import Filters, value_text
from catalog_layout.schema.tables import Column

Node = dict[str, Any]
Parameters = Sequence[Any] | Mapping[str, Any]

# In these joins, whether a row is matched does not depend on the other rows of its own table.
_PLAIN_JOINS = {"REGULAR", "CROSS", "NATURAL"}
# The right side of these is only probed: WHERE cannot see its columns.
_PROBING_JOINS = {"SEMI", "ANTI"}
_OPAQUE_JOIN: Node = {"type": "OPAQUE_JOIN"}
_FUNCTIONS_THAT_TAKE_SQL = {"query", "query_table"}


class Name(NamedTuple):
    schema: str
    table: str


class Use(NamedTuple):
    """One mention of a table. `filters` is None where only its columns matter."""

    name: Name
    filters: Filters | None


KeysOf = Callable[[Name], Sequence[Column]]


def parse(connection: DuckDBPyConnection, sql: str) -> Node | None:
    """The parse tree, or None where it would not show all that the text does."""
    call = f"SELECT json_serialize_sql({literal(sql)}, skip_null := true, skip_empty := true)"
    try:
        tree = json.loads(connection.execute(call).fetchall()[0][0])
    except RecursionError:
        return None
    if tree["error"] or len(tree.get("statements", ())) != 1:
        return None
    functions = {node.get("function_name", "").lower() for node, _ in nodes_of(tree)}
    return None if functions & _FUNCTIONS_THAT_TAKE_SQL else tree


def uses(tree: Node, parameters: Parameters, keys_of: KeysOf) -> Iterator[Use]:
    filters: dict[int, Filters] = {}
    for node, described in nodes_of(tree):
        if node.get("type") == "SELECT_NODE" and "where_clause" in node and "sample" not in node:
            filters |= _filters_by_table(node, _by_identifier(parameters), keys_of)
        elif node.get("type") == "BASE_TABLE":
            yield Use(name_of(node), None if described else filters.get(id(node), {}))


def nodes_of(tree: Node | list[Any]) -> Iterator[tuple[Node, bool]]:
    """Every node, parents first, and whether it stands under a DESCRIBE."""
    pending: list[tuple[Any, bool]] = [(tree, False)]
    while pending:
        item, described = pending.pop()
        if isinstance(item, dict):
            yield item, described
            described = described or item.get("show_type") == "DESCRIBE"
            pending.extend((child, described) for child in item.values())
        elif isinstance(item, list):
            pending.extend((child, described) for child in item)


def name_of(table: Node) -> Name:
    return Name(table.get("schema_name", "").lower(), table.get("table_name", "").lower())


def _by_identifier(parameters: Parameters) -> Mapping[str, Any]:
    if isinstance(parameters, Mapping):
        return parameters
    return {str(position): value for position, value in enumerate(parameters, 1)}


def _filters_by_table(
    select: Node, parameters: Mapping[str, Any], keys_of: KeysOf
) -> dict[int, Filters]:
    sources = list(_sources(select["from_table"]))
    tables = [source for source in sources if source["type"] != "JOIN"]
    joins = [source for source in sources if source["type"] == "JOIN"]

    def key_of(table: Node, name: str) -> Column | None:
        if table["type"] != "BASE_TABLE" or {"column_name_alias", "sample"} & table.keys():
            return None
        return next((key for key in keys_of(name_of(table)) if key.name == name), None)

    def owners(path: list[str]) -> list[Node]:
        """The tables whose rows must meet a condition on this column."""
        *qualifier, name = path
        if qualifier:
            named = [table for table in tables if qualifier in _qualifiers(table)]
            return named if len(named) == 1 else []
        shared = [name in map(str.lower, join.get("using_columns", ())) for join in joins]
        types = {key.type if (key := key_of(table, name)) else None for table in tables}
        if all(shared) and len(types) == 1:
            return tables
        # Otherwise the name is one table's, or DuckDB refuses it as ambiguous.
        merged = any(shared) or any(join["ref_type"] == "NATURAL" for join in joins)
        return [] if merged or _OPAQUE_JOIN in tables else tables

    found: dict[int, dict[str, set[str]]] = {}
    for path, operands in _equalities(select["where_clause"]):
        for table in owners(path):
            if key := key_of(table, path[-1]):
                values = {_text(key, _constant(operand, parameters)) for operand in operands}
                if None not in values:
                    allowed = found.setdefault(id(table), {})
                    texts = set(filter(None, values))
                    allowed[key.name] = allowed.get(key.name, texts) & texts
    return dict(found)


def _sources(source: Node) -> Iterator[Node]:
    """The plain joins of a FROM clause, and whatever they join that WHERE can see."""
    plain = source.get("ref_type") in _PLAIN_JOINS and not {"sample", "alias"} & source.keys()
    if source["type"] != "JOIN":
        yield source
    elif not plain:
        yield _OPAQUE_JOIN
    else:
        yield from _sources(source["left"])
        if source["join_type"] not in _PROBING_JOINS:
            yield source
            yield from _sources(source["right"])


def _qualifiers(table: Node) -> Iterable[list[str]]:
    if "alias" in table:
        return [[table["alias"].lower()]]
    return [[name_of(table).table], list(name_of(table))]


def _equalities(condition: Node) -> Iterator[tuple[list[str], list[Node]]]:
    """Each `column = x` and `column IN (x, ...)` that the whole condition depends on."""
    operands: list[Node] = []
    if condition["type"] == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from _equalities(child)
    elif condition["type"] == "COMPARE_IN":
        operands = condition["children"]
    elif condition["type"] == "COMPARE_EQUAL":
        sides = condition["left"], condition["right"]
        operands = sorted(sides, key=lambda side: side["type"] != "COLUMN_REF")
    if operands and operands[0]["type"] == "COLUMN_REF":
        yield [part.lower() for part in operands[0]["column_names"]], operands[1:]


def _constant(node: Node, parameters: Mapping[str, Any]) -> object:
    match node:
        case {"type": "VALUE_PARAMETER", "identifier": identifier}:
            return parameters.get(identifier)
        case {"type": "VALUE_CONSTANT", "literal": {"kind": "STRING", "text": text}}:
            return text
        case {"type": "VALUE_CONSTANT", "literal": {"kind": "INTEGER", "text": text}}:
            return int(text) if re.fullmatch(r"-?[0-9]{1,19}", text) else None
        case {"type": "OPERATOR_CAST", "child": child, "type_expr": {"type_name": type_name}}:
            text = _text(Column("day", "DATE"), _constant(child, parameters))
            return date.fromisoformat(text) if text and type_name.upper() == "DATE" else None
    return None


def _text(key: Column, value: Any) -> str | None:
    """The one partition value that equals the constant. None if several may: "7" and "07"."""
    comparable = type(value) is str or type(value) is (date if key.type == "DATE" else int)
    try:
        return value_text(key, value) if comparable else None
    except SchemaMismatchError:
        return None

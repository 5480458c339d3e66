"""Resolving a macro to live tables, and uniting a pattern's tables by column name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from psycopg.sql import SQL, Composable, Identifier, Literal

from openarg_assets.database import Connection, statement
from openarg_assets.errors import MartError
from openarg_assets.landing.relations import Relation
from openarg_assets.marts.macros import Macro

# A transaction holds a lock on each table and index that it reads, and a stock Postgres has about
# 6,400 for all its sessions. So a larger union is gathered over several transactions.
TABLES_PER_TRANSACTION = 100
MAX_UNION_COLUMNS = 1600  # Postgres's limit for a table
IDENTITY_COLUMN = "_resource_identity"

# Each type holds every value of those before it. Any other mixture becomes text.
_WIDENINGS = (
    ("smallint", "integer", "bigint", "numeric"),
    ("date", "timestamp without time zone"),
)


@dataclass(slots=True)
class SourceReport:
    """What one macro stood for."""

    macro: str
    tables: int = 0
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by identity."""
    stale: dict[str, str] = field(default_factory=dict)
    """Tables that were used, but may be out of date: the reason, by identity."""
    widened: dict[str, str] = field(default_factory=dict)
    """`bigint, text -> text`, by column."""
    partial: dict[str, int] = field(default_factory=dict)
    """How many of the tables lack a column, and so give NULL."""


def resolve(db: Connection, macro: Macro, spill: Relation) -> tuple[Composable, SourceReport]:
    """The query that stands for `macro`. A large union is copied to the temporary table `spill`."""
    report = SourceReport(str(macro))
    tables = _live_tables(db, macro, report)
    if not macro.is_pattern:
        (table,) = tables.values()
        return SQL("SELECT * FROM {}").format(table.sql), report
    unions = _in_batches(_aligned_selects(db, tables, report))
    if len(tables) <= TABLES_PER_TRANSACTION:
        return next(unions), report
    db.execute(SQL("CREATE TABLE {} AS {}").format(spill.sql, next(unions)))
    for union in unions:
        db.execute(SQL("INSERT INTO {} {}").format(spill.sql, union))
    db.execute(SQL("ANALYZE {}").format(spill.sql))
    return SQL("SELECT * FROM {}").format(spill.sql), report


def _live_tables(db: Connection, macro: Macro, report: SourceReport) -> dict[str, Relation]:
    # `live_table` also takes the id of a workbook or an archive, while that holds one table.
    resource = None if macro.is_pattern else macro.argument
    tables = {}
    for match in db.execute(
        statement("marts/macro_matches"), {"like": macro.like, "resource": resource}
    ):
        if match.left_out_because:
            report.left_out[match.identity] = match.left_out_because
            continue
        tables[match.identity] = Relation(match.schema_name, match.table_name)
        if match.stale_because:
            report.stale[match.identity] = match.stale_because
    if not tables:
        reasons = [f"{identity}: {why}" for identity, why in report.left_out.items()]
        advice = _some(reasons) or "`civiclake raw versions` lists the identities"
        raise MartError(f"{macro} matches no live table ({advice})")
    if len(tables) > 1 and not macro.is_pattern:
        raise MartError(
            f"{macro} matches {len(tables)} tables ({_some(tables)}):"
            f" name one, or use {Macro(macro.argument + '::*', is_pattern=True)}"
        )
    report.tables = len(tables)
    return tables


def _aligned_selects(
    db: Connection, tables: dict[str, Relation], report: SourceReport
) -> Iterator[Composable]:
    """One SELECT for each table, all with the same columns and types."""
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for column in db.execute(statement("landing/columns"), [list(map(str, tables.values()))]):
        columns[column.name][column.relation] = column.type
    if len(columns) >= MAX_UNION_COLUMNS:
        raise MartError(
            f"the {len(tables)} tables of {report.macro} have {len(columns)} different columns, and"
            f" Postgres allows {MAX_UNION_COLUMNS}: narrow the pattern to tables of one kind"
        )
    types = {name: _common_type(db, name, found, report) for name, found in columns.items()}
    report.partial = {
        name: len(tables) - len(found)
        for name, found in columns.items()
        if len(found) < len(tables)
    }
    origin = Identifier(IDENTITY_COLUMN)
    for identity, table in tables.items():
        values = [
            SQL("{}::{} AS {}").format(
                Identifier(name) if str(table) in columns[name] else SQL("NULL"),
                SQL(type_),
                Identifier(name),
            )
            for name, type_ in types.items()
        ]
        yield SQL("SELECT {}, {}::text AS {} FROM {}").format(
            SQL(", ").join(values), Literal(identity), origin, table.sql
        )


def _common_type(db: Connection, name: str, found: dict[str, str], report: SourceReport) -> str:
    """The narrowest type for a column. Tables in which it is empty are struck from `found`."""
    types = set(found.values())
    if len(types) > 1 and "text" in types:
        # A column with no values lands as text, which is no reason to give up the others' numbers.
        has_value = SQL("SELECT FROM {} WHERE {} IS NOT NULL LIMIT 1")
        for table in [table for table, type_ in found.items() if type_ == "text"]:
            query = has_value.format(Relation.parse(table).sql, Identifier(name))
            if db.execute(query).rowcount:
                break
            del found[table]
        types = set(found.values())
    if len(types) == 1:
        return types.pop()
    chain = next((chain for chain in _WIDENINGS if types <= set(chain)), None)
    widest = max(types, key=chain.index) if chain else "text"
    counts = ", ".join(f"{type_} in {n}" for type_, n in Counter(found.values()).most_common())
    report.widened[name] = f"{counts} -> {widest}"
    return widest


def _in_batches(selects: Iterator[Composable]) -> Iterator[Composable]:
    while batch := list(islice(selects, TABLES_PER_TRANSACTION)):
        yield SQL(" UNION ALL ").join(batch)


def _some(names: Iterable[str], shown: int = 5) -> str:
    first = list(islice(names, shown + 1))
    return "; ".join(first[:shown] + ["..."] * (len(first) > shown))

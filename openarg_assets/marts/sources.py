"""Resolving a macro to live tables, and uniting a pattern's tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from psycopg.sql import SQL, Composable, Identifier

from openarg_assets.database import Database, statement
from openarg_assets.errors import MartError
from openarg_assets.harvest.options import selects
from openarg_assets.harvest.patterns import known_resources
from openarg_assets.landing.relations import Relation, widest_type
from openarg_assets.marts.macros import Macro
from openarg_assets.marts.union import IDENTITY_COLUMN, TITLE_COLUMN, TableColumn, union_columns

# A transaction holds a lock on each table and index that it reads, and a stock Postgres has about
# 6,400 for all its sessions. So a larger union is gathered over several transactions.
TABLES_PER_TRANSACTION = 100
MAX_UNION_COLUMNS = 1600  # Postgres's limit for a table


class SourceReport(msgspec.Struct):
    """What one macro stood for."""

    macro: str
    tables: int = 0
    left_out: dict[str, str] = {}
    """The reason, by identity."""
    stale: dict[str, str] = {}
    """Tables that were used, but may be out of date: the reason, by identity."""
    widened: dict[str, str] = {}
    """`bigint, text -> text`, by column."""
    partial: dict[str, int] = {}
    """How many of the tables lack a column, and so give NULL."""
    renamed: dict[str, str] = {}
    """Columns that have other names in some of the tables: their header, and those names."""
    namesakes: dict[str, str] = {}
    """By the name that a table has for it: a column that the union calls otherwise."""

    def about(self, columns: set[str]) -> "SourceReport":
        """The report without what it says of other columns."""
        return replace(
            self,
            widened={name: how for name, how in self.widened.items() if name in columns},
            partial={name: count for name, count in self.partial.items() if name in columns},
            renamed={name: how for name, how in self.renamed.items() if name in columns},
            namesakes={
                name: other
                for name, other in self.namesakes.items()
                if name in columns and other not in columns
            },
        )


class Source(NamedTuple):
    """The query that stands for a macro, and the tables that it reads."""

    query: Composable
    identities: list[str]
    report: SourceReport


def resolve(db: Database, macro: Macro, view: Relation) -> Source:
    """What the `view` of `macro` is to show. A large union is first copied whole."""
    tables, report = match_tables(db, macro)
    _check_count(macro, tables, report)
    if macro.is_pattern:
        query = _union(db, tables, report, Relation("pg_temp", f"{view.name}_rows"))
    else:
        (match,) = tables.values()
        query = SQL("SELECT * FROM {}").format(Relation.of(match).sql)
    return Source(query, list(tables), report)


def _union(
    db: Database, tables: dict[str, Any], report: SourceReport, spill: Relation
) -> Composable:
    unions = _in_batches(_aligned_selects(db, tables, report))
    if len(tables) <= TABLES_PER_TRANSACTION:
        return next(unions)
    db.execute(SQL("CREATE TABLE {} AS {}").format(spill.sql, next(unions)))
    for union in unions:
        db.execute(SQL("INSERT INTO {} {}").format(spill.sql, union))
    db.execute(SQL("ANALYZE {}").format(spill.sql))
    return SQL("SELECT * FROM {}").format(spill.sql)


def match_tables(db: Database, macro: Macro) -> tuple[dict[str, Any], SourceReport]:
    """The live tables that a macro names, by identity, and which are left out or stale."""
    report = SourceReport(str(macro))
    if macro.is_by_dataset_or_title:
        known = known_resources(db, portal=macro.portal)
        resources = [each.identity for each in known if selects(macro.argument, each)]
    else:
        # `live_table` also takes the id of a workbook or an archive, while that holds one table.
        resources = [] if macro.is_pattern else [macro.argument]
    tables, values = {}, {"like": macro.like, "resources": resources}
    for match in db.execute(statement("marts/macro_matches"), values):
        if match.left_out_because:
            report.left_out[match.identity] = match.left_out_because
            continue
        tables[match.identity] = match
        if match.stale_because:
            report.stale[match.identity] = match.stale_because
    report.tables = len(tables)
    return tables, report


def _check_count(macro: Macro, tables: dict[str, Any], report: SourceReport) -> None:
    if not tables:
        reasons = [f"{identity}: {why}" for identity, why in report.left_out.items()]
        advice = _some(reasons) or "`civiclake raw resources` lists the ids, datasets and titles"
        raise MartError(f"{macro} matches no live table ({advice})")
    if len(tables) > 1 and not macro.is_pattern:
        pattern = macro.argument if macro.is_by_dataset_or_title else f"{macro.argument}::*"
        raise MartError(
            f"{macro} matches {len(tables)} tables ({_some(tables)}):"
            f" name one, or use {Macro(pattern, is_pattern=True)}"
        )


def _aligned_selects(
    db: Database, tables: dict[str, Any], report: SourceReport
) -> Iterator[Composable]:
    """One SELECT for each table, all with the same columns and types."""
    columns = union_columns(db, {name: Relation.of(match) for name, match in tables.items()})
    if len([*columns, IDENTITY_COLUMN, TITLE_COLUMN]) > MAX_UNION_COLUMNS:
        raise MartError(
            f"the {len(tables)} tables of {report.macro} have {len(columns)} different columns, and"
            f" Postgres allows {MAX_UNION_COLUMNS}: narrow the pattern to tables of one kind"
        )
    types = {name: _common_type(db, name, found, report) for name, found in columns.items()}
    _report_differences(columns, report)

    @cache  # A pattern's tables mostly have the same columns.
    def value(name: str, column: TableColumn | None) -> str:
        source = Identifier(column.name).as_string(db) if column else "NULL"
        return f"{source}::{types[name]} AS {Identifier(name).as_string(db)}"

    select = SQL(
        f"SELECT {{}}, {{}}::text AS {IDENTITY_COLUMN}, {{}}::text AS {TITLE_COLUMN} FROM {{}}"
    )
    for identity, match in tables.items():
        table = Relation.of(match)
        values = ", ".join(value(name, found.get(table)) for name, found in columns.items())
        yield select.format(SQL(values), identity, match.title, table.sql)


def _report_differences(
    columns: dict[str, dict[Relation, TableColumn]], report: SourceReport
) -> None:
    for name, found in columns.items():
        if len(found) < report.tables:
            report.partial[name] = report.tables - len(found)
        for table, own in found.items():
            if own.name in columns and table not in columns[own.name]:
                report.namesakes[own.name] = name
        if others := {each.name: each.header for each in found.values() if each.name != name}:
            header = min(others.values())
            report.renamed[name] = f"{header!r}, which some tables call {' or '.join(others)}"


def _common_type(
    db: Database, name: str, found: dict[Relation, TableColumn], report: SourceReport
) -> str:
    """The narrowest type for a column. Tables in which it is empty are struck from `found`."""
    if len({column.type for column in found.values()}) > 1:
        # A column with no values lands as text, which is no reason to give up the others' numbers.
        has_value = SQL("SELECT FROM {} WHERE {} IS NOT NULL LIMIT 1")
        for table in [table for table, column in found.items() if column.type == "text"]:
            if db.execute(has_value.format(table.sql, Identifier(found[table].name))).rowcount:
                break
            del found[table]
    types = Counter(column.type for column in found.values())
    widest = widest_type(set(types))
    if len(types) > 1:
        counts = ", ".join(f"{type_} in {count}" for type_, count in types.most_common())
        report.widened[name] = f"{counts} -> {widest}"
    return widest


def _in_batches(selects: Iterator[Composable]) -> Iterator[Composable]:
    while batch := list(islice(selects, TABLES_PER_TRANSACTION)):
        yield SQL(" UNION ALL ").join(batch)


def _some(names: Iterable[str], shown: int = 5) -> str:
    first = list(islice(names, shown + 1))
    return "; ".join(first[:shown]) + ("; ..." if len(first) > shown else "")

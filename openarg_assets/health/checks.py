"""What must hold of a portal's tables. Each check lists the resources of which it does not."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from psycopg.errors import UndefinedTable
from psycopg.sql import SQL, Identifier, Literal

from openarg_assets.database import Connection, explained, statement
from source_files.tables.table import LINEAGE_COLUMNS

# Raw tables are never written again, so a large one is scanned only while it is new.
ALWAYS_SCANNED_ROWS = 100_000
SCANNED_WHILE_NEW = timedelta(days=1)


@dataclass(frozen=True)
class PortalCheck:
    name: str
    description: str
    is_warning: bool = False
    """The publisher's doing, and no sign that a table is wrong."""


class Offence(NamedTuple):
    identity: str
    problem: str


LINEAGE = PortalCheck(
    "has_lineage", "Each live table has its key, and each row names its source file."
)
ROWS = PortalCheck("rows_reconcile", "Rows read equal the rows in the table plus those set aside.")
# Each of these is the query in sql/<name>.sql.
QUERIES = (
    PortalCheck(
        "registry_matches_tables", "The registry and the tables agree, on one live version."
    ),
    PortalCheck("live_views_follow", "No dependant holds a view in `live` at an older version."),
    PortalCheck("no_schema_drift", "No version of the past week changed columns or types.", True),
    PortalCheck("no_failed_resources", "The last visit to every resource succeeded.", True),
    PortalCheck("is_fresh", "The catalogue and each table were confirmed within two days.", True),
)
CHECKS = (*QUERIES, LINEAGE, ROWS)


def check_portal_tables(db: Connection, portal: str) -> dict[PortalCheck, list[Offence]]:
    """Run every check on one portal."""
    found = defaultdict(list)
    with explained(f"cannot check {portal}"):
        for check in QUERIES:
            rows = db.execute(statement(f"health/{check.name}"), {"portal": portal})
            found[check] = [Offence(*row) for row in rows]
        for table in _live_tables(db, portal):
            for check, problem in _table_problems(db, table):
                found[check].append(Offence(table.resource_identity, problem))
    return {check: sorted(found[check]) for check in CHECKS}


def _live_tables(db: Connection, portal: str) -> list[Any]:
    values = {
        "portal": portal,
        "lineage": list(LINEAGE_COLUMNS),
        "always_scanned_rows": ALWAYS_SCANNED_ROWS,
        "scanned_while_new": SCANNED_WHILE_NEW,
    }
    return db.execute(statement("health/live_tables"), values).fetchall()


def _table_problems(db: Connection, table: Any) -> Iterator[tuple[PortalCheck, str]]:
    if not table.has_key:
        yield LINEAGE, "it has no primary key"
    if table.rows_read not in (None, table.row_count + table.rows_set_aside):
        counts = f"{table.row_count} landed and {table.rows_set_aside} are set aside"
        yield ROWS, f"{table.rows_read} rows were read, but {counts}"
    if table.missing_columns:
        yield LINEAGE, f"it lacks {', '.join(sorted(table.missing_columns))}"
    elif table.worth_scanning:
        with suppress(UndefinedTable):  # Clean-up took it since it was listed.
            rows, traced = _scan(db, table)
            if rows != table.row_count:
                yield ROWS, f"{table.row_count} rows landed, but the table has {rows}"
            if traced != rows:
                yield LINEAGE, f"{rows - traced} rows do not name the file that landed"


def _scan(db: Connection, table: Any) -> tuple[int, int]:
    query = SQL(
        "SELECT count(*) AS rows,"
        " count(*) FILTER (WHERE _source_file_hash = {} AND _source_url <> '') AS traced FROM {}"
    ).format(Literal(table.source_file_hash), Identifier(table.schema_name, table.table_name))
    [counts] = db.execute(query)
    return counts

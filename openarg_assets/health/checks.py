"""What must hold of a portal. Each check reads stored state, and lists the resources that fail."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from psycopg.errors import UndefinedColumn, UndefinedTable
from psycopg.sql import SQL, Identifier, Literal

from openarg_assets.database import Database, explained, statement
from openarg_assets.landing.outcomes import LINEAGE_COLUMNS, Hold

# The tables that are read even if Postgres has counted no write to them.
ALWAYS_SCANNED = {"newest": 100, "small_rows": 100_000}


class PortalCheck(msgspec.Struct, frozen=True):
    """Its query is in sql/<name>.sql."""

    name: str
    description: str
    is_warning: bool = False
    """The publisher's doing, and no sign that a table is wrong."""
    needs_catalog: bool = False
    """It does not apply to a portal whose files are only landed by hand."""


class Offence(NamedTuple):
    identity: str
    problem: str


LINEAGE = PortalCheck(
    "has_lineage", "Each live table has its key, and each row names its source file."
)
ROWS = PortalCheck("rows_reconcile", "Rows read equal the rows in the table plus those set aside.")
HELD = PortalCheck(
    "no_held_versions", "No download looked so broken that the version before it stayed live."
)
CHECKS = (
    PortalCheck(
        "catalogue_was_read",
        "The portal last answered with its whole catalog.",
        needs_catalog=True,
    ),
    PortalCheck(
        "registry_matches_tables", "The registry and the tables agree, on one live version."
    ),
    PortalCheck("live_views_follow", "No dependent holds a view in `live` at an older version."),
    PortalCheck(
        "no_schema_drift", "No version of the past week changed columns or types.", is_warning=True
    ),
    PortalCheck(
        "no_failed_resources", "The last visit to every resource succeeded.", is_warning=True
    ),
    PortalCheck(
        "is_fresh",
        "The catalog and each table were confirmed within two days.",
        is_warning=True,
        needs_catalog=True,
    ),
    HELD,
    LINEAGE,
    ROWS,
)


def check_portal_tables(
    db: Database, portal: str, checks: Sequence[PortalCheck] = CHECKS, *, is_declared: bool = True
) -> dict[PortalCheck, list[Offence]]:
    """What each check finds. Those on the catalog are left out unless the portal is declared."""
    checks = [check for check in checks if is_declared or not check.needs_catalog]
    with explained(f"cannot check {portal}"):
        found = {check: _query(db, portal, check) for check in checks}
        if LINEAGE in checks or ROWS in checks:
            for check, offence in _scan_tables(db, portal):
                found.setdefault(check, []).append(offence)
    return {check: sorted(found[check]) for check in checks}


def _query(db: Database, portal: str, check: PortalCheck) -> list[Offence]:
    values = {"portal": portal, "lineage": list(LINEAGE_COLUMNS)}
    rows = db.execute(statement(f"health/{check.name}"), values)
    if check == HELD:
        return [Offence(source, str(Hold.of(*hold))) for source, *hold in rows]
    return [Offence(*row) for row in rows]


def _scan_tables(db: Database, portal: str) -> Iterator[tuple[PortalCheck, Offence]]:
    """A table with a fault is read by every later check too, until it is sound again."""
    values = {"portal": portal, **ALWAYS_SCANNED}
    for table in db.execute(statement("health/tables_to_scan"), values).fetchall():
        try:
            with db.transaction():
                faults = _faults_of(db, table)
        except (UndefinedTable, UndefinedColumn):
            continue  # Cleanup took it since it was listed, or has_lineage has reported it.
        counts = "" if faults else table.write_counts
        if counts != table.known_counts:
            db.execute(statement("health/record_scan"), [table.table_name, counts])
        yield from ((check, Offence(table.resource_identity, faults[check])) for check in faults)


def _faults_of(db: Database, table: Any) -> dict[PortalCheck, str]:
    query = SQL(
        "SELECT count(*) AS rows,"
        " count(*) FILTER (WHERE _source_file_hash = {} AND _source_url <> '') AS traced FROM {}"
    ).format(Literal(table.source_file_hash), Identifier(table.schema_name, table.table_name))
    [(rows, traced)] = db.execute(query)
    faults = {}
    if rows != table.row_count:
        faults[ROWS] = f"{table.row_count} rows landed, but the table has {rows}"
    if traced != rows:
        faults[LINEAGE] = f"{rows - traced} rows do not name the file that landed"
    return faults

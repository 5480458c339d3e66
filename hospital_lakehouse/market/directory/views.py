"""The views `hospital.directory` and `hospital.identity`."""

from collections.abc import Callable, Mapping
from functools import partial

from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql
from catalog_layout.query.views import ComputedView
from catalog_layout.schema.partitions import Filters
from catalog_layout.schema.tables import Column
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.market.directory import tables
from hospital_lakehouse.market.directory.hospitals import directory_sql
from hospital_lakehouse.market.directory.identity import identify, identity_sql
from hospital_lakehouse.runs.catalog import current, registered_runs

Publishers = Callable[[], Mapping[str, Publisher]]

DIRECTORY_COLUMNS = (
    *(tables.CCN, tables.NAME, *tables.ADDRESS),
    *(tables.HOSPITAL_TYPE, tables.OWNERSHIP, tables.STARS, tables.SITE),
    Column("is_listed", "BOOLEAN", "Whether Hospital General Information has it."),
)
IDENTITY_COLUMNS = (
    Column("publisher_id", "VARCHAR", "The publisher."),
    Column("ccn", "VARCHAR", "A hospital that its current file covers. NULL if none is known."),
    Column("display_name", "VARCHAR", "What answers call the publisher."),
    Column("city", "VARCHAR", "The city of its main hospital."),
    Column("state", "VARCHAR", "The state."),
    Column("matched_by", "VARCHAR", "`user`, `npi and address`, `npi` or `address`."),
    Column("note", "VARCHAR", "Why it has no CCN, or that it was recorded as another hospital."),
    Column("is_main", "BOOLEAN", "True on one row of each publisher."),
)


def directory_views(publishers: Publishers) -> dict[str, ComputedView]:
    return {
        "directory": ComputedView(DIRECTORY_COLUMNS, _directory),
        "identity": ComputedView(IDENTITY_COLUMNS, partial(_identity, publishers)),
    }


def _directory(lake: Lake, paths_sql: PathsSql, _: Filters) -> str:
    return directory_sql(tables.directory_partitions(lake), paths_sql)


def _identity(publishers: Publishers, lake: Lake, *_: object) -> str:
    identities = identify(lake, current(registered_runs(lake.catalog)).values(), publishers())
    return f"""
        SELECT
            publisher_id, covered AS ccn, display_name, city, state, matched_by, note,
            covered IS NOT DISTINCT FROM ccns[1] AS is_main
        FROM ({identity_sql(identities.values())})
        LEFT JOIN unnest(ccns) AS hospital(covered) ON true
    """

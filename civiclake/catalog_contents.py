"""What a home's catalog holds: the user's tables, and those of the built-in pipelines.

The market and the mirror are imported where they are needed, so that other commands start quickly.
"""

from contextlib import AbstractContextManager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from catalog_layout.commits.inventory import CommitLog, committed_tables
from catalog_layout.commits.pins import has_mirror
from catalog_layout.errors import CatalogError, DeclarationError
from catalog_layout.lake import Lake
from catalog_layout.schema.declarations import declared_tables
from catalog_layout.schema.tables import Table, find_among
from civiclake.errors import SettingsError
from civiclake.home import Home
from hospital_lakehouse.models.declarations import TRIBUTARY as HOSPITAL_TRIBUTARY

if TYPE_CHECKING:
    from catalog_layout.iceberg.mirror import Mirror
    from catalog_layout.query.views import Additions

MARTS_TRIBUTARY = "openarg"


def user_tables(home: Home) -> list[Table]:
    tributaries = home.settings.tributaries
    try:
        if taken := {HOSPITAL_TRIBUTARY, MARTS_TRIBUTARY} & tributaries.keys():
            raise DeclarationError(
                f"Tributary {min(taken)} is civiclake's own. Choose another name."
            )
        return declared_tables(tributaries)
    except DeclarationError as error:
        raise SettingsError(f"{home.settings_file}: {error}") from error


def user_table(home: Home, name: str) -> Table:
    return find_among(user_tables(home), name, str(home.settings_file))


def droppable_table(home: Home, lake: Lake, name: str) -> Table:
    """A user's table, also one that is no longer declared, and even no longer catalogued."""
    left_behind = committed_tables(lake, name) if name.count("/") == 2 else ()
    table = find_among([*lake.catalog.tables(), *user_tables(home), *left_behind], name, "The lake")
    if table.tributary in (HOSPITAL_TRIBUTARY, MARTS_TRIBUTARY):
        raise DeclarationError(
            f"{table} is civiclake's own. Use `hospital remove`, or delete the mart's definition."
        )
    return table


def additions(home: Home) -> "Additions":
    from hospital_lakehouse.market.views import schemas_with_market

    return [*schemas_with_market(cache(home.plan_rules)), *user_tables(home)]


def commit_logs(home: Home, lake: Lake) -> list[CommitLog]:
    from hospital_lakehouse.market.medicare.rates import MEDICARE_RATE
    from hospital_lakehouse.market.tables.declarations import MAIN_MART, tables
    from hospital_lakehouse.runs.views import commit_log

    market = tables()[MAIN_MART].mart.location
    folders = (market, MEDICARE_RATE.location, MARTS_TRIBUTARY)
    marts = (CommitLog(committed_tables(lake, folder)) for folder in folders)
    return [commit_log(), *marts, CommitLog(user_tables(home))]


def iceberg_mirror(home: Home, lake: Lake) -> AbstractContextManager["Mirror"]:
    from catalog_layout.iceberg.mirror import open_mirror
    from hospital_lakehouse.runs.views import view_schemas

    [current_runs] = (schema for schema in view_schemas() if schema.name == "hospital")
    return open_mirror(
        lake,
        [current_runs, *user_tables(home)],
        home.path / "iceberg.sqlite",
        timedelta(days=home.settings.iceberg_keep_days),
        configurable=not home.is_demo,
    )


def refresh_warehouse(home: Home, lake: Lake) -> None:
    """Rewrite warehouse.duckdb, if there is one: its views fail once their files are deleted."""
    if home.warehouse.exists():
        from catalog_layout.query.warehouse import export_warehouse

        export_warehouse(lake, additions(home), home.warehouse)


def follow_removal(home: Home, lake: Lake, *, erasing: str | None = None) -> None:
    """Take what was just removed out of warehouse.duckdb and the Iceberg mirror too."""
    refresh_warehouse(home, lake)
    if has_mirror(lake.storage):
        with iceberg_mirror(home, lake) as mirror:
            failures = [each for each in mirror.refresh(erasing=erasing) if each.problem]
        if failures:
            raise CatalogError(
                f"It is removed, but the Iceberg table {failures[0].table} is behind: "
                f"{failures[0].problem}. Run `civiclake catalog iceberg` again."
            )

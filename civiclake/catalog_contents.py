"""What a home's catalog holds: the user's tables, and those of the built-in pipelines.

The market and the mirror are imported where they are needed, so that other commands start quickly.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from catalog_layout.commits.inventory import CommitLog, committed_tables
from catalog_layout.commits.keeping import has_mirror
from catalog_layout.commits.removals import recorded_removal, unfinished_removals
from catalog_layout.errors import CatalogError, DeclarationError
from catalog_layout.lake import Lake
from catalog_layout.schema.declarations import declared_tables
from catalog_layout.schema.names import CATALOGED_BUCKETS
from catalog_layout.schema.tables import Table, find_among
from civiclake.errors import SettingsError
from civiclake.home import Home
from hospital_lakehouse.models.declarations import TRIBUTARY as HOSPITAL_TRIBUTARY

if TYPE_CHECKING:
    from catalog_layout.iceberg.mirror import Mirror
    from catalog_layout.query.views import Additions

MARTS_TRIBUTARY = "openarg"
_OWN_TRIBUTARIES = {HOSPITAL_TRIBUTARY, MARTS_TRIBUTARY}


def user_tables(home: Home) -> list[Table]:
    tributaries = home.settings.tributaries
    try:
        if taken := _OWN_TRIBUTARIES & tributaries.keys():
            raise DeclarationError(
                f"Tributary {min(taken)} is civiclake's own. Choose another name."
            )
        return declared_tables(tributaries)
    except DeclarationError as error:
        raise SettingsError(f"{home.settings_file}: {error}") from error


def user_table(home: Home, name: str) -> Table:
    return find_among(user_tables(home), name, str(home.settings_file))


def droppable_table(home: Home, lake: Lake, name: str) -> Table:
    """A user's table or a mart's export, even if it is no longer declared or cataloged."""
    left_behind = committed_tables(lake, name) if name.count("/") == 2 else ()
    table = find_among([*lake.catalog.tables(), *user_tables(home), *left_behind], name, "The lake")
    if table.tributary == HOSPITAL_TRIBUTARY:
        raise DeclarationError(f"{table} is civiclake's own. Use `civiclake hospital remove`.")
    definition = home.marts / f"{table.folder}.sql"
    if table.tributary == MARTS_TRIBUTARY and definition.exists():
        raise DeclarationError(
            f"{table} is a mart's export, and would be written again. Delete {definition} first."
        )
    return table


def additions(home: Home) -> "Additions":
    from hospital_lakehouse.market.views import schemas_with_market

    schemas = schemas_with_market(cache(home.market_settings))
    return [*schemas, *user_tables(home)]


def commit_logs(home: Home, lake: Lake) -> list[CommitLog]:
    """The hospitals' runs, the other tables that the pipelines have written, and the user's."""
    from hospital_lakehouse.runs.views import commit_log

    runs = commit_log()
    buckets = [f"{t}/{bucket}" for t in _OWN_TRIBUTARIES for bucket in CATALOGED_BUCKETS]
    folders = {f"{bucket}/{name}" for bucket in buckets for name in lake.storage.folders(bucket)}
    of_runs = {table.location for table in runs.tables}
    # A table whose last partition was removed has no commit record left to declare it.
    own = (table for table in lake.catalog.tables() if table.tributary in _OWN_TRIBUTARIES)
    written = {
        str(table): table
        for table in own
        if table.location not in of_runs and not lake.catalog.count(table)
    }
    for folder in sorted(folders - of_runs):
        written |= {str(table): table for table in committed_tables(lake, folder)}
    return [runs, CommitLog(list(written.values())), CommitLog(user_tables(home))]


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


def is_unfinished(lake: Lake, command: str) -> bool:
    """Whether that removal was interrupted, and so must go on even if it finds nothing left."""
    return command in unfinished_removals(lake)


@contextmanager
def removing(home: Home, lake: Lake, command: str) -> Iterator[None]:
    """Record a removal first, and end it by updating warehouse.duckdb and the Iceberg mirror.

    `command` is what the user types to run it again, without `civiclake` and `--apply`.
    """
    with recorded_removal(lake, command):
        yield
        refresh_warehouse(home, lake)
        if not has_mirror(lake.storage):
            return
        with iceberg_mirror(home, lake) as mirror:
            outcomes = mirror.refresh(after_removal=True)
    if failures := [each for each in outcomes if each.problem]:
        raise CatalogError(
            f"It is removed, but the Iceberg table {failures[0].table} is behind: "
            f"{failures[0].problem}. Run `civiclake catalog iceberg` again."
        )

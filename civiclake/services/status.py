"""What is running for a home, and what it holds. Asking starts nothing."""

import re

import msgspec

from civiclake.home import Home
from civiclake.services.processes import running_supervisor, ui_link

# The tributary and folder of the table with one partition for each hospital run.
_RUNS_TABLE = ("hospital", "hospital_file")


class LakeCounts(msgspec.Struct):
    tables: int
    hospital_runs: int


class RawLayerCounts(msgspec.Struct):
    resources: dict[str, int]
    live_tables: int
    marts: dict[str, int]


class HomeStatus(msgspec.Struct):
    """A store's counts are None while it is in an embedded Postgres that is stopped."""

    home: str
    ui: str | None
    ui_token: str | None
    postgres: str
    postgres_url: str | None
    files: str
    catalog: str
    lake: LakeCounts | None
    raw_layer: RawLayerCounts | None


def status_of(home: Home) -> HomeStatus:
    settings = home.settings
    supervisor = running_supervisor(home)
    home.check_postgres_is_there()
    has_postgres = bool(settings.postgres_url) or home.embedded_postgres.is_running()
    return HomeStatus(
        home=str(home.path),
        ui=ui_link(home, supervisor.url) if supervisor else None,
        ui_token=home.ui_token() if supervisor else None,
        postgres="external" if settings.postgres_url else "running" if has_postgres else "stopped",
        postgres_url=_shown(home.postgres_url()) if has_postgres else None,
        files=settings.files,
        catalog=_shown(settings.catalog),
        lake=_count_lake(home) if has_postgres or settings.catalog != "postgres" else None,
        raw_layer=_count_raw_layer(home) if has_postgres else None,
    )


def _count_lake(home: Home) -> LakeCounts:
    with home.lake() as lake:
        tables = lake.catalog.tables()
        runs = [table for table in tables if (table.tributary, table.folder) == _RUNS_TABLE]
        return LakeCounts(len(tables), sum(map(lake.catalog.count, runs)))


def _count_raw_layer(home: Home) -> RawLayerCounts:
    from openarg_assets.database import connect, explained

    with connect(home.postgres_url()) as db, explained("cannot count the raw layer"):
        resources = db.execute("SELECT status, count(*) FROM cached_datasets GROUP BY 1 ORDER BY 1")
        marts = db.execute("SELECT status, count(*) FROM mart_definitions GROUP BY 1 ORDER BY 1")
        [(live_tables,)] = db.execute("SELECT count(table_name) FROM catalog_resources")
        return RawLayerCounts(dict(resources.fetchall()), live_tables, dict(marts.fetchall()))


def _shown(url: str) -> str:
    """Without its password, but with the user name that a client needs."""
    url = re.sub(r"(://[^/@:]*):[^/@]*@", r"\1@", url)
    return re.sub(r"password=[^&]*", "password=...", url)

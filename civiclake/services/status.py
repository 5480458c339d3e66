"""What is running for a home, and what it holds. Asking starts nothing."""

import re
from typing import Any

from civiclake.home import Home
from civiclake.services.processes import running_supervisor, ui_link

# The tributary and folder of the table with one partition for each hospital run.
_RUNS_TABLE = ("hospital", "hospital_file")


def status_of(home: Home) -> dict[str, Any]:
    """A store's counts are None while it is in an embedded Postgres that is stopped."""
    settings = home.settings
    supervisor = running_supervisor(home)
    home.check_postgres_is_there()
    has_postgres = bool(settings.postgres_url) or home.embedded_postgres.is_running()
    embedded = "running" if has_postgres else "stopped"
    return {
        "home": str(home.path),
        "ui": ui_link(home, supervisor.url) if supervisor else None,
        "ui_token": home.ui_token() if supervisor else None,
        "postgres": "external" if settings.postgres_url else embedded,
        "postgres_url": _shown(home.postgres_url()) if has_postgres else None,
        "files": settings.files,
        "catalog": _shown(settings.catalog),
        "lake": _count_lake(home) if has_postgres or settings.catalog != "postgres" else None,
        "raw_layer": _count_raw_layer(home) if has_postgres else None,
    }


def _count_lake(home: Home) -> dict[str, int]:
    with home.lake() as lake:
        tables = lake.catalog.tables()
        runs = [table for table in tables if (table.tributary, table.folder) == _RUNS_TABLE]
        return {"tables": len(tables), "hospital_runs": sum(map(lake.catalog.count, runs))}


def _count_raw_layer(home: Home) -> dict[str, Any]:
    from openarg_assets.database import connect, explained

    with connect(home.postgres_url()) as db, explained("cannot count the raw layer"):
        resources = db.execute("SELECT status, count(*) FROM cached_datasets GROUP BY 1 ORDER BY 1")
        marts = db.execute("SELECT status, count(*) FROM mart_definitions GROUP BY 1 ORDER BY 1")
        [(live_tables,)] = db.execute("SELECT count(table_name) FROM catalog_resources")
        return {
            "resources": dict(resources.fetchall()),
            "live_tables": live_tables,
            "marts": dict(marts.fetchall()),
        }


def _shown(url: str) -> str:
    """Without its password, but with the user name that a client needs."""
    url = re.sub(r"(://[^/@:]*):[^/@]*@", r"\1@", url)
    return re.sub(r"password=[^&]*", "password=...", url)

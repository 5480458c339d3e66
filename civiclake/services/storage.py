"""Dagster's storage: dagster-postgres, at whichever server the home uses."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import dagster as dg
import psycopg
from dagster_postgres import DagsterPostgresStorage

from civiclake.home import Home
from civiclake.postgres.databases import (
    dagster_database,
    keep_connections,
    reaching_postgres,
    with_driver,
)
from civiclake.services.internals import EventLog


class HomeStorage(DagsterPostgresStorage):
    """Lets dagster.yaml do without an address, and starts the embedded server when needed."""

    keeps_connections = False
    """For the daemon. Elsewhere, each tick opens a storage that would leave its pool behind."""

    @classmethod
    def config_type(cls) -> Any:
        return {"home": dg.Field(str, is_required=False, description="Default: CIVICLAKE_HOME.")}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        path = config_value.get("home")
        home = Home(Path(path)) if path else Home.from_environment()
        url = prepared_storage_url(home)
        storage = cls(url, should_autocreate_tables=False, inst_data=inst_data)
        if cls.keeps_connections:
            for part in (storage.run_storage, storage.event_log_storage, storage.schedule_storage):
                keep_connections(part)
        return storage

    @cached_property
    def event_log_storage(self) -> EventLog:
        return EventLog(self.postgres_url, should_autocreate_tables=False)


def prepared_storage_url(home: Home) -> str:
    """The URL of Dagster's database, with its tables in place."""
    url = home.settings.dagster_postgres_url or dagster_database(home.postgres_url())
    # With SQLAlchemy's default driver, Dagster's NOTIFY fails.
    storage_url = with_driver(url, "postgresql+psycopg2")
    with reaching_postgres(), psycopg.connect(with_driver(url, "postgresql")) as db:
        # Dagster's own first use is not safe from two processes at once.
        db.execute("SELECT pg_advisory_xact_lock(hashtext('civiclake: dagster tables'))")
        # The table of ticks is among the last that Dagster makes.
        if not db.execute("SELECT WHERE to_regclass('job_ticks') IS NOT NULL").rowcount:
            DagsterPostgresStorage(storage_url)
    return storage_url

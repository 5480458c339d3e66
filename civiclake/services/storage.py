"""Dagster's storage: dagster-postgres, at whichever server the home uses."""

from functools import cached_property
from typing import Any, Self

import psycopg
import sqlalchemy
from dagster_postgres import DagsterPostgresStorage

from civiclake.home import Home
from civiclake.postgres.databases import dagster_database, reaching_postgres, with_driver
from civiclake.services.event_log import EventLog

# The daemon's threads wake together, and a new connection costs more than their queries.
POOL_SIZE = 6
_pools: dict[str, tuple[str, sqlalchemy.Engine]] = {}


class HomeStorage(DagsterPostgresStorage):
    """Lets dagster.yaml do without an address, and starts the embedded server when needed."""

    @classmethod
    def config_type(cls) -> Any:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        url, engine = _shared_connections(Home.from_environment())
        storage = cls(url, should_autocreate_tables=False, inst_data=inst_data)
        for part in (storage._run_storage, storage.event_log_storage, storage._schedule_storage):
            part._engine = engine
        return storage

    @cached_property
    def event_log_storage(self) -> EventLog:
        return EventLog(self.postgres_url, should_autocreate_tables=False)


def _shared_connections(home: Home) -> tuple[str, sqlalchemy.Engine]:
    """Dagster opens the storage anew at each tick of a sensor. They all share one pool."""
    server = home.settings.dagster_postgres_url or home.postgres_url()
    if server not in _pools:
        url = prepared_storage_url(home)
        options = {"pool_size": POOL_SIZE, "max_overflow": -1, "pool_pre_ping": True}
        _pools[server] = url, sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", **options)
    return _pools[server]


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

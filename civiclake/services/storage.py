"""Dagster's storage: dagster-postgres, at whichever server the home uses."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import dagster as dg
import psycopg
import sqlalchemy
from dagster_postgres import DagsterPostgresStorage, PostgresEventLogStorage

from civiclake.home import Home
from civiclake.postgres.databases import dagster_database, reaching_postgres, with_driver

# The daemon's threads wake together, and a new connection costs more than their queries.
POOL_SIZE = 6
_pools: dict[str, tuple[str, sqlalchemy.Engine]] = {}

Check = tuple[dg.AssetCheckKey, dg.PartitionsDefinition | None]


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
    def event_log_storage(self) -> "EventLog":
        return EventLog(self.postgres_url, should_autocreate_tables=False)


class EventLog(PostgresEventLogStorage):
    """Made fit for thousands of partitions, which are also added outside Dagster."""

    def has_dynamic_partition(self, partitions_def_name: str, partition_key: str) -> bool:
        """Dagster's commands may name what was loaded while no sensor ran to add its partition."""
        if super().has_dynamic_partition(partitions_def_name, partition_key):
            return True
        if is_known := partition_key in _partition_keys(partitions_def_name):
            self.add_dynamic_partitions(partitions_def_name, [partition_key])
        return is_known

    def get_asset_check_state(self, keys: Sequence[Check]) -> Mapping[dg.AssetCheckKey, Any]:
        """Which partitions of each check have which status. Most pages of the UI ask this.

        Dagster adds them to its sets one by one, copying a set each time, and the whole UI waits.
        """
        dynamic = {key: of for key, of in keys if isinstance(of, dg.DynamicPartitionsDefinition)}
        others = super().get_asset_check_state([check for check in keys if check[0] not in dynamic])
        return {**others, **{key: self._state(key, of) for key, of in dynamic.items()}}

    def _state(self, key: dg.AssetCheckKey, partitions: dg.DynamicPartitionsDefinition) -> Any:
        latest = self.get_asset_check_partition_info([key])
        planned = [each for each in latest if each.latest_execution_status.name == "PLANNED"]
        run_ids = [each.latest_planned_run_id for each in planned]
        runs = self._instance.get_runs(dg.RunsFilter(run_ids=run_ids)) if run_ids else []
        empty = self.get_checkpointed_asset_check_state([key])[key]
        state = empty.with_updates(key, partitions, planned, {r.run_id: r.status for r in runs})

        existing = set(partitions.get_partition_keys())
        current = [each for each in latest if each.is_current and each.partition_key in existing]
        subsets: Any = state.subsets
        for status, subset in list(subsets.items()):
            names = [
                x.partition_key for x in current if x.latest_execution_status.name == status.name
            ]
            subsets[status] = subset.compute_union(
                subset.from_coercible_value(key, names, partitions)
            )
        return state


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


def _partition_keys(partitions_def_name: str) -> set[str]:
    """The home's publishers or portals, from its settings and its stores."""
    from hospital_lakehouse.status import publishers
    from openarg_assets.database import connect
    from openarg_assets.query.browse import portal_revisions

    home = Home.from_environment()
    if partitions_def_name == "publisher":
        with home.lake() as lake:
            return {*home.settings.hospitals, *publishers(lake)}
    if partitions_def_name == "portal":
        with connect(home.postgres_url()) as db:
            return {*home.settings.portals, *portal_revisions(db)}
    return set()

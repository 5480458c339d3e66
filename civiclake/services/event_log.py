"""Dagster's event log, made fit for thousands of partitions that are also added outside it."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg
from dagster_postgres import PostgresEventLogStorage

from civiclake.home import Home

Check = tuple[dg.AssetCheckKey, dg.PartitionsDefinition | None]


class EventLog(PostgresEventLogStorage):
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


def _partition_keys(partitions_def_name: str) -> set[str]:
    """The home's publishers or portals, from its settings and its stores."""
    from hospital_lakehouse.runs.overview import publishers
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

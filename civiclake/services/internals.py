"""The only two things that civiclake takes from outside Dagster's public API.

While they are here, Dagster is pinned to one exact version. A test lists their imports.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_postgres import PostgresEventLogStorage
from starlette.types import ASGIApp

Check = tuple[dg.AssetCheckKey, dg.PartitionsDefinition | None]


@contextmanager
def webserver_app(instance: dg.DagsterInstance, workspace: Path, prefix: str) -> Iterator[ASGIApp]:
    """Dagster's UI, to put behind the token guard. Its own command opens an unguarded port."""
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import WorkspaceFileTarget
    from dagster_webserver.app import create_app_from_workspace_process_context

    target = WorkspaceFileTarget(paths=[str(workspace)])
    with WorkspaceProcessContext(instance, target, version=dg.__version__) as context:
        yield create_app_from_workspace_process_context(context, prefix)


class EventLog(PostgresEventLogStorage):
    """Without this override, a page takes about a minute among 6,000 partitions."""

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

"""Running a home's jobs, assets and sensors in this process, as the daemon would run them."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from civiclake.definitions import build_definitions
from civiclake.home import Home

# A failure is in the result and in the run's log, so the console need not repeat it.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Runner:
    """What the demo and the pytest fixture are made of. A failed run raises, unless expected."""

    def __init__(self, home: Home, instance: dg.DagsterInstance) -> None:
        self.home = home
        self.instance = instance
        self._condition_cursors: dict[str, Any] = {}

    def definitions(self) -> dg.Definitions:
        """The graph, as the home's settings and marts are now."""
        return build_definitions(self.home.reopened())

    def run_job(self, name: str, **options: Any) -> dg.ExecuteInProcessResult:
        """Options: `partition_key`, `run_config`, `tags`, `asset_selection`, `expect_failure`."""
        return self._execute(self.definitions().resolve_job_def(name), **options)

    def materialize(self, selection: Any, **options: Any) -> dg.ExecuteInProcessResult:
        """Run any selection that `define_asset_job` takes, with the options of `run_job`."""
        job = dg.define_asset_job("selected_assets", selection)
        definitions = dg.Definitions.merge(self.definitions(), dg.Definitions(jobs=[job]))
        return self._execute(definitions.resolve_job_def(job.name), **options)

    def run_sensor(
        self, name: str, *, expect_failure: bool = False
    ) -> list[dg.ExecuteInProcessResult]:
        """One tick, and each run that it asks for. A later call continues from its cursor."""
        definitions = self.definitions()
        sensor = definitions.resolve_sensor_def(name)
        if isinstance(sensor, dg.AutomationConditionSensorDefinition):
            return self._run_conditions(definitions, sensor, expect_failure)
        cursors, cursor_key = self.instance.daemon_cursor_storage, f"civiclake/sensor/{name}"
        with dg.build_sensor_context(
            self.instance,
            cursor=cursors.get_cursor_values({cursor_key}).get(cursor_key) or None,
            definitions=definitions,
            resources=definitions.resources,
            sensor_name=name,
            instance_ref=self.instance.get_ref(),
        ) as context:
            tick = sensor.evaluate_tick(context)

        for change in tick.dynamic_partitions_requests or ():
            if isinstance(change, dg.AddDynamicPartitionsRequest):
                self.instance.add_dynamic_partitions(
                    change.partitions_def_name, change.partition_keys
                )
        for event in tick.asset_events:
            self.instance.report_runless_asset_event(event)
        results = [
            self._execute(
                definitions.resolve_job_def(request.job_name or sensor.job_name or ""),
                partition_key=request.partition_key,
                run_config=request.run_config,
                tags={**request.tags, **_sensor_tags(name, request)},
                asset_selection=request.asset_selection,
                expect_failure=expect_failure,
            )
            for request in tick.run_requests or ()
            if not self._has_run(name, request)
        ]
        cursors.set_cursor_values({cursor_key: tick.cursor or ""})
        return results

    def _run_conditions(
        self,
        definitions: dg.Definitions,
        sensor: dg.AutomationConditionSensorDefinition,
        expect_failure: bool,
    ) -> list[dg.ExecuteInProcessResult]:
        cursor = self._condition_cursors.get(sensor.name)
        tick = dg.evaluate_automation_conditions(
            definitions, self.instance, sensor.asset_selection, cursor=cursor
        )
        self._condition_cursors[sensor.name] = tick.cursor
        requested = [each.key for each in tick.results if tick.get_num_requested(each.key)]
        return [self.materialize(requested, expect_failure=expect_failure)] if requested else []

    def _has_run(self, sensor: str, request: dg.RunRequest) -> bool:
        same_key = dg.RunsFilter(tags=_sensor_tags(sensor, request))
        return bool(request.run_key and self.instance.get_run_ids(same_key, limit=1))

    def _execute(
        self,
        job: dg.JobDefinition,
        *,
        run_config: Mapping[str, Any] | dg.RunConfig | None = None,
        expect_failure: bool = False,
        **options: Any,
    ) -> dg.ExecuteInProcessResult:
        given = run_config.to_config_dict() if isinstance(run_config, dg.RunConfig) else run_config
        return job.execute_in_process(
            {**(given or job.run_config or {}), **_QUIET},
            self.instance,
            raise_on_error=not expect_failure,
            **options,
        )


def _sensor_tags(sensor: str, request: dg.RunRequest) -> dict[str, str]:
    """The daemon's own tags, so that it too will not run a key twice."""
    run_key = {"dagster/run_key": request.run_key} if request.run_key else {}
    return {"dagster/sensor_name": sensor, **run_key}

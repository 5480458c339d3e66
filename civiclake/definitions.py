"""The whole asset graph: what workspace.yaml loads, and what another Dagster project can merge."""

import pkgutil
import warnings
from collections.abc import Mapping
from importlib import import_module

import dagster as dg

import civiclake.defs
from civiclake.home import Home
from civiclake.services.storage import keep_connections
from civiclake.settings.process import tune_process


def build_definitions(
    home: Home | None = None, resources: Mapping[str, object] | None = None
) -> dg.Definitions:
    """Every asset, check, job, schedule and sensor of a home. `resources` replace ours by key."""
    home = home or Home.from_environment()
    with warnings.catch_warnings():
        ignore_preview_warnings()
        parts = [
            import_module(f"civiclake.defs.{module.name}").definitions(home)
            for module in pkgutil.iter_modules(civiclake.defs.__path__)
        ]
    ours = {key: resource for part in parts for key, resource in (part.resources or {}).items()}
    return dg.Definitions(
        assets=[asset for part in parts for asset in part.assets or ()],
        asset_checks=[check for part in parts for check in part.asset_checks or ()],
        jobs=[job for part in parts for job in part.jobs or ()],
        schedules=[schedule for part in parts for schedule in part.schedules or ()],
        sensors=[sensor for part in parts for sensor in part.sensors or ()],
        resources={**ours, **(resources or {})},
    )


def ignore_preview_warnings() -> None:
    """Dagster is pinned for the preview features that we use, so users need no reminder."""
    warnings.simplefilter("ignore", dg.PreviewWarning)
    warnings.simplefilter("ignore", dg.BetaWarning)


@dg.executor(name="in_process", config_schema=dg.in_process_executor.config_schema.as_field())
def one_process_executor(context: dg.InitExecutorContext) -> dg.Executor:
    """A process for each step, or a connection for each event, would cost more than most runs."""
    keep_connections(context.instance)
    create = dg.in_process_executor.executor_creation_fn
    assert create is not None
    return create(context)


@dg.definitions
def defs() -> dg.Definitions:
    tune_process()
    ignore_preview_warnings()
    return dg.Definitions.merge(build_definitions(), dg.Definitions(executor=one_process_executor))

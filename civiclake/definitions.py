"""The whole asset graph: what workspace.yaml loads, and what another Dagster project can merge."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import dagster as dg

from catalog_layout.defs.purge import purge_definitions
from catalog_layout.defs.replay import replay_definitions
from catalog_layout.defs.tables import table_state
from civiclake.catalog_contents import iceberg_mirror, user_tables
from civiclake.demo.seqauto.report import TRIBUTARY as SEQAUTO
from civiclake.demo.seqauto.report import single_sample_report
from civiclake.home import Home
from civiclake.postgres.databases import keep_connections
from civiclake.resources import resources_of
from civiclake.settings.console import print_refusals_briefly
from civiclake.settings.process import tune_process

# dagster.yaml names it too.
DEVELOPMENT_HOME = Path(".dev-lake")


def build_definitions(
    home: Home | None = None, resources: Mapping[str, object] | None = None
) -> dg.Definitions:
    """Every asset, check, job, schedule and sensor of a home. `resources` replace ours by key."""
    home = home or Home.from_environment()
    with warnings.catch_warnings():
        ignore_preview_warnings()
        # Most definitions are made as their modules are imported, which is when Dagster warns.
        from catalog_layout.defs import definitions as catalog
        from hospital_lakehouse.defs import definitions as hospitals
        from hospital_lakehouse.defs.market import MARKET_STATE
        from hospital_lakehouse.defs.reference import REFERENCE_STATE
        from openarg_assets.defs import definitions as portals

        pipelines = dg.Definitions.merge(
            hospitals.definitions(home.market_settings().digest), portals.definitions(home.marts)
        )
        mirror = partial(iceberg_mirror, home) if home.settings.iceberg else None
        has_report = home.is_demo and SEQAUTO in home.settings.tributaries
        subjects = [
            REFERENCE_STATE,
            MARKET_STATE,
            table_state(user_tables(home)),
            hospitals.PUBLISHER_STATE,
            *portals.subjects(home.marts),
        ]
        graph = dg.Definitions.merge(
            pipelines,
            catalog.definitions(user_tables(home), home.warehouse, pipelines, mirror),
            dg.Definitions(
                assets=[single_sample_report] if has_report else [],
                resources={**resources_of(home), **(resources or {})},
            ),
        )
        graph = dg.Definitions.merge(graph, replay_definitions(subjects, graph))
        return dg.Definitions.merge(graph, purge_definitions(graph, home.settings.run_history_days))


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
    return _served(Home.from_environment())


@dg.definitions
def development_defs() -> dg.Definitions:
    """For `dagster dev`, which has no token, so it must not open the user's own home."""
    return _served(Home(DEVELOPMENT_HOME))


def _served(home: Home) -> dg.Definitions:
    tune_process()
    print_refusals_briefly()
    ignore_preview_warnings()
    executor = dg.Definitions(executor=one_process_executor)
    return dg.Definitions.merge(build_definitions(home), executor)

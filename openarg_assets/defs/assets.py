"""A portal's catalog and the tables that land from it, with one partition for each portal.

A portal that is not in the settings has no catalog: its assets show what was landed by hand.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial

import dagster as dg

from catalog_layout.defs.checks import partitioned_results
from catalog_layout.defs.history import latest_materialization
from catalog_layout.defs.metadata import Metadata, listing
from catalog_layout.defs.replay import fail_with
from openarg_assets.defs import keys
from openarg_assets.defs.keys import BATCH_JOB, CATALOGUE, HEAVY_TABLES, PORTALS, RAW_TABLES
from openarg_assets.defs.portal_state import PORTAL_CHECKS, catalog_page, tables_page, verdicts
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.errors import RawLayerError
from openarg_assets.harvest.batch import land_due
from openarg_assets.harvest.crawl import crawl
from openarg_assets.harvest.lanes import HEAVY, LIGHT, Lane
from openarg_assets.harvest.outcomes import Harvest, table_outcomes, tally
from openarg_assets.portals.portal import KNOWN_PORTALS
from openarg_assets.query.browse import counts_of
from source_files.errors import SourceError

_HARVESTED_DAILY = dg.FreshnessPolicy.time_window(fail_window=timedelta(days=2))
_portal_asset = partial(dg.asset, partitions_def=PORTALS, kinds={"bronze", "postgres"})


@_portal_asset(
    key=CATALOGUE,
    group_name=keys.SOURCES,
    freshness_policy=_HARVESTED_DAILY,
    metadata={"dagster/table_name": "cached_datasets"},
)
def catalogue(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource
) -> dg.MaterializeResult:
    """One row per resource that the portal lists, with its status, error and attempt count."""
    metadata: Metadata = {}
    with _harvesting(context, raw_layer) as harvest:
        if harvest:
            found = crawl(harvest)
            metadata = {
                name: getattr(found, name) for name in ("kind", "listed", "selected", "skipped")
            }
        with raw_layer.connect() as db:
            page = catalog_page(counts_of(db, context.partition_key))
    return dg.MaterializeResult(
        metadata={**metadata, **(page.metadata or {})}, data_version=page.data_version
    )


@_portal_asset(
    key=RAW_TABLES, deps=[CATALOGUE], group_name=keys.LANDING, freshness_policy=_HARVESTED_DAILY
)
def raw_tables(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource
) -> dg.MaterializeResult:
    """One table in `raw` per version of a file, sheet or member, and a view of it in `live`.

    Materializing it alone reads the portal's catalog first, to find what has changed.
    """
    catalog = latest_materialization(context.instance, CATALOGUE, context.partition_key)
    has_catalog = context.job_name == BATCH_JOB or bool(
        catalog and catalog.run_id == context.run.run_id
    )
    return _land_batch(
        context, raw_layer, LIGHT, raw_layer.resources_per_batch, crawls_first=not has_catalog
    )


@_portal_asset(key=HEAVY_TABLES, deps=[RAW_TABLES], group_name=keys.LANDING, pool="heavy")
def heavy_tables(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource
) -> dg.MaterializeResult:
    """One table per version of a file that `raw_tables` found too large, landed one at a time."""
    return _land_batch(context, raw_layer, HEAVY, raw_layer.heavy_resources_per_batch)


@dg.multi_asset_check(
    specs=[
        dg.AssetCheckSpec(
            key.name,
            asset=key.asset_key,
            description=check.description,
            additional_deps=[HEAVY_TABLES],
            partitions_def=PORTALS,
        )
        for key, check in PORTAL_CHECKS.items()
    ],
    can_subset=True,
)
def portal_checks(
    context: dg.AssetCheckExecutionContext, raw_layer: RawLayerResource
) -> Iterator[dg.AssetCheckResult]:
    yield from partitioned_results(
        context.op_execution_context, PORTALS, partial(verdicts, raw_layer)
    )


def _land_batch(
    context: dg.AssetExecutionContext,
    raw_layer: RawLayerResource,
    lane: Lane,
    limit: int,
    *,
    crawls_first: bool = False,
) -> dg.MaterializeResult:
    portal = context.partition_key
    with _harvesting(context, raw_layer) as harvest:
        if harvest and crawls_first:
            crawl(harvest)
        outcomes = land_due(harvest, lane, limit) if harvest else []
        with raw_layer.connect() as db:
            page = tables_page(db, portal)
    visited = tally(outcomes)
    lines = [line._asdict() for line in table_outcomes(outcomes)]
    return dg.MaterializeResult(
        metadata={
            **{status: visited[status] for status in ("landed", "unchanged", "deferred")},
            "rows_landed": sum(each.rows or 0 for each in outcomes if each.status == "landed"),
            **(page.metadata or {}),
            **listing("outcomes", lines, f"civiclake raw resources {portal}"),
        },
        data_version=page.data_version,
        # Without the tag, the replay reports this asset again after the catalog that it read.
        tags=None if crawls_first else page.tags,
    )


@contextmanager
def _harvesting(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource
) -> Iterator[Harvest | None]:
    """Gives the partition's harvest, or None if its files are landed by hand.

    A step that fails keeps its run from reaching the checks, so it evaluates them itself.
    """
    portal = context.partition_key
    try:
        is_declared = portal in raw_layer.portal_ids()
        if not is_declared:
            _require_resources(raw_layer, portal)
        yield raw_layer.harvest_of(portal) if is_declared else None
    except (RawLayerError, SourceError) as error:
        checked = {}
        with suppress(RawLayerError):
            checked = verdicts(raw_layer, portal)
        fail_with(context, str(error), checked)


def _require_resources(raw_layer: RawLayerResource, portal: str) -> None:
    with raw_layer.connect() as db:
        if counts_of(db, portal).resources:
            return
    arguments = portal if portal in KNOWN_PORTALS else f"URL --id {portal}"
    raise RawLayerError(
        f"{portal} is not under [portals] in civiclake.toml, so there is nothing to fetch. To add"
        f" it, run `civiclake raw harvest {arguments}`."
    )

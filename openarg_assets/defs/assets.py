"""A portal's catalogue and the tables that land from it, a partition to a portal, and an overview.

A portal that is not in the settings has no catalogue: its assets show what was landed by hand.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

import dagster as dg

from catalog_layout.defs.automation import OVERVIEW_TAG, follows_its_inputs
from catalog_layout.defs.history import latest_materialization, unreported
from catalog_layout.defs.metadata import Metadata, listing
from openarg_assets.database import Database
from openarg_assets.defs import keys
from openarg_assets.defs.checks import checked_on_failure
from openarg_assets.defs.keys import CATALOGUE, HEAVY_TABLES, OVERVIEW, PORTALS, RAW_TABLES
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.harvest.batch import land_due
from openarg_assets.harvest.crawl import crawl
from openarg_assets.harvest.lanes import HEAVY, LIGHT, Lane
from openarg_assets.harvest.outcomes import table_outcomes, tally
from openarg_assets.query.browse import PortalCounts, portal_counts, resources

_HARVESTED_DAILY = dg.FreshnessPolicy.time_window(fail_window=timedelta(days=2))
_LIST_ALL = "civiclake raw resources"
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
    portal = context.partition_key
    metadata: Metadata = {}
    with checked_on_failure(context, raw_layer):
        if portal in raw_layer.portal_ids():
            found = crawl(raw_layer.harvest_of(portal))
            metadata = {
                name: getattr(found, name) for name in ("kind", "listed", "selected", "skipped")
            }
        with raw_layer.connect() as db:
            return _catalogue_of(_counts(db, portal), metadata)


@_portal_asset(
    key=RAW_TABLES, deps=[CATALOGUE], group_name=keys.LANDING, freshness_policy=_HARVESTED_DAILY
)
def raw_tables(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource
) -> dg.MaterializeResult:
    """One table in `raw` per version of a file, sheet or member, and a view of it in `live`."""
    return _land_batch(context, raw_layer, LIGHT, raw_layer.resources_per_batch)


@_portal_asset(key=HEAVY_TABLES, deps=[RAW_TABLES], group_name=keys.LANDING, pool="heavy")
def heavy_tables(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource
) -> dg.MaterializeResult:
    """One table per version of a file that was too large for `raw_tables`, landed singly."""
    return _land_batch(context, raw_layer, HEAVY, raw_layer.heavy_resources_per_batch)


@dg.asset(
    key=OVERVIEW,
    deps=[RAW_TABLES, HEAVY_TABLES],
    group_name=keys.MARTS,
    kinds={"gold"},
    tags={OVERVIEW_TAG: ""},
    automation_condition=follows_its_inputs(),
)
def portal_overview(raw_layer: RawLayerResource) -> dg.MaterializeResult:
    """One row per portal, those with problems first: its resources, tables and rows."""
    with raw_layer.connect() as db:
        found = {counts.portal: counts for counts in portal_counts(db)}
        unread = [_counts(db, portal) for portal in raw_layer.portal_ids() if portal not in found]
    portals = sorted([*found.values(), *unread], key=lambda each: -(each.failed + each.held))
    records = [each._asdict() | {"crawled_at": _crawl_time(each)} for each in portals]
    totals: Metadata = {
        name: sum(getattr(each, name) for each in portals) for name in ("tables", "failed", "held")
    }
    return dg.MaterializeResult(metadata=totals | listing("portals", records, _LIST_ALL))


def _land_batch(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource, lane: Lane, limit: int
) -> dg.MaterializeResult:
    portal = context.partition_key
    with checked_on_failure(context, raw_layer):
        is_harvested = portal in raw_layer.portal_ids()
        outcomes = land_due(raw_layer.harvest_of(portal), lane, limit) if is_harvested else []
        with raw_layer.connect() as db:
            counts = _counts(db, portal)
            portal_metadata = _portal_metadata(db, counts)
    visited = tally(outcomes)
    has_heavy_files = lane is HEAVY or visited["deferred"] > 0
    for event in _upstream_events(context.instance, counts, has_heavy_files=has_heavy_files):
        context.log_event(event)
    lines = [line._asdict() for line in table_outcomes(outcomes)]
    return dg.MaterializeResult(
        metadata={
            **{status: visited[status] for status in ("landed", "unchanged", "deferred")},
            "rows_landed": sum(each.rows or 0 for each in outcomes if each.status == "landed"),
            **portal_metadata,
            **listing("outcomes", lines, f"{_LIST_ALL} {portal}"),
        }
    )


def _portal_metadata(db: Database, counts: PortalCounts) -> Metadata:
    """Of the whole portal, and not only of the resources that this run has visited."""
    portal, figures = counts.portal, counts._asdict()
    metadata: Metadata = {
        name: figures[name] for name in ("tables", "failed", "held", "skipped", "due")
    }
    for status in ("failed", "held", "skipped"):
        if figures[status]:
            see = f"{_LIST_ALL} {portal} --status {status}"
            metadata |= listing(f"{status}_resources", resources(db, portal, status), see)
    return metadata


def _upstream_events(
    instance: dg.DagsterInstance, counts: PortalCounts, *, has_heavy_files: bool
) -> Iterator[dg.AssetMaterialization]:
    """For the assets that this run did not select: Dagster warns until they are materialized."""
    portal = counts.portal
    if counts.resources:
        yield from unreported(instance, _catalogue_of(counts, {}), portal)
    if not has_heavy_files and not latest_materialization(instance, HEAVY_TABLES, portal):
        yield dg.AssetMaterialization(HEAVY_TABLES, "No large file is waiting.", partition=portal)


def _catalogue_of(counts: PortalCounts, metadata: Metadata) -> dg.MaterializeResult:
    read_at = counts.crawled_at
    return dg.MaterializeResult(
        asset_key=CATALOGUE,
        metadata={**metadata, "resources": counts.resources, "read_at": _crawl_time(counts)},
        data_version=dg.DataVersion(str(read_at.timestamp() if read_at else "never")),
    )


def _counts(db: Database, portal: str) -> PortalCounts:
    unread = PortalCounts(portal, 0, 0, 0, 0, 0, 0, 0, None)
    return next(iter(portal_counts(db, portal)), unread)


def _crawl_time(counts: PortalCounts) -> str:
    return f"{counts.crawled_at:%F %R %Z}" if counts.crawled_at else "never"

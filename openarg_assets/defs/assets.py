"""A portal's catalogue, and the tables that land from it. Each partition is one portal."""

from collections.abc import Iterator
from datetime import timedelta

import dagster as dg

from catalog_layout.defs.metadata import table_of, without_links
from openarg_assets.defs.checks import log_checks
from openarg_assets.defs.keys import CATALOGUE, GROUP, HEAVY_TABLES, PORTALS, RAW_TABLES
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.errors import RawLayerError
from openarg_assets.harvest.batch import land_due
from openarg_assets.harvest.crawl import crawl
from openarg_assets.harvest.lanes import HEAVY, LIGHT, Lane
from openarg_assets.harvest.outcomes import TableOutcome, table_outcomes, tally
from source_files.errors import SourceError

# A run costs seconds and a small file milliseconds, so one run takes many.
BATCH_RESOURCES = 2000
HEAVY_BATCH_RESOURCES = 20


@dg.asset(
    key=CATALOGUE,
    group_name=GROUP,
    partitions_def=PORTALS,
    kinds={"postgres"},
    output_required=False,
    check_specs=[
        dg.AssetCheckSpec(
            "catalogue_was_read",
            asset=CATALOGUE,
            description="The portal answered with its catalogue, and it did not break off.",
            partitions_def=PORTALS,
        )
    ],
    metadata={"dagster/table_name": "cached_datasets"},
)
def catalogue(
    context: dg.AssetExecutionContext, raw_layer: dg.ResourceParam[RawLayerResource]
) -> Iterator[dg.AssetCheckResult | dg.MaterializeResult]:
    """One row per resource that the portal lists, with its status, error and attempt count."""
    try:
        found = crawl(raw_layer.harvest_of(context.partition_key))
    except (RawLayerError, SourceError) as error:
        # This run will not reach its checks, and a dead portal must not look fresh for ever.
        log_checks(context, raw_layer)
        yield dg.AssetCheckResult(passed=False, description=without_links(str(error)))
        raise dg.Failure(str(error), allow_retries=False) from None
    yield dg.MaterializeResult(
        metadata={
            "kind": found.kind,
            "listed": found.listed,
            "selected": found.selected,
            "skipped": found.skipped,
        }
    )
    problem = found.problem and without_links(found.problem)
    yield dg.AssetCheckResult(passed=problem is None, description=problem)


@dg.asset(
    key=RAW_TABLES,
    deps=[CATALOGUE],
    group_name=GROUP,
    partitions_def=PORTALS,
    kinds={"postgres"},
    freshness_policy=dg.FreshnessPolicy.time_window(fail_window=timedelta(days=2)),
)
def raw_tables(
    context: dg.AssetExecutionContext, raw_layer: dg.ResourceParam[RawLayerResource]
) -> dg.MaterializeResult:
    """One table in `raw` per version of a file, sheet or member, and a view of it in `live`."""
    return _land_batch(context, raw_layer, LIGHT, BATCH_RESOURCES)


@dg.asset(
    key=HEAVY_TABLES,
    deps=[RAW_TABLES],
    group_name=GROUP,
    partitions_def=PORTALS,
    kinds={"postgres"},
    pool="heavy",
)
def heavy_tables(
    context: dg.AssetExecutionContext, raw_layer: dg.ResourceParam[RawLayerResource]
) -> dg.MaterializeResult:
    """One table per version of a file that was too large for `raw_tables`, landed singly."""
    return _land_batch(context, raw_layer, HEAVY, HEAVY_BATCH_RESOURCES)


def _land_batch(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource, lane: Lane, limit: int
) -> dg.MaterializeResult:
    try:
        outcomes = land_due(raw_layer.harvest_of(context.partition_key), lane, limit)
    except RawLayerError as error:
        raise dg.Failure(str(error)) from None
    return dg.MaterializeResult(
        metadata={
            **tally(outcomes),
            "rows_landed": sum(each.rows or 0 for each in outcomes if each.status == "landed"),
            "outcomes": table_of(TableOutcome._fields, table_outcomes(outcomes)),
        }
    )

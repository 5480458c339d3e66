"""The list of all portals, with the checks that each one fails."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from catalog_layout.defs.checks import ERROR, WARN, Verdict
from catalog_layout.defs.metadata import Metadata, listing
from openarg_assets.defs import keys
from openarg_assets.defs.keys import HEAVY_TABLES, OVERVIEW, RAW_TABLES
from openarg_assets.defs.portal_state import crawl_time, verdicts
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.query.browse import counts_of, portal_revisions

_CHECK = dg.AssetCheckKey(OVERVIEW, "no_portal_has_a_problem")
_MAX_NAMED = 10


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            OVERVIEW,
            deps=[RAW_TABLES, HEAVY_TABLES],
            group_name=keys.MARTS,
            kinds={"gold"},
            description="One row per portal, those with problems first: its failing checks, "
            "tables and rows.",
            skippable=True,
        )
    ],
    check_specs=[
        dg.AssetCheckSpec(
            _CHECK.name, asset=OVERVIEW, description="Every portal passes all of its checks."
        )
    ],
    can_subset=True,
)
def portal_overview(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource
) -> Iterator[Any]:
    """The list and its check are one step, so that the portals are checked only once."""
    records: list[dict[str, Any]] = []
    failures = {}
    with raw_layer.connect() as db:
        for portal in portal_revisions(db, raw_layer.portal_ids()):
            counts = counts_of(db, portal)
            failed = {key.name: v for key, v in verdicts(raw_layer, portal).items() if not v.passed}
            if failed:
                failures[portal] = list(failed.values())
            records.append(
                {"portal": portal, "failing_checks": ", ".join(failed)}
                | counts._asdict()
                | {"crawled_at": crawl_time(counts)}
                | {"problem": next((each.description for each in failed.values()), "")}
            )
    records.sort(key=lambda record: not record["failing_checks"])
    totals: Metadata = {
        name: sum(record[name] for record in records) for name in ("tables", "failed", "held")
    }
    portals = listing("portals", records, "civiclake raw portals")
    if context.selected_asset_keys:
        metadata = {"with_problems": len(failures), **totals, **portals}
        yield dg.MaterializeResult(asset_key=OVERVIEW, metadata=metadata)
    if context.selected_asset_check_keys:
        yield _verdict(failures, len(records)).result(_CHECK)


def _verdict(failures: dict[str, list[Verdict]], portals: int) -> Verdict:
    names = [*failures][:_MAX_NAMED] + ["..."] * (len(failures) > _MAX_NAMED)
    named = f": {', '.join(names)}" if names else ""
    is_error = any(each.severity is ERROR for failed in failures.values() for each in failed)
    return Verdict(
        not failures,
        f"{len(failures):,} of {portals:,} portals have a problem{named}.",
        severity=ERROR if is_error else WARN,
    )

"""The list of all portals, with the checks that each one fails."""

from collections.abc import Iterator
from textwrap import shorten
from typing import Any, NamedTuple

import dagster as dg

from catalog_layout.defs.checks import ERROR, WARN, Verdict
from catalog_layout.defs.metadata import Metadata, listing
from openarg_assets.defs import keys
from openarg_assets.defs.keys import HEAVY_TABLES, OVERVIEW, RAW_TABLES
from openarg_assets.defs.portal_state import crawl_time, verdicts
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.query.browse import PortalCounts, counts_of, portal_revisions

_CHECK = dg.AssetCheckKey(OVERVIEW, "no_portal_has_a_problem")


class _Row(NamedTuple):
    counts: PortalCounts
    failures: dict[str, Verdict]
    """By the name of the check."""

    @property
    def has_error(self) -> bool:
        return any(verdict.severity is ERROR for verdict in self.failures.values())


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
    with raw_layer.connect() as db:
        portals = portal_revisions(db, raw_layer.portal_ids())
        rows = [_Row(counts_of(db, each), _failures(raw_layer, each)) for each in portals]
    rows.sort(key=lambda row: (not row.has_error, not row.failures))
    if context.selected_asset_keys:
        metadata: Metadata = {
            name: sum(getattr(row.counts, name) for row in rows)
            for name in ("tables", "failed", "held")
        }
        metadata |= listing("portals", list(map(_record, rows)), "civiclake raw portals")
        yield dg.MaterializeResult(asset_key=OVERVIEW, metadata=metadata)
    if context.selected_asset_check_keys:
        yield _verdict(rows).result(_CHECK)


def _failures(raw_layer: RawLayerResource, portal: str) -> dict[str, Verdict]:
    return {key.name: each for key, each in verdicts(raw_layer, portal).items() if not each.passed}


def _record(row: _Row) -> dict[str, object]:
    first = {"portal": row.counts.portal, "failing checks": list(row.failures)}
    return first | row.counts._asdict() | {"crawled_at": crawl_time(row.counts)}


def _verdict(rows: list[_Row]) -> Verdict:
    problems = [
        {"portal": row.counts.portal, "check": check, "problem": verdict.description}
        for row in rows
        for check, verdict in row.failures.items()
    ]
    failing = [row.counts.portal for row in rows if row.failures]
    named = f": {shorten(', '.join(failing), 200, placeholder=' ...')}" if failing else ""
    return Verdict(
        not failing,
        f"{len(failing):,} of {len(rows):,} portals have a problem{named}.",
        listing("problems", problems, "civiclake raw check PORTAL"),
        ERROR if any(row.has_error for row in rows) else WARN,
    )

"""What Dagster shows of a portal. Runs and the replay sensor both build it from stored state."""

from collections.abc import Collection

import dagster as dg

from catalog_layout.defs.checks import ERROR, WARN, Verdict
from catalog_layout.defs.metadata import Metadata, listing
from catalog_layout.defs.replay import Resources, StoredState
from catalog_layout.storage.versioned import json_digest
from openarg_assets.database import Database
from openarg_assets.defs.keys import CATALOGUE, HEAVY_TABLES, RAW_TABLES
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.health.checks import CHECKS, Offence, PortalCheck, check_portal_tables
from openarg_assets.query import browse

PAGE_TAG = "civiclake/page"
"""Has an asset reported again when its page has changed, though its data version has not."""

PORTAL_CHECKS = {
    dg.AssetCheckKey(
        CATALOGUE if check.name == "catalogue_was_read" else RAW_TABLES, check.name
    ): check
    for check in CHECKS
}


def revisions(resources: Resources) -> dict[str, str]:
    raw_layer: RawLayerResource = resources.raw_layer
    declared = raw_layer.portal_ids()
    with raw_layer.connect() as db:
        stored = browse.portal_revisions(db, declared)
    return {portal: f"{revision} {portal in declared}" for portal, revision in stored.items()}


def stored_state(resources: Resources, portal: str) -> StoredState:
    checked = verdicts(resources.raw_layer, portal)
    with resources.raw_layer.connect() as db:
        counts = browse.counts_of(db, portal)
        if not (counts.resources or counts.crawled_at):
            return StoredState(verdicts=checked, emptied=[CATALOGUE, RAW_TABLES, HEAVY_TABLES])
        tables = tables_page(db, portal)
    heavy: dg.MaterializeResult = dg.MaterializeResult(
        asset_key=HEAVY_TABLES,
        metadata={"state": "The page of raw_tables lists all of the portal's tables."},
        data_version=tables.data_version,
    )
    return StoredState([catalog_page(counts), tables, heavy], checked)


def catalog_page(counts: browse.PortalCounts) -> dg.MaterializeResult:
    read_at = counts.crawled_at
    return dg.MaterializeResult(
        asset_key=CATALOGUE,
        metadata={"resources": counts.resources, "read_at": crawl_time(counts)},
        data_version=dg.DataVersion(str(read_at.timestamp() if read_at else "never")),
    )


def tables_page(db: Database, portal: str) -> dg.MaterializeResult:
    """The whole portal. The data version follows its live tables alone, as its marts do."""
    counts, tables = browse.counts_of(db, portal), browse.portal_tables(db, portal)
    figures = counts._asdict()
    metadata: Metadata = {
        **{name: figures[name] for name in ("tables", "rows", "failed", "held", "skipped", "due")},
        **listing("live_tables", tables, f"civiclake raw versions {portal} --live"),
    }
    shown: list[object] = [str(counts), tables]
    for status in ("failed", "held", "skipped"):
        if figures[status]:
            shown.append(found := browse.resources(db, portal, status))
            see = f"civiclake raw resources {portal} --status {status}"
            metadata |= listing(f"{status}_resources", found, see)
    return dg.MaterializeResult(
        asset_key=RAW_TABLES,
        metadata=metadata,
        data_version=dg.DataVersion(browse.content_digest(db, portal)),
        tags={PAGE_TAG: json_digest(shown)[:16]},
    )


def verdicts(
    raw_layer: RawLayerResource,
    portal: str,
    selected: Collection[dg.AssetCheckKey] = tuple(PORTAL_CHECKS),
) -> dict[dg.AssetCheckKey, Verdict]:
    checks = {key: PORTAL_CHECKS[key] for key in selected}
    is_declared = portal in raw_layer.portal_ids()
    with raw_layer.connect() as db:
        found = check_portal_tables(db, portal, list(checks.values()), is_declared=is_declared)
    by_hand = Verdict(True, f"{portal} is not under [portals], so it has no catalog to read.")
    return {
        key: _verdict(portal, check, found[check]) if check in found else by_hand
        for key, check in checks.items()
    }


def crawl_time(counts: browse.PortalCounts) -> str:
    return f"{counts.crawled_at:%F %R %Z}" if counts.crawled_at else "never"


def _verdict(portal: str, check: PortalCheck, offences: list[Offence]) -> Verdict:
    says = f"This holds for {portal}."
    if offences:
        others = f" (and {len(offences) - 1:,} more)" if offences[1:] else ""
        says = ": ".join(offences[0]) + others
    records = [offence._asdict() for offence in offences]
    resources = listing("resources", records, see=f"civiclake raw check {portal}")
    severity = WARN if check.is_warning else ERROR
    return Verdict(not offences, says, {"count": len(offences), **resources}, severity)

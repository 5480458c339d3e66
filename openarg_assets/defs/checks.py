"""The checks of `openarg_assets.health.checks`, as asset checks on each portal's partition."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from catalog_layout.defs.checks import ERROR, WARN, Verdict, partitioned_results
from catalog_layout.defs.metadata import listing
from openarg_assets.defs.keys import CATALOGUE, HEAVY_TABLES, PORTALS, RAW_TABLES
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.errors import RawLayerError
from openarg_assets.health.checks import CHECKS, Offence, PortalCheck, check_portal_tables
from openarg_assets.query.browse import portal_revisions
from source_files.errors import SourceError

_CHECKS = {
    dg.AssetCheckKey(
        CATALOGUE if check.name == "catalogue_was_read" else RAW_TABLES, check.name
    ): check
    for check in CHECKS
}


@dg.multi_asset_check(
    specs=[
        dg.AssetCheckSpec(
            key.name,
            asset=key.asset_key,
            description=check.description,
            additional_deps=[HEAVY_TABLES],
            partitions_def=PORTALS,
        )
        for key, check in _CHECKS.items()
    ],
    can_subset=True,
)
def portal_checks(
    context: dg.AssetCheckExecutionContext, raw_layer: RawLayerResource
) -> Iterator[dg.AssetCheckResult]:
    yield from partitioned_results(
        context.op_execution_context,
        PORTALS,
        lambda portal, selected: _verdicts(context.instance, raw_layer, portal, selected),
    )


@contextmanager
def checked_on_failure(
    context: dg.AssetExecutionContext, raw_layer: RawLayerResource
) -> Iterator[None]:
    """A step that fails keeps its run from reaching the checks, so it evaluates them itself."""
    instance, portal = context.instance, context.partition_key
    try:
        yield
    except (RawLayerError, SourceError) as error:
        with suppress(RawLayerError):
            for check, verdict in _verdicts(instance, raw_layer, portal, _CHECKS).items():
                verdict.report(context, check, portal)
        raise dg.Failure(str(error), allow_retries=False) from None


def checked_revisions(instance: dg.DagsterInstance, portals: Iterable[str]) -> dict[str, str]:
    """Each portal's revision when all its checks were last evaluated."""
    keys = {portal: _revision_key(portal) for portal in portals}
    stored = instance.daemon_cursor_storage.get_cursor_values(set(keys.values()))
    return {portal: stored.get(key, "") for portal, key in keys.items()}


def _verdicts(
    instance: dg.DagsterInstance,
    raw_layer: RawLayerResource,
    portal: str,
    selected: Collection[dg.AssetCheckKey],
) -> dict[dg.AssetCheckKey, Verdict]:
    with raw_layer.connect() as db:
        revision = portal_revisions(db).get(portal, "")
        found = check_portal_tables(db, portal, [_CHECKS[key] for key in selected])
    if len(selected) == len(_CHECKS):
        instance.daemon_cursor_storage.set_cursor_values({_revision_key(portal): revision})
    by_hand = Verdict(True, f"{portal} is not under [portals]: its files are landed by hand.")
    is_by_hand = revision and portal not in raw_layer.portal_ids()
    return {
        key: by_hand if is_by_hand and check.needs_catalogue else _verdict(portal, check, offences)
        for key, (check, offences) in zip(selected, found.items(), strict=True)
    }


def _verdict(portal: str, check: PortalCheck, offences: list[Offence]) -> Verdict:
    says = f"This holds of {portal}."
    if offences:
        others = f" (and {len(offences) - 1:,} more)" if offences[1:] else ""
        says = ": ".join(offences[0]) + others
    records = [offence._asdict() for offence in offences]
    resources = listing("resources", records, see=f"civiclake raw check {portal}")
    severity = WARN if check.is_warning else ERROR
    return Verdict(not offences, says, {"count": len(offences), **resources}, severity)


def _revision_key(portal: str) -> str:
    return f"civiclake/checked_revision/{portal}"

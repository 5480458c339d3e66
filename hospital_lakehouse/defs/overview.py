"""The page that lists all hospitals, each with the checks that it fails."""

from collections.abc import Iterator
from functools import partial
from textwrap import shorten

import dagster as dg
from dagster_duckdb import DuckDBResource

from catalog_layout.defs.checks import ERROR, WARN, Verdict, evaluations
from catalog_layout.defs.history import failing_partitions
from catalog_layout.defs.metadata import Metadata, listing
from catalog_layout.defs.resources import LakeResource
from hospital_lakehouse.defs.checks import verdicts
from hospital_lakehouse.defs.keys import REGISTERED, REGISTRATION, SOURCE_FILE, model_key
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.defs.shown import publisher_state
from hospital_lakehouse.status import PublisherRow, overview

OVERVIEW = model_key("overview")
NO_PROBLEMS = dg.AssetCheckKey(OVERVIEW, "no_hospital_has_a_problem")
RUN_IS_INTACT = dg.AssetCheckKey(REGISTRATION, "run_is_intact")
PROBLEM_LENGTH = 100
_LIST_ALL = "civiclake hospital list"
_ERRORS_FIRST = ["error", "warning", None]


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            OVERVIEW,
            description="One row per hospital, with the checks that it fails. Errors come first. "
            "To see which hospital is cheapest, [open the report](report.html).",
            deps=[SOURCE_FILE, REGISTRATION],
            group_name=REGISTERED,
            kinds={"gold"},
            skippable=True,
        )
    ],
    check_specs=[
        dg.AssetCheckSpec(
            NO_PROBLEMS.name, asset=OVERVIEW, description="No hospital fails any of its checks."
        )
    ],
    can_subset=True,
)
def hospital_overview(
    context: dg.AssetExecutionContext,
    lake: LakeResource,
    duckdb: DuckDBResource,
    hospitals: HospitalResource,
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult | dg.AssetCheckEvaluation]:
    with lake.open() as opened:
        rows = overview(opened, hospitals.publishers)
        # A file that is lost or put back changes no revision, so the replay does not see it.
        damaged = {row.publisher_id for row in rows if RUN_IS_INTACT.name in row.failing_checks}
        shown = failing_partitions(context.instance, RUN_IS_INTACT)
        for name in (damaged ^ shown) & {row.publisher_id for row in rows if row.rates is not None}:
            state = publisher_state(opened, hospitals, name)
            found = verdicts(state, partial(lake.reader, duckdb), [RUN_IS_INTACT])
            yield from evaluations(context.instance, found, name)
    rows.sort(key=lambda row: _ERRORS_FIRST.index(row.severity))
    verdict = _verdict(rows)
    if context.selected_asset_keys:
        metadata: Metadata = {
            "summary": verdict.description,
            **listing("hospitals", list(map(_record, rows)), _LIST_ALL),
            "publishers": len(rows),
            "with_a_problem": sum(bool(row.failing_checks) for row in rows),
            "rates": sum(row.rates or 0 for row in rows),
        }
        yield dg.MaterializeResult(asset_key=OVERVIEW, metadata=metadata)
    if context.selected_asset_check_keys:
        yield verdict.result(NO_PROBLEMS)


refresh_overview = dg.define_asset_job(
    "refresh_hospital_overview", [OVERVIEW], description="List the hospitals as they are now."
)


def _record(row: PublisherRow) -> dict[str, object]:
    return {
        "publisher": row.publisher_id,
        "failing checks": row.failing_checks,
        # The column is narrow, and the overview's check has each problem in full.
        "problem": shorten(row.problem or "", PROBLEM_LENGTH, placeholder=" …"),
        "rates": row.rates,
        "date": row.effective_date,
        "name": row.hospital_name,
    }


def _verdict(rows: list[PublisherRow]) -> Verdict:
    if not rows:
        return Verdict(True, "There is no hospital yet. Put a file in inbox/hospital/<publisher>/.")
    problems = [_record(row) | {"problem": row.problem} for row in rows if row.failing_checks]
    errors = sum(row.severity == "error" for row in rows)
    says = f"{len(problems):,} of {len(rows):,} hospitals have a problem."
    says += f" Errors: {errors:,}." if problems else ""
    shown = listing("problems", problems, _LIST_ALL)
    return Verdict(not problems, says, shown, ERROR if errors else WARN)

"""One step loads a publisher's file: the source, every model and their registration."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import dagster as dg

from catalog_layout.lake import Lake
from hospital_lakehouse.defs.checks import FILE_ACCEPTED, FILE_IS_CURRENT, run_checks
from hospital_lakehouse.defs.config import LoadConfig
from hospital_lakehouse.defs.keys import LOAD_JOB, LOAD_OP, NOTICE_TAG
from hospital_lakehouse.defs.report import Result, report
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.defs.specs import asset_specs
from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.ingest import load, rebuild
from hospital_lakehouse.intake.archive import Admission, admissions, find_admission
from hospital_lakehouse.intake.inbox.claims import take
from hospital_lakehouse.intake.inbox.watch import wait_for_file
from hospital_lakehouse.intake.sources.publishers import checked_publisher
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.notices import Notice, Refusal, leave_notice, read_notice

_ASSETS = asset_specs()


@dg.multi_asset(
    name=LOAD_OP,
    specs=_ASSETS,
    check_specs=[check.spec for check in (FILE_ACCEPTED, FILE_IS_CURRENT, *run_checks())],
    can_subset=True,
)
def hospital_models(
    context: dg.AssetExecutionContext,
    config: LoadConfig,
    hospitals: dg.ResourceParam[HospitalResource],
) -> Iterator[Result]:
    """Load the file that the config names, or else the one in the inbox, or else the archive's."""
    publisher_id = context.partition_key
    with hospitals.open_lake() as lake:
        before = registered_runs(lake.catalog, [publisher_id])
        try:
            notice = _load_chosen_file(lake, context, config, hospitals)
            admission, refusal = notice.admission, notice.refusal
        except REFUSALS as error:
            admission, refusal = None, Refusal.of(error)
        selection = {*context.selected_asset_keys, *context.selected_asset_check_keys}
        for result in report(lake, publisher_id, admission, refusal):
            if _key(result) in selection:
                yield result
        is_subset = len(context.selected_asset_keys) < len(_ASSETS)
        if admission and is_subset and before != registered_runs(lake.catalog, [publisher_id]):
            # The models are published together, so those that were not selected have news too.
            leave_notice(lake, Notice(admission, refusal))
    if refusal:
        raise dg.Failure(refusal.message, allow_retries=False)


load_job = dg.define_asset_job(
    LOAD_JOB,
    dg.AssetSelection.assets(hospital_models),
    description="Load a publisher's waiting file, or else verify and rebuild its runs.",
)


def _load_chosen_file(
    lake: Lake, context: dg.AssetExecutionContext, config: LoadConfig, hospitals: HospitalResource
) -> Notice:
    if (key := context.run.tags.get(NOTICE_TAG)) and (notice := read_notice(lake, key)):
        return notice
    publisher_id = checked_publisher(context.partition_key)
    options = replace(config.applied_to(hospitals.load_options(publisher_id)), announce=False)
    if config.source_file_id:
        return _attempt(lake, find_admission(lake, publisher_id, config.source_file_id), options)
    is_checks_only = not context.selected_asset_keys
    if not is_checks_only and (notice := _from_inbox(lake, hospitals.inbox, publisher_id, options)):
        return notice
    if config.is_blank and (outcomes := rebuild(lake, publisher_id, options)):
        built = sum(not outcome.reused for outcome in outcomes)
        context.log.info(f"Files verified: {len(outcomes) - built}. Rebuilt: {built}.")
        return Notice(outcomes[-1].manifest.admission)
    if supplied := admissions(lake, publisher_id):
        return _attempt(lake, supplied[-1], options)
    raise HospitalError(
        f"{publisher_id} has no file yet. Put one in {hospitals.inbox / publisher_id}, or run: "
        f"civiclake hospital ingest FILE --publisher {publisher_id}"
    )


def _from_inbox(lake: Lake, inbox: Path, publisher_id: str, options: LoadOptions) -> Notice | None:
    if not (file := wait_for_file(inbox, publisher_id)):
        return None
    with take(inbox, file) as claim:
        if claim is None:
            raise HospitalError(f"Another run has just taken {file}, and will load it.")
        try:
            notice = _attempt(lake, claim.archive(lake), options)
        except HospitalError as error:
            claim.refuse(str(error))
            raise
        if notice.refusal:
            claim.refuse(notice.refusal.message)
        else:
            claim.release()
        return notice


def _attempt(lake: Lake, admission: Admission, options: LoadOptions) -> Notice:
    try:
        load(lake, admission, options)
    except REFUSALS as error:
        return Notice(admission, Refusal.of(error))
    return Notice(admission)


def _key(result: Result) -> dg.AssetKey | dg.AssetCheckKey | None:
    if isinstance(result, dg.AssetCheckResult) and result.asset_key and result.check_name:
        return dg.AssetCheckKey(result.asset_key, result.check_name)
    return result.asset_key

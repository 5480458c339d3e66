"""One step for each publisher: fetch and load what the run selects, then report what is stored."""

from collections.abc import Collection, Iterator
from datetime import date
from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource
from pydantic import Field

from catalog_layout.defs.checks import Verdict, partitioned_results
from catalog_layout.defs.history import unreported
from catalog_layout.defs.resources import LakeResource
from catalog_layout.lake import Lake
from hospital_lakehouse.defs import checks, downloads, models
from hospital_lakehouse.defs.keys import DOWNLOAD, LOAD_JOB, LOAD_OP, PUBLISHERS
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.ingest import load, refresh
from hospital_lakehouse.intake.archive import find_archived
from hospital_lakehouse.intake.inbox.loading import take
from hospital_lakehouse.intake.inbox.watch import wait_for_file
from hospital_lakehouse.intake.publishers import checked_publisher
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import outbox
from hospital_lakehouse.runs.attempts import last_attempt
from hospital_lakehouse.sources.links import LinkStatus, links_of
from hospital_lakehouse.status import publisher_state

REPORT_ONLY_TAG = "civiclake/notice"
"""A run with this tag reports what was done elsewhere, and fetches and loads nothing."""

_LOADED = {spec.key: spec for spec in models.asset_specs()}


class LoadConfig(dg.Config):
    """The options of `civiclake hospital ingest`."""

    source_file_id: str | None = Field(
        default=None,
        pattern="^[0-9a-f]{64}$",
        description="SHA-256 of a file that this publisher has supplied.",
    )
    as_of: str | None = Field(
        default=None, description="Judge freshness on this day, as YYYY-MM-DD."
    )
    max_rejected: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The share of rates, or of groups, that may be set aside.",
    )
    replace: bool = Field(
        default=False, description="Make it current, whatever its locations and date."
    )
    encoding: str | None = Field(default=None, description="By default it is detected.")

    @property
    def stated(self) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True)

    def load_options(self, hospitals: HospitalResource, publisher_id: str) -> LoadOptions:
        try:
            as_of = date.fromisoformat(self.as_of) if self.as_of else None
        except ValueError:
            raise HospitalError(f"as_of is {self.as_of!r}. Write it as YYYY-MM-DD.") from None
        return hospitals.load_options(
            checked_publisher(publisher_id),
            as_of=as_of,
            max_rejected=self.max_rejected,
            replaces=self.replace,
            encoding=self.encoding or None,
            notify_dagster=False,
        )

    def run_config(self) -> dict[str, object]:
        return {"ops": {LOAD_OP: {"config": self.stated}}}


@dg.multi_asset(
    name=LOAD_OP,
    specs=[
        spec.replace_attributes(partitions_def=PUBLISHERS, skippable=True)
        for spec in (downloads.download, *_LOADED.values())
    ],
    check_specs=checks.check_specs(),
    can_subset=True,
)
def hospital_models(
    context: dg.AssetExecutionContext,
    config: LoadConfig,
    lake: LakeResource,
    duckdb: DuckDBResource,
    hospitals: HospitalResource,
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult | dg.AssetCheckEvaluation]:
    """Bring a publisher up to date, and report its state even if that fails."""
    with lake.open() as opened:
        failures = []
        if context.selected_asset_keys:
            if REPORT_ONLY_TAG not in context.run.tags:
                failures = _update(context, opened, config, hospitals)
            yield from _report_assets(context, opened, hospitals)

        def judge(
            publisher_id: str, selected: Collection[dg.AssetCheckKey]
        ) -> dict[dg.AssetCheckKey, Verdict]:
            state = publisher_state(opened, publisher_id)
            return checks.verdicts(state, selected, opened, lake, duckdb)

        yield from partitioned_results(context.op_execution_context, PUBLISHERS, judge)
    if failures:
        raise dg.Failure("\n".join(failures), allow_retries=False)


load_job = dg.define_asset_job(
    LOAD_JOB,
    dg.AssetSelection.assets(*_LOADED),
    description="Load a publisher's waiting file, or else rebuild its runs and retry a refusal.",
)


def _update(
    context: dg.AssetExecutionContext, lake: Lake, config: LoadConfig, hospitals: HospitalResource
) -> list[str]:
    """Returns what went wrong. A URL that is down does not keep a waiting file from loading."""
    publisher_id, selected = context.partition_key, context.selected_asset_keys
    # The models are published together, so a run of some has the sensor report the others.
    before = None if selected >= _LOADED.keys() else publisher_state(lake, publisher_id)
    failures = []
    try:
        options = config.load_options(hospitals, publisher_id)
        if DOWNLOAD in selected:
            failures += _fetch(lake, hospitals, publisher_id, options)
        if selected & _LOADED.keys():
            _load(lake, hospitals.inbox, publisher_id, config, options)
    except REFUSALS as error:
        failures.append(str(error))
    if before and (failures or publisher_state(lake, publisher_id) != before):
        outbox.notify(lake, publisher_id)
    return failures


def _fetch(
    lake: Lake, hospitals: HospitalResource, publisher_id: str, options: LoadOptions
) -> list[str]:
    from hospital_lakehouse.sources.polling import poll

    links = [link for link in links_of(hospitals.publishers) if link.publisher_id == publisher_id]
    results = poll(lake, links, lambda _: options)
    return [result.problem for result in results if result.status is LinkStatus.DOWNLOAD_FAILED]


def _load(
    lake: Lake, inbox: Path, publisher_id: str, config: LoadConfig, options: LoadOptions
) -> None:
    if config.source_file_id:
        load(lake, find_archived(lake, publisher_id, config.source_file_id), options)
    elif file := wait_for_file(inbox, publisher_id):
        _load_from_inbox(lake, inbox, file, options)
    elif config.stated and (attempt := last_attempt(lake, publisher_id)):
        load(lake, attempt.archived, options)
    elif not refresh(lake, publisher_id, options):
        raise HospitalError(checks.no_file_yet(publisher_id))


def _load_from_inbox(lake: Lake, inbox: Path, file: Path, options: LoadOptions) -> None:
    with take(inbox, file) as taken:
        if taken is None:
            raise HospitalError(f"Another run has just taken {file}, and will load it.")
        try:
            load(lake, taken.archive(lake), options)
        except REFUSALS as error:
            taken.refuse(str(error))
            raise
        taken.release()


def _report_assets(
    context: dg.AssetExecutionContext, lake: Lake, hospitals: HospitalResource
) -> Iterator[dg.MaterializeResult | dg.AssetCheckEvaluation]:
    publisher_id, selected = context.partition_key, context.selected_asset_keys
    held, verdict = downloads.read_download(lake, publisher_id, hospitals.urls().get(publisher_id))
    if held and DOWNLOAD in selected:
        yield held
    elif held:
        # Without this, Dagster would warn for ever that the file's upstream is missing.
        for event in unreported(context.instance, held, publisher_id):
            context.log_event(event)
    yield verdict.evaluation(context.instance, downloads.DOWNLOAD_SUCCEEDED, publisher_id)
    for result in models.materializations(lake, publisher_state(lake, publisher_id)):
        if result.asset_key in selected:
            yield result

"""Downloads: an asset that asks one publisher's URL, and a schedule that asks all in batches.

A tick reads only the settings. A batch loads its new files itself, as the command line does.
"""

from collections.abc import Iterator
from dataclasses import asdict
from math import ceil

import dagster as dg
from pydantic import Field

from catalog_layout.defs.metadata import records_table
from catalog_layout.defs.runs import runs_under_way
from hospital_lakehouse.defs.keys import DOWNLOAD, GROUP, PUBLISHERS, add_publishers
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.defs.run_details import Check, Verdict
from hospital_lakehouse.intake.sources.links import Status, Visit, batch_of, links_of

# A run costs seconds to start, and an unchanged URL a small part of one.
LINKS_PER_BATCH = 250
BATCH_TAG = "civiclake/fetch_batch"

# Never materialized, because Dagster hides a batch's verdict on a materialized partition.
URL = dg.AssetKey([GROUP, "publisher_url"])
DOWNLOAD_SUCCEEDED = Check(
    URL,
    "download_succeeded",
    "The publisher's URL gave a file, or said that it has not changed. While this fails, the "
    "publisher's last good run stays current.",
)


class BatchConfig(dg.Config):
    """By default, every publisher that has a URL."""

    batch: int = Field(0, ge=0)
    batches: int = Field(1, ge=1)


url = dg.AssetSpec(URL, skippable=True, description="Where each publisher's file is published.")
download = dg.AssetSpec(
    DOWNLOAD,
    deps=[URL],
    skippable=True,
    description="The file at a publisher's URL. It is archived and loaded if it is new.",
)


@dg.multi_asset(
    specs=[url, download],
    group_name=GROUP,
    partitions_def=PUBLISHERS,
    check_specs=[DOWNLOAD_SUCCEEDED.spec],
    can_subset=True,
)
def ask_publisher(
    context: dg.AssetExecutionContext, hospitals: dg.ResourceParam[HospitalResource]
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    from hospital_lakehouse.intake.sources.polling import poll

    links = [x for x in links_of(hospitals.publishers) if x.publisher_id == context.partition_key]
    with hospitals.open_lake() as lake:
        verdicts = map(_verdict, list(poll(lake, links, hospitals.load_options)))
    verdict = next(verdicts, Verdict(True, "No URL is recorded, so none was asked."))
    if context.selected_asset_check_keys:
        yield DOWNLOAD_SUCCEEDED.result(verdict)
    if not verdict.passed:
        raise dg.Failure(verdict.description, verdict.metadata)
    if DOWNLOAD in context.selected_asset_keys:
        yield dg.MaterializeResult(asset_key=DOWNLOAD, metadata=verdict.metadata)


@dg.op
def fetch_batch(
    context: dg.OpExecutionContext,
    config: BatchConfig,
    hospitals: dg.ResourceParam[HospitalResource],
) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation | dg.Output[None]]:
    from hospital_lakehouse.intake.sources.polling import poll

    links = [
        link
        for link in links_of(hospitals.publishers)
        if batch_of(link, config.batches) == config.batch
    ]
    add_publishers(context.instance, [link.publisher_id for link in links])
    notable = []
    with hospitals.open_lake() as lake:
        for visit in poll(lake, links, hospitals.load_options):
            if visit.status is Status.LOADED:
                yield dg.AssetMaterialization(
                    DOWNLOAD, partition=visit.publisher_id, metadata=_metadata(visit)
                )
            if visit.status is not Status.UNCHANGED:
                notable.append(asdict(visit))
            yield _evaluation(visit)
    outcomes = records_table(notable)
    yield dg.Output(None, metadata={"asked": len(links), "changed_or_failed": outcomes})


# Below the default, so that a file in the inbox does not wait for a night's batches.
@dg.job(tags={"dagster/priority": "-1"})
def fetch_hospital_files() -> None:
    """Ask publishers' URLs whether they have changed, and load the files that are new."""
    fetch_batch()


@dg.schedule(
    cron_schedule="10 2 * * *",
    job=fetch_hospital_files,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def fetch_hospital_files_daily(
    context: dg.ScheduleEvaluationContext, hospitals: dg.ResourceParam[HospitalResource]
) -> list[dg.RunRequest] | dg.SkipReason:
    """One run for each batch of hosts, unless yesterday's is still at work."""
    links = links_of(hospitals.publishers)
    batches = ceil(len(links) / LINKS_PER_BATCH)
    unfinished = runs_under_way(context.instance, fetch_hospital_files.name)
    busy = {run.tags.get(BATCH_TAG) for run in unfinished}
    requests = [
        dg.RunRequest(
            run_key=label,
            run_config=dg.RunConfig({"fetch_batch": BatchConfig(batch=batch, batches=batches)}),
            tags={BATCH_TAG: label},
        )
        for batch in sorted({batch_of(link, batches) for link in links})
        if (label := f"{batch + 1} of {batches}") not in busy
    ]
    reason = "Every batch is still at work." if links else "No publisher has a URL."
    return requests or dg.SkipReason(reason)


def _metadata(visit: Visit) -> dict[str, str]:
    return {key: str(value) for key, value in asdict(visit).items() if value}


def _verdict(visit: Visit) -> Verdict:
    """The server's words go into the metadata, where they are never taken for Markdown."""
    passed = visit.status is not Status.DOWNLOAD_FAILED
    description = "The URL answered." if passed else "The URL gave no price file."
    return Verdict(passed, description, _metadata(visit), dg.AssetCheckSeverity.ERROR)


def _evaluation(visit: Visit) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(
        URL, DOWNLOAD_SUCCEEDED.name, partition=visit.publisher_id, **vars(_verdict(visit))
    )

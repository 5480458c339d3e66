"""Publishers' URLs: what is stored of each, and a schedule that asks them all in batches.

A tick reads only the settings. A batch loads its new files itself, as the command line does.
"""

from collections.abc import Iterator
from math import ceil

import dagster as dg
from msgspec.structs import asdict
from pydantic import Field

from catalog_layout.defs.checks import ERROR, Verdict, partitioned_results
from catalog_layout.defs.history import runs_under_way, unreported
from catalog_layout.defs.metadata import Metadata, listing
from catalog_layout.defs.resources import LakeResource
from catalog_layout.lake import Lake
from hospital_lakehouse.defs.keys import DOWNLOAD, PUBLISHERS, SOURCES, URL, add_publishers
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.intake.record import read_record
from hospital_lakehouse.sources.links import LinkStatus, batch_of, links_of
from source_files.download.credentials import without_credentials

BATCH_TAG = "civiclake/fetch_batch"
DOWNLOAD_SUCCEEDED = dg.AssetCheckKey(URL, "download_succeeded")

publisher_url = dg.AssetSpec(
    URL,
    description="Where each publisher's file is published: `url`, under `[hospitals.<id>]`.",
    group_name=SOURCES,
    kinds={"bronze"},
    partitions_def=PUBLISHERS,
)
download = dg.AssetSpec(
    DOWNLOAD,
    deps=[URL],
    description="The file at a publisher's URL, if it has one. A new file is archived and loaded.",
    group_name=SOURCES,
    kinds={"bronze"},
)


def read_download(
    lake: Lake, publisher_id: str, url: str | None
) -> tuple[dg.MaterializeResult | None, Verdict]:
    """The materialization of `download`, if any, and its check's result, from stored state."""
    if url is None:
        says = "No URL is recorded: this publisher's files come by the inbox or the command line."
        return _downloaded("none", {"url": says}), Verdict(True, says, severity=ERROR)
    state = read_record(lake, publisher_id).url_state(url)
    metadata: Metadata = {"url": without_credentials(state.url)}
    if state.failure:
        says = f"The URL of {publisher_id} gave no price file. {state.failure}"
        return None, Verdict(False, says, metadata, ERROR)
    if not (copy := state.copy):
        says = f"The URL of {publisher_id} has not been asked yet. Materialize hospital/download."
        return None, Verdict(False, says, metadata)
    metadata["source_file_id"] = copy.source_file_id
    verdict = Verdict(True, "The URL gave its file.", metadata, ERROR)
    if state.index_failure:
        verdict = Verdict(False, state.index_failure, metadata)
    return _downloaded(copy.source_file_id, metadata), verdict


def _downloaded(version: str, metadata: Metadata) -> dg.MaterializeResult:
    version = version[:32]  # A tag's value is short.
    return dg.MaterializeResult(
        asset_key=DOWNLOAD, metadata=metadata, data_version=dg.DataVersion(version)
    )


@dg.multi_asset_check(
    specs=[
        dg.AssetCheckSpec(
            DOWNLOAD_SUCCEEDED.name,
            asset=URL,
            additional_deps=[DOWNLOAD],
            partitions_def=PUBLISHERS,
            description="When it was last asked, the URL gave a price file or said that it has "
            "not changed. While this fails, the publisher's last good run stays current.",
        )
    ],
    can_subset=True,
)
def download_succeeded(
    context: dg.AssetCheckExecutionContext, lake: LakeResource, hospitals: HospitalResource
) -> Iterator[dg.AssetCheckResult]:
    urls = hospitals.urls()
    with lake.open() as opened:

        def judge(publisher_id: str, _: object) -> dict[dg.AssetCheckKey, Verdict]:
            _, verdict = read_download(opened, publisher_id, urls.get(publisher_id))
            return {DOWNLOAD_SUCCEEDED: verdict}

        yield from partitioned_results(context.op_execution_context, PUBLISHERS, judge)


class BatchConfig(dg.Config):
    """By default, every publisher that has a URL."""

    batch: int = Field(0, ge=0)
    batches: int = Field(1, ge=1)


@dg.op
def fetch_batch(
    context: dg.OpExecutionContext,
    config: BatchConfig,
    lake: LakeResource,
    hospitals: HospitalResource,
) -> None:
    from hospital_lakehouse.sources.polling import poll

    instance = context.instance
    links = {
        link.publisher_id: link
        for link in links_of(hospitals.publishers)
        if batch_of(link, config.batches) == config.batch
    }
    add_publishers(instance, list(links))
    notable = []
    with lake.open() as opened:
        for result in poll(opened, links.values(), hospitals.load_options):
            name = result.publisher_id
            fetched, verdict = read_download(opened, name, links[name].url)
            for event in unreported(instance, fetched, name) if fetched else ():
                context.log_event(event)
            verdict.report(context, DOWNLOAD_SUCCEEDED, name)
            if result.status is not LinkStatus.UNCHANGED:
                notable.append(result)
    notable.sort(key=lambda result: (result.status is LinkStatus.LOADED, result.publisher_id))
    failed = [result for result in notable if result.status is not LinkStatus.LOADED]
    metadata: Metadata = {"asked": len(links), "failed": len(failed)}
    metadata |= listing("changed_or_failed", list(map(asdict, notable)), "civiclake hospital list")
    # Among hundreds of URLs a few are always dead. Each fails its own check, and not the run.
    if failed and len(failed) == len(links):
        says = f"No URL gave a file that loads. {failed[0].publisher_id}: {failed[0].problem}"
        raise dg.Failure(says, metadata, allow_retries=False)
    context.add_output_metadata(metadata)


# Below the default priority, so that a file in the inbox does not wait for a night's batches.
@dg.job(tags={"dagster/priority": "-1"})
def fetch_hospital_files() -> None:
    """Ask publishers' URLs whether they have changed, and load the files that are new."""
    fetch_batch()


@dg.schedule(
    cron_schedule="10 2 * * *",
    job=fetch_hospital_files,
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Asks every publisher's URL, in batches. A batch still at work is left alone.",
)
def fetch_hospital_files_daily(
    context: dg.ScheduleEvaluationContext, hospitals: HospitalResource
) -> list[dg.RunRequest] | dg.SkipReason:
    links = links_of(hospitals.publishers)
    batches = ceil(len(links) / hospitals.urls_per_batch)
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

"""Publishers' URLs: their assets, and a schedule that asks them all in batches.

A tick reads only the settings. A batch loads its new files itself, as the command line does,
and the replay then shows each publisher's result.
"""

from collections.abc import Iterator
from functools import partial
from math import ceil

import dagster as dg
from dagster_duckdb import DuckDBResource
from msgspec.structs import asdict
from pydantic import Field

from catalog_layout.defs.checks import partitioned_results
from catalog_layout.defs.history import runs_under_way
from catalog_layout.defs.metadata import Metadata, listing
from catalog_layout.defs.resources import LakeResource
from hospital_lakehouse.defs.checks import check_specs, verdicts
from hospital_lakehouse.defs.keys import DOWNLOAD, PUBLISHERS, SOURCES, URL, add_publishers
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.defs.shown import publisher_state
from hospital_lakehouse.sources.links import LinkStatus, batch_of, links_of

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


@dg.multi_asset_check(
    specs=[spec for spec in check_specs() if spec.key == DOWNLOAD_SUCCEEDED], can_subset=True
)
def download_succeeded(
    context: dg.AssetCheckExecutionContext,
    lake: LakeResource,
    duckdb: DuckDBResource,
    hospitals: HospitalResource,
) -> Iterator[dg.AssetCheckResult]:
    with lake.open() as opened:
        yield from partitioned_results(
            context.op_execution_context,
            PUBLISHERS,
            lambda name, selected: verdicts(
                publisher_state(opened, hospitals, name), partial(lake.reader, duckdb), selected
            ),
        )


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

    every_link = links_of(hospitals.publishers)
    links = [link for link in every_link if batch_of(link, config.batches) == config.batch]
    add_publishers(context.instance, [link.publisher_id for link in links])
    with lake.open() as opened:
        results = poll(opened, links, hospitals.load_options)
        notable = [result for result in results if result.status is not LinkStatus.UNCHANGED]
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

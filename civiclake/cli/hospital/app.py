"""`civiclake hospital`: load price files, and look at what was loaded."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from catalog_layout.lake import Lake
from civiclake.cli.hospital import benchmark, study
from civiclake.cli.hospital.answers import changes, compare, market, payers
from civiclake.cli.hospital.sources import (
    Encoding,
    MaxRejected,
    Publishers,
    add,
    discover,
    fetch,
    list_publishers,
)
from civiclake.cli.hospital.upkeep import cleanup, rebuild, remove, runs_of
from civiclake.cli.output import (
    JsonOption,
    OutputOption,
    print_fields,
    print_json,
    print_note,
    print_records,
    print_rows,
    print_text,
    progress,
)
from civiclake.home import Home
from hospital_lakehouse import ingest as pipeline
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.intake.archive import has_files, require_distinct_ids
from hospital_lakehouse.intake.sources.links import Link
from hospital_lakehouse.intake.sources.publishers import Publisher
from hospital_lakehouse.models.findings import Finding
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs.catalog import Run, current
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.publication import publisher_lock
from hospital_lakehouse.runs.verification import read_manifest, verify

SAID_AT_LOAD = ("no_payer_rates", "date_in_doubt")

app = typer.Typer(help="Load hospital price files, and ask what they say.")


@app.command()
def ingest(
    source: Annotated[
        str, typer.Argument(help="The path or URL of a JSON or CSV price file: plain, gzip or zip.")
    ],
    publisher: Annotated[str, typer.Option(help="Your id for this hospital's series of files.")],
    as_of: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"], help="Judge freshness on this day, not the day of admission."
        ),
    ] = None,
    max_rejected: MaxRejected = None,
    replaces: Annotated[
        bool, typer.Option("--replace", help="Make it current, whatever its locations and date.")
    ] = False,
    encoding: Encoding = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Archive the file again, and rebuild a damaged run.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Build the 13 models from a price file, or verify and reuse the run that has them."""
    home = Home.from_environment()
    options = home.settings.load_options(publisher)
    options = replace(
        options,
        as_of=as_of.date() if as_of else None,
        max_rejected=options.max_rejected if max_rejected is None else max_rejected,
        replaces=replaces,
        encoding=encoding or options.encoding,
        repair=repair,
    )
    with home.lake() as lake:
        if not has_files(lake, publisher):
            require_distinct_ids([publisher], home.settings.hospitals)
        if "://" in source:
            load = _download(home, lake, source, publisher, repair)
        else:
            load = partial(pipeline.ingest, lake, Path(source), publisher)
        with progress(f"Loading {publisher}") as report:
            options = replace(options, on_progress=lambda share: report(round(share * 100), 100))
            outcome = load(options)
    if as_json:
        print_json(outcome_record(lake, outcome))
    else:
        _print_outcome(lake, outcome)


@app.command("verify")
def verify_runs(publishers: Publishers = None, as_json: JsonOption = False) -> None:
    """Check every run's manifest, archived source and Parquet files against their digests."""
    records: list[dict[str, str]] = []
    with Home.from_environment().lake() as lake, progress("Verifying") as report:
        chosen = sorted({run.publisher_id for run in runs_of(lake, publishers)})
        for done, publisher_id in enumerate(chosen):
            report(done, len(chosen))
            # Without the lock, a run that is being repaired or removed would look damaged.
            with publisher_lock(lake, publisher_id):
                records += (_verified(lake, run) for run in runs_of(lake, [publisher_id]))
    print_records(records, ["publisher_id", "period", "run_id", "status"], as_json, "No runs yet.")
    if problems := [record["problem"] for record in records if record["problem"]]:
        raise DamagedRunError("\n".join(problems))


@app.command()
def findings(
    publishers: Publishers = None, output: OutputOption = None, as_json: JsonOption = False
) -> None:
    """Show what is odd in each publisher's current file. Findings are no compliance verdict."""
    with Home.from_environment().lake() as lake:
        runs = current(runs_of(lake, publishers))
        manifests = {name: read_manifest(lake, run).manifest for name, run in runs.items()}
    if as_json or output:
        records = [
            {"publisher_id": name, **msgspec.structs.asdict(finding)}
            for name, manifest in manifests.items()
            for finding in manifest.inspection
        ]
        print_records(records, ["publisher_id", "code"], as_json, "", output)
        return
    for name, manifest in manifests.items():
        print_text(f"{name}: {manifest.admission.name}, {_counted(manifest.inspection)}")
        for finding in manifest.inspection:
            print_text(f"  {finding.severity:<7}  {finding.code} ({finding.occurrences:,})")
            print_text(f"           {finding.message} [{finding.citations[0]}]")
            print_text(f"           at {'; '.join(finding.locations[:3])}")
    if not manifests:
        print_text("No runs yet.")


_ANSWERS = (compare, *study.COMMANDS, changes, market, payers)
for command in (*_ANSWERS, add, discover, fetch, rebuild, cleanup, remove):
    app.command()(command)
app.command("list")(list_publishers)
app.add_typer(benchmark.app, name="benchmark", no_args_is_help=True)


def _download(
    home: Home, lake: Lake, url: str, publisher_id: str, repair: bool
) -> Callable[[LoadOptions], pipeline.LoadResult]:
    """Archive the URL's file, and return the step that loads it."""
    from hospital_lakehouse.intake.sources import fetching
    from source_files.download.downloader import Downloader

    url, recorded = url.strip(), home.settings.hospitals.get(publisher_id, Publisher())
    link = Link(publisher_id, url, recorded.site if recorded.url == url else None)
    with (
        Downloader(fetching.ON_REQUEST) as downloader,
        progress("Downloading", in_bytes=True) as report,
    ):
        admission = fetching.fetch(lake, downloader, link, repair=repair, progress=report)
    return partial(fetching.load_fetched, lake, link, admission)


def _verified(lake: Lake, run: Run) -> dict[str, str]:
    record = {"publisher_id": run.publisher_id, "period": run.period, "run_id": run.run_id}
    try:
        verify(lake, run)
    except DamagedRunError as error:
        return record | {"status": "damaged", "problem": str(error)}
    return record | {"status": "verified", "problem": ""}


def outcome_record(lake: Lake, outcome: pipeline.LoadResult) -> dict[str, object]:
    manifest, run = outcome.manifest, outcome.manifest.run
    return {
        "publisher_id": run.publisher_id,
        "run_id": run.run_id,
        "reused": outcome.reused,
        "current": outcome.is_current,
        "manifest": lake.storage.uri(run.manifest_key),
        "source_file_id": run.source_file_id,
        "hospital_name": manifest.envelope.hospital_name,
        "layout": manifest.envelope.layout,
        "file_version": run.file_version,
        "period": run.period,
        "as_of": run.as_of,
        "rows": manifest.rows,
        "rejected": manifest.rejections,
        "findings": {finding.code: finding.occurrences for finding in manifest.inspection},
    }


def _print_outcome(lake: Lake, outcome: pipeline.LoadResult) -> None:
    manifest, run = outcome.manifest, outcome.manifest.run
    print_fields(
        {
            "Hospital": manifest.envelope.hospital_name,
            "File": f"{manifest.envelope.layout}, template {run.file_version}, period {run.period}",
            "Run": f"{run.run_id} ({'verified and reused' if outcome.reused else 'built'})",
            "Manifest": lake.storage.uri(run.manifest_key),
            "Findings": f"{_counted(manifest.inspection)}; "
            f"see `civiclake hospital findings {run.publisher_id}`",
        }
    )
    print_text()
    print_rows(["model", "rows"], manifest.rows.items())
    for warning in _warnings(manifest):
        print_note(f"warning: {warning}")
    if not outcome.is_current:
        print_note(
            f"note: {run.publisher_id} has a newer file, so this one is in hospital_history only."
        )


def _warnings(manifest: Manifest) -> Iterator[str]:
    rejections = manifest.rejections
    if rejections.examples:
        first = rejections.examples[0]
        yield (
            f"{rejections.rates:,} rates, {rejections.groups:,} charge groups or modifier "
            f"definitions and {rejections.cells:,} single cells were set aside in "
            f"hospital.rejected_row. The first, {first.place}: {first.reason}."
        )
    yield from (found.message for found in manifest.inspection if found.code in SAID_AT_LOAD)


def _counted(found: list[Finding]) -> str:
    errors = sum(finding.severity == "error" for finding in found)
    return f"{len(found)} findings, of which {errors} break a CMS rule"

"""`civiclake hospital ingest`: load a file, a URL or a folder of files."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from catalog_layout.errors import counted
from catalog_layout.lake import Lake
from civiclake.cli.hospital.sources import Encoding, MaxRejected
from civiclake.cli.output import (
    JsonOption,
    print_fields,
    print_json,
    print_note,
    print_records,
    print_rows,
    print_text,
    progress,
)
from civiclake.errors import CiviclakeError
from civiclake.home import Home
from hospital_lakehouse import ingest as pipeline
from hospital_lakehouse.ingest import LoadResult
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.intake.record import digests_starting, read_record, require_distinct_ids
from hospital_lakehouse.options import EngineSettings, LoadOptions
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.sources.folder import FolderFile, load_folder, price_files_in

# The findings that `ingest` prints as warnings.
URGENT_FINDINGS = ("no_payer_rates", "date_in_doubt", "last_row_may_be_cut")


def ingest(
    source: Annotated[
        str,
        typer.Argument(
            help="The path or URL of a JSON or CSV price file (plain, gzip or zip), a folder, or "
            "the digest of a held file."
        ),
    ],
    publisher: Annotated[
        str | None,
        typer.Option(
            help="Your id for this hospital. In a folder, it is by default each file's name, or "
            "that of its subfolder."
        ),
    ] = None,
    as_of: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"], help="Judge freshness on this day, not on the day it arrived."
        ),
    ] = None,
    max_rejected: MaxRejected = None,
    replaces: Annotated[
        bool,
        typer.Option(
            "--replace", help="Make it current, whatever its hospital, date and number of rates."
        ),
    ] = False,
    encoding: Encoding = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Archive the file again, and rebuild a damaged run.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Build the 13 models from a price file, or verify and reuse the run that has them."""
    home = Home.from_environment()

    def options_of(publisher_id: str) -> LoadOptions:
        if not read_record(lake, publisher_id).files:
            require_distinct_ids([publisher_id], home.settings.hospitals)
        return home.settings.load_options(
            publisher_id,
            as_of=as_of and as_of.date(),
            max_rejected=max_rejected,
            replaces=replaces,
            encoding=encoding or None,
            repair=repair,
        )

    with home.lake() as lake:
        if source and Path(source).is_dir():
            _load_folder(home, lake, price_files_in(Path(source), publisher), options_of, as_json)
        elif publisher is None:
            raise CiviclakeError("give your id for this hospital: --publisher ID")
        elif as_json:
            print_json(_record(lake, _load(home, lake, source, publisher, options_of(publisher))))
        else:
            _print_result(lake, _load(home, lake, source, publisher, options_of(publisher)))


def _load(
    home: Home, lake: Lake, source: str, publisher_id: str, options: LoadOptions
) -> LoadResult:
    supplied = read_record(lake, publisher_id).files
    if "://" in source:
        load = _download(home, lake, source, publisher_id, options.repair)
    elif not Path(source).exists() and (digests := digests_starting(source, supplied)):
        load = partial(pipeline.load, lake, supplied[digests[0]].archived)
    else:
        load = partial(pipeline.ingest, lake, Path(source), publisher_id)
    with progress(f"Loading {publisher_id}") as report:
        return load(replace(options, on_progress=lambda share: report(round(share * 100), 100)))


def _load_folder(
    home: Home,
    lake: Lake,
    files: list[FolderFile],
    options_of: Callable[[str], LoadOptions],
    as_json: bool,
) -> None:
    engine = EngineSettings(home.settings.memory_limit, home.settings.threads)
    all_work = sum(file.work for file in files) or 1
    with progress("Loading") as report:

        def show_progress() -> None:
            done = sum(bool(file.result or file.refusal) for file in files)
            share = sum(file.work * file.share_done for file in files) / all_work
            report(int(share * 100), 100, f"{done:,} of {counted(len(files), 'file')} done")

        load_folder(lake, files, options_of, engine, show_progress)
    records = []
    for file in files:
        if result := file.result:
            for warning in _warnings(result):
                print_note(f"warning: {file.path}: {warning}")
            status = "reused" if result.reused else "built"
            summary = {"file": str(file.path), "rates": result.manifest.run.rates, "status": status}
            records.append(summary | _record(lake, result))
        if file.note:
            print_note(f"note: {file.path}: {file.note}")
    shown = ["publisher_id", "hospital_name", "period", "rates", "status"]
    print_records(records, shown, as_json, "No file was loaded.")
    for file in (refused := [file for file in files if file.refusal]):
        print_note(f"error: {_with_path(file.path, file.refusal)}")
    if refused:
        raise typer.Exit(1)


def _with_path(path: Path, refusal: str) -> str:
    """Most refusals open with the file's name or path, which is then not said twice."""
    if refusal.startswith(str(path)):
        return refusal
    if refusal.startswith(path.name):
        return str(path) + refusal.removeprefix(path.name)
    return f"{path}: {refusal}"


def _download(
    home: Home, lake: Lake, url: str, publisher_id: str, repair: bool
) -> Callable[[LoadOptions], LoadResult]:
    """Archive the URL's file, and return the step that loads it."""
    from hospital_lakehouse.sources import fetching
    from hospital_lakehouse.sources.links import Link
    from source_files.download.downloader import Downloader

    url, recorded = url.strip(), home.settings.hospitals.get(publisher_id, Publisher())
    link = Link(publisher_id, url, recorded.site if recorded.url == url else None)
    with (
        Downloader(fetching.ON_REQUEST) as downloader,
        progress("Downloading", in_bytes=True) as report,
    ):
        archived = fetching.fetch(lake, downloader, link, repair=repair, progress=report)
    return partial(fetching.load_fetched, lake, link, archived)


def _record(lake: Lake, result: LoadResult) -> dict[str, object]:
    manifest, run = result.manifest, result.manifest.run
    return {
        "publisher_id": run.publisher_id,
        "run_id": run.run_id,
        "reused": result.reused,
        "current": result.is_current,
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


def _print_result(lake: Lake, result: LoadResult) -> None:
    manifest, run = result.manifest, result.manifest.run
    print_fields(
        {
            "Hospital": manifest.envelope.hospital_name,
            "File": f"{manifest.envelope.layout}, template {run.file_version}, period {run.period}",
            "Run": f"{run.run_id} ({'verified and reused' if result.reused else 'built'})",
            "Manifest": lake.storage.uri(run.manifest_key),
            "Findings": _findings_in_brief(manifest),
        }
    )
    print_text()
    print_rows(["model", "rows"], manifest.rows.items())
    for warning in _warnings(result):
        print_note(f"warning: {warning}")
    if not result.is_current:
        print_note(
            f"note: {run.publisher_id} has a newer file, so this one is in hospital_history only."
        )


def _findings_in_brief(manifest: Manifest) -> str:
    if not manifest.inspection:
        return "none"
    errors = sum(finding.severity == "error" for finding in manifest.inspection)
    return (
        f"{counted(len(manifest.inspection), 'finding')}, {errors or 'none'} against a CMS rule; "
        f"see `civiclake hospital findings {manifest.run.publisher_id}`"
    )


def _warnings(result: LoadResult) -> Iterator[str]:
    rejections = result.manifest.rejections
    if rejections.examples:
        first = rejections.examples[0]
        yield (
            f"set aside in hospital.rejected_row: {rejections.amount}. "
            f"The first, {first.place}: {first.reason}."
        )
    findings = result.manifest.inspection
    yield from (finding.message for finding in findings if finding.code in URGENT_FINDINGS)

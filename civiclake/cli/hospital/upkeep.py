"""`civiclake hospital verify`, `rebuild`, `cleanup` and `remove`: looking after stored runs."""

import shlex
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

import typer
from msgspec.structs import asdict

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from civiclake.cli.hospital.sources import Encoding, MaxRejected, Publishers, fail_on
from civiclake.cli.output import (
    JsonOption,
    not_nan,
    print_note,
    print_records,
    print_text,
    progress,
)
from civiclake.home import Home
from hospital_lakehouse import ingest
from hospital_lakehouse.errors import REFUSALS, DamagedRunError, HospitalError
from hospital_lakehouse.intake.record import archive_key, publisher_lock, read_record
from hospital_lakehouse.runs import removal, retention, verification
from hospital_lakehouse.runs.catalog import Run, registered_runs

_RUN_COLUMNS = ("publisher_id", "period", "run_id", "status")


def verify(publishers: Publishers = None, as_json: JsonOption = False) -> None:
    """Check every run's manifest, archived source and Parquet files against their digests."""
    records: list[dict[str, str]] = []
    with Home.from_environment().lake() as lake:
        for publisher_id in _in_turn(lake, publishers, "Verifying"):
            # Without the lock, a run that is being repaired or removed would look damaged.
            with publisher_lock(lake, publisher_id, writing=False):
                records += (_verified(lake, run) for run in runs_of(lake, [publisher_id]))
    print_records(records, _RUN_COLUMNS, as_json, "No runs yet.")
    if problems := [record["problem"] for record in records if record["problem"]]:
        raise DamagedRunError("\n".join(problems))


def rebuild(
    publishers: Publishers = None,
    max_rejected: MaxRejected = None,
    encoding: Encoding = None,
    as_json: JsonOption = False,
) -> None:
    """Verify every loaded file's run, and build it again from the archive if need be."""
    home = Home.from_environment()
    records, problems = [], {}
    with home.lake() as lake:
        for publisher_id in _in_turn(lake, publishers, "Rebuilding"):
            options = home.settings.load_options(
                publisher_id, max_rejected=max_rejected, encoding=encoding or None
            )
            try:
                for result in ingest.rebuild(lake, publisher_id, options):
                    status = "verified" if result.reused else "rebuilt"
                    records.append(_record(result.manifest.run, status))
            except (*REFUSALS, CatalogError, OSError) as error:
                problems[publisher_id] = str(error)
    if_none = "Not all could be rebuilt." if problems else "No runs yet."
    print_records(records, _RUN_COLUMNS, as_json, if_none)
    fail_on(problems)


def cleanup(
    soak_days: Annotated[
        float,
        typer.Option(
            min=0,
            max=retention.MAX_SOAK_DAYS,
            callback=not_nan,
            help="Days to keep a replaced run, in case a query is still reading it.",
        ),
    ] = retention.SOAK.days,
    apply: Annotated[bool, typer.Option("--apply", help="Really remove the runs.")] = False,
    audit: Annotated[bool, typer.Option("--audit", help="Only list past removals.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove runs that a rebuild has replaced. Archives stay. A dry run, unless --apply."""
    home = Home.from_environment()
    with home.lake() as lake:
        if audit:
            removals = retention.audit_records(lake)
        else:
            removals = retention.clean_up(lake, timedelta(days=soak_days), apply=apply)
            if apply:  # Even with nothing left to remove: an earlier try may have ended here.
                from civiclake.catalog_contents import refresh_warehouse  # It loads DuckDB.

                refresh_warehouse(home, lake)
    shown = ["publisher_id", "run_id", "status", "decided_at" if audit else "kept_until"]
    if_none = "No run has been removed." if audit else "No run has been replaced."
    print_records(list(map(asdict, removals)), shown, as_json, if_none)
    if not as_json and any(each.status == "due" for each in removals):
        print_text("This was a dry run. Add --apply to remove the runs that are due.")
    fail_on({each.publisher_id: each.problem for each in removals if each.problem})


def remove(
    publisher: Annotated[str, typer.Argument(help="The publisher's id.")],
    file: Annotated[
        str | None,
        typer.Option(help="Only this file: its name, a path to it, or its digest or run id."),
    ] = None,
    delete_source: Annotated[
        bool, typer.Option("--delete-source", help="Delete the archived source files too.")
    ] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Really remove it.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove a publisher or one of its files, and what was derived. A dry run, unless --apply."""
    from civiclake.catalog_contents import is_unfinished, removing
    from hospital_lakehouse.market.store.marts import forget_removed

    home = Home.from_environment()
    has_entry = file is None and publisher in home.settings.hospitals
    words = ["hospital", "remove", publisher, *(["--file", file] if file else [])]
    command = shlex.join([*words, *(["--delete-source"] if delete_source else [])])
    with home.lake() as lake:
        removals = removal.remove(lake, publisher, file, apply=False)
        sources = removal.archived_sources(lake, publisher, file)
        has_record = bool(read_record(lake, publisher).urls)  # Its URL may never have given a file.
        has_work = removals or has_entry or has_record or (delete_source and sources)
        if not has_work and not is_unfinished(lake, command):
            raise HospitalError(f"There is no publisher {publisher}.")
        derived = _derived(home, lake)
        if apply:
            with removing(home, lake, command):
                if has_entry:  # first, or a fetch might load it again
                    home.save_entries("hospitals", {publisher: None})
                removals = removal.remove(lake, publisher, file, apply=True)
                if delete_source:
                    removal.delete_sources(lake, sources)
                home.report.unlink(missing_ok=True)
                forget_removed(lake, home.market_settings())
    shown = ["publisher_id", "file", "source_file_id", "run_id", "status"]
    print_records(list(map(asdict, removals)), shown, as_json, f"{publisher} has no files.")
    was = "was" if apply else "would be"
    if has_entry:
        print_note(f"note: its entry in civiclake.toml {was} removed too.")
    if derived:
        print_note(f"note: its data {was} taken out of what is derived from it: {derived}.")
    for source in sources:
        fate = f"{was} deleted" if delete_source else "stays. To delete it, add --delete-source"
        if source.shared_with:
            fate = f"stays, because {', '.join(source.shared_with)} supplied the same file"
        path = lake.storage.uri(archive_key(source.source_file_id))
        print_note(f"note: the archived source {path} {fate}.")
    if not as_json and not apply:
        print_text("This was a dry run. Add --apply to remove these.")


def _derived(home: Home, lake: Lake) -> str:
    """The places, besides the runs, that hold hospitals' data."""
    from catalog_layout.commits.keeping import has_mirror
    from hospital_lakehouse.models.declarations import TRIBUTARY, models

    places = [
        table.name
        for table in lake.catalog.tables()
        if table.tributary == TRIBUTARY and table.folder not in models()
        if table.folder.startswith(("mart_", "market_"))
    ]
    places += [path.name for path in (home.warehouse, home.report) if path.exists()]
    return ", ".join([*places, *(["the Iceberg mirror"] if has_mirror(lake.storage) else [])])


def runs_of(lake: Lake, publishers: list[str] | None) -> list[Run]:
    """The runs of the named publishers, each of which must have one, or else of all."""
    runs = registered_runs(lake.catalog, publishers or None)
    if unknown := sorted(set(publishers or ()) - {run.publisher_id for run in runs}):
        raise HospitalError(f"No file has been loaded for {', '.join(unknown)}.")
    return runs


def _in_turn(lake: Lake, publishers: list[str] | None, doing: str) -> Iterator[str]:
    """The ids of those publishers, under a progress bar."""
    chosen = sorted({run.publisher_id for run in runs_of(lake, publishers)})
    with progress(doing) as report:
        for done, publisher_id in enumerate(chosen):
            report(done, len(chosen))
            yield publisher_id


def _verified(lake: Lake, run: Run) -> dict[str, str]:
    try:
        verification.verify(lake, run)
    except DamagedRunError as error:
        return _record(run, "damaged") | {"problem": str(error)}
    return _record(run, "verified") | {"problem": ""}


def _record(run: Run, status: str) -> dict[str, str]:
    return dict(zip(_RUN_COLUMNS, (run.publisher_id, run.period, run.run_id, status), strict=True))

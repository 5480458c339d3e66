"""`civiclake hospital rebuild`, `cleanup` and `remove`: after an upgrade, damage or a mistake."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated

import typer
from msgspec.structs import asdict

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from civiclake.cli.hospital.sources import MaxRejected, Publishers, fail_on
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
from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.runs import removal, retention
from hospital_lakehouse.runs.catalog import Run, registered_runs


def rebuild(
    publishers: Publishers = None, max_rejected: MaxRejected = None, as_json: JsonOption = False
) -> None:
    """Verify every loaded file's run, and build it again from the archive if need be."""
    home = Home.from_environment()
    records: list[dict[str, object]] = []
    problems = {}
    with home.lake() as lake, progress("Rebuilding") as report:
        chosen = sorted({run.publisher_id for run in runs_of(lake, publishers)})
        for done, publisher_id in enumerate(chosen):
            report(done, len(chosen))
            options = home.settings.load_options(publisher_id)
            if max_rejected is not None:
                options = replace(options, max_rejected=max_rejected)
            try:
                records += map(_rebuilt, ingest.rebuild(lake, publisher_id, options))
            except (*REFUSALS, CatalogError, OSError) as error:
                problems[publisher_id] = str(error)
    if_none = "Not all could be rebuilt." if problems else "No runs yet."
    print_records(records, ["publisher_id", "period", "run_id", "status"], as_json, if_none)
    fail_on(problems)


def cleanup(
    soak_days: Annotated[
        float,
        typer.Option(
            min=0,
            max=retention.MAX_SOAK_DAYS,
            callback=not_nan,
            help="How long a replaced run stays, for running queries.",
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
            if any(each.status == "removed" for each in removals):
                _refresh_warehouse(home, lake)
    shown = ["publisher_id", "run_id", "status", "decided_at" if audit else "replaced_at"]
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
    apply: Annotated[bool, typer.Option("--apply", help="Really remove it.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove a publisher, or one of its files. Archives stay. A dry run, unless --apply."""
    from civiclake.catalog_contents import follow_removal
    from hospital_lakehouse.market.store.marts import forget_removed

    home = Home.from_environment()
    has_entry = file is None and publisher in home.settings.hospitals
    if has_entry and apply:  # first, or a fetch might load it again
        home.save_entries("hospitals", {publisher: None})
    with home.lake() as lake:
        removals = removal.remove(lake, publisher, file, apply=apply)
        if not removals and not has_entry:
            raise HospitalError(f"There is no publisher {publisher}.")
        if apply:
            forget_removed(lake, home.plan_rules())
            follow_removal(home, lake, erasing="hospital")
            _refresh_warehouse(home, lake)
    shown = ["publisher_id", "file", "source_file_id", "run_id", "status"]
    print_records(list(map(asdict, removals)), shown, as_json, f"{publisher} has no files.")
    if has_entry:
        print_note(f"note: its entry in civiclake.toml {'went' if apply else 'would go'} too.")
    if not as_json and not apply:
        print_text("This was a dry run. Add --apply to remove these.")


def runs_of(lake: Lake, publishers: list[str] | None) -> list[Run]:
    """The runs of the named publishers, each of which must have one, or else of all."""
    runs = registered_runs(lake.catalog, publishers or None)
    if unknown := sorted(set(publishers or ()) - {run.publisher_id for run in runs}):
        raise HospitalError(f"No file has been loaded for {', '.join(unknown)}.")
    return runs


def _rebuilt(outcome: ingest.LoadResult) -> dict[str, object]:
    run = outcome.manifest.run
    return {
        "publisher_id": run.publisher_id,
        "period": run.period,
        "run_id": run.run_id,
        "status": "verified" if outcome.reused else "rebuilt",
    }


def _refresh_warehouse(home: Home, lake: Lake) -> None:
    """Its views name files, and may be older than the rebuild. Dagster refreshes it hourly."""
    if home.warehouse.exists():
        from catalog_layout.query.warehouse import export_warehouse
        from civiclake.catalog_contents import view_schemas

        export_warehouse(lake, view_schemas(home), home.warehouse)

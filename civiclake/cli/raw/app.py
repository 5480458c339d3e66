"""`civiclake raw`: the Postgres raw layer and its marts."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from civiclake.cli.output import (
    Format,
    FormatOption,
    JsonOption,
    print_json,
    print_note,
    print_records,
    print_rows,
    print_text,
    progress,
)
from civiclake.cli.raw.harvest import harvest, portals
from civiclake.cli.raw.upkeep import cleanup, marts
from civiclake.home import Home
from openarg_assets.database import connect
from openarg_assets.landing.outcomes import Arrival, Landing
from openarg_assets.names import resource_identity
from openarg_assets.portals.portal import Portal
from openarg_assets.query import browse
from source_files.download.credentials import without_credentials
from source_files.download.request import is_url
from source_files.tables.options import ReadOptions
from source_files.unpack import UnpackLimits

app = typer.Typer(help="Land open data in versioned Postgres tables, and build marts on them.")


@app.command()
def land(
    source: Annotated[str, typer.Argument(help="A path or a URL.")],
    portal: Annotated[str, typer.Option(help="The portal's id, or any name for the source.")],
    source_id: Annotated[str, typer.Option("--id", help="The resource's id in that portal.")],
    title: Annotated[str, typer.Option(help="Names the tables when they first land.")] = "",
    encoding: Annotated[str | None, typer.Option(help="The encoding of text files.")] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read a date such as 01/02/2024.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Land one file as a new version of a resource, unless it is unchanged."""
    from openarg_assets.landing import land as landing

    resource_identity(portal, source_id)
    home = Home.from_environment()
    declared = home.settings.portals.get(portal, Portal())
    with home.lake().scratch() as scratch:
        options = ReadOptions(
            encoding=encoding or declared.encoding,
            date_order=date_order or declared.date_order,
            scratch=scratch,
        )
        arrival = _fetch(home, source, portal, source_id, scratch)
        with connect(home.postgres_url()) as db:
            outcome = landing.land(
                db,
                replace(arrival, title=title, by_hand=True),
                options,
                use_raw_layer=home.settings.use_raw_layer,
            )
    if as_json:
        print_json(outcome)
    else:
        _print_landing(outcome)
    for table in outcome.tables:
        if table.view_blocked_by:
            print_note(
                f"warning: {table.view} still shows an older version, because of"
                f" {', '.join(table.view_blocked_by)}. Once that is gone, land the file again."
            )


def _fetch(home: Home, source: str, portal: str, source_id: str, scratch: Path) -> Arrival:
    if not is_url(source):
        path = Path(source).expanduser()
        return Arrival(portal, source_id, path, path.absolute().as_uri())

    from openarg_assets.harvest.fetching import fetch_capped
    from source_files.download.downloader import Downloader

    caps = home.settings.size_caps
    with Downloader() as downloader, progress("Downloading", in_bytes=True) as report:
        download = fetch_capped(downloader, source, scratch / "download", caps, report)
    url, limits = without_credentials(source), UnpackLimits(max_bytes=caps.unpacked)
    return Arrival(portal, source_id, download.path, url, download.sha256, limits=limits)


def _print_landing(outcome: Landing) -> None:
    for table in outcome.tables:
        version = f" version {table.version}" if table.version else ""
        print_text(f"{outcome.status}: {table.identity}{version}, {table.rows:,} rows")
        print_text(f"  table  {table.table}\n  view   {table.view}")
        for note in table.notes:
            print_text(f"  note   {note}")
        if table.rows_set_aside:
            print_text(f"  note   {table.rows_set_aside:,} more rows are in table rows_set_aside")
    for identity in outcome.retired:
        print_text(f"retired: {identity} is no longer in the file")
    for reason in outcome.skipped:
        print_text(f"skipped: {reason}")


@app.command()
def versions(
    identity: Annotated[
        str, typer.Argument(help="Only this portal, portal::id or portal::id::sheet.")
    ] = "",
    live: Annotated[bool, typer.Option("--live", help="Only the live versions.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the versions that have landed."""
    with connect(Home.from_environment().postgres_url()) as db:
        found = browse.versions(db, identity, live_only=live)
    shown = ("identity", "version", "live", "rows", "created_at", "table")
    print_records(found, shown, as_json, f"Nothing has landed{identity and f' as {identity}'}.")


@app.command()
def search(
    text: Annotated[list[str], typer.Argument(help="Words, in any case, with or without accents.")],
    limit: Annotated[int, typer.Option(min=1, help="At most this many tables.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """Find live tables by their titles, descriptions, ids and column names."""
    with connect(Home.from_environment().postgres_url()) as db:
        found = browse.search(db, " ".join(text), limit + 1)
    shown = ("view", "rows", "title", "identity")
    print_records(found[:limit], shown, as_json, "No live table matches.")
    if len(found) > limit:
        print_note(f"These are the first {limit} matches. Add a word, or raise --limit.")


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="A query, or any other SQL.")],
    form: FormatOption = Format.TABLE,
    as_json: JsonOption = False,
) -> None:
    """Run SQL on Postgres, where the schemas are raw, live and mart."""
    from openarg_assets.query.user_sql import run_sql

    form = Format.JSON if as_json else form
    with connect(Home.from_environment().postgres_url()) as db, run_sql(db, query) as answer:
        if answer.columns or form is Format.JSON:
            print_rows(answer.columns, answer.rows, form)
        if answer.status:
            print_note(answer.status)


app.command()(harvest)
app.command()(portals)
app.command()(marts)
app.command()(cleanup)

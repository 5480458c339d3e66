"""`civiclake raw land`, with its reading options, and `civiclake raw promote`."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec.structs import replace

from civiclake.cli.output import JsonOption, print_json, print_note, print_text, progress
from civiclake.home import Home
from openarg_assets.harvest.options import Resource, ResourceOptions, options_of
from openarg_assets.landing.outcomes import Arrival, Landing
from openarg_assets.names import resource_identity
from openarg_assets.portals.portal import Portal
from source_files.tables.options import ReadOptions
from source_files.tables.table import DateOrder


def _reading(meaning: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(help=meaning, metavar=metavar, **more)


def _names(text: str | None) -> list[str] | None:
    return None if text is None else next(csv.reader([text], skipinitialspace=True))


def _lines(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(line) for line in _names(text) or ()]
    except ValueError:
        raise typer.BadParameter("give line numbers, such as 3,4.") from None


def _types(pairs: list[str]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise typer.BadParameter("give NAME=TYPE, such as zip=string.", param_hint="--field-types")
    return {name: type_ for name, _, type_ in (pair.rpartition("=") for pair in pairs)}


def _character(text: str | None) -> str | None:
    return "\t" if text == r"\t" else text


Text = str | None
Switch = bool | None


def land(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help="A path or a URL.")],
    portal: Annotated[str, typer.Option(help="The portal's id, or any name for the source.")] = "",
    source_id: Annotated[str, typer.Option("--id", help="The resource's id in that portal.")] = "",
    title: Annotated[str, typer.Option(help="Names the tables when they first land.")] = "",
    preview: Annotated[
        bool, typer.Option("--preview", help="Show how the file is read, and land nothing.")
    ] = False,
    max_rows_lost: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Hold a download that loses more rows. [default: 0.5]"),
    ] = None,
    may_shrink: Annotated[Switch, typer.Option(help="The same as --max-rows-lost 1.")] = None,
    encoding: Annotated[Text, _reading("The encoding of text files.")] = None,
    delimiter: Annotated[
        Text, _reading(r"What separates cells. \t is a tab.", "CHAR", callback=_character)
    ] = None,
    quote_char: Annotated[Text, _reading("What quotes a cell; '' for nothing.", "CHAR")] = None,
    escape_char: Annotated[Text, _reading("What escapes a quote.", "CHAR")] = None,
    header_rows: Annotated[
        Text, _reading("The header's lines; '' for none.", "N,N", callback=_lines)
    ] = None,
    comment_rows: Annotated[Text, _reading("Lines to set aside.", "N,N", callback=_lines)] = None,
    comment_labels: Annotated[
        Text, _reading("Set aside the rows with these first cells.", "TEXTS", callback=_names)
    ] = None,
    comment_char: Annotated[Text, _reading("Set aside the rows that open with this.")] = None,
    footer_rows: Annotated[int | None, _reading("Set aside this many last rows.", "N")] = None,
    next_table_row: Annotated[int | None, _reading("Where a further table starts.", "N")] = None,
    keep_all_rows: Annotated[Switch, _reading("Take no row for a note or a total.")] = None,
    fill_down: Annotated[
        Text, _reading("Where a blank means the label above.", "NAMES", callback=_names)
    ] = None,
    section_column: Annotated[Text, _reading("A column for each block's heading.", "NAME")] = None,
    section_rows: Annotated[Text, _reading("The headings' lines.", "N,N", callback=_lines)] = None,
    side_by_side: Annotated[Switch, _reading("Land tables that are side by side apart.")] = None,
    field_names: Annotated[
        Text, _reading("Names for the first columns.", "NAMES", callback=_names)
    ] = None,
    field_types: Annotated[list[str] | None, _reading("May be repeated.", "NAME=TYPE")] = None,
    missing_values: Annotated[list[str] | None, _reading("Means NULL. May be repeated.")] = None,
    zero_values: Annotated[Text, _reading("What means 0.", "TEXTS", callback=_names)] = None,
    decimal_char: Annotated[Text, _reading("The decimal mark.", "CHAR")] = None,
    group_char: Annotated[Text, _reading("The thousands mark.", "CHAR")] = None,
    bare_number: Annotated[Switch, _reading("If off, drop flags and units around numbers.")] = None,
    date_order: Annotated[DateOrder | None, _reading("How to read 01/02/2024.")] = None,
    date_format: Annotated[Text, _reading("A strptime pattern, such as %d/%m/%y.")] = None,
    allow_partial: Annotated[Switch, _reading("Land one page of an API's reply.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Land one file as a new version of a resource, unless it is unchanged.

    A download that looks broken is held. The options add to those in civiclake.toml. --portal and
    --id are required, except with --preview.
    """
    from civiclake.cli.raw.preview import print_preview
    from openarg_assets.database import connect
    from openarg_assets.harvest.patterns import idle_patterns, known_resources
    from openarg_assets.landing import land as landing
    from openarg_assets.landing.registry import ResourceState, resource_state

    is_named = bool(portal and source_id)
    if not (is_named or preview):
        raise typer.BadParameter("give both, or use --preview.", param_hint="--portal and --id")
    portal, source_id = portal or "PORTAL", source_id or "ID"
    home = Home.from_environment()
    settings, identity = home.settings, resource_identity(portal, source_id)
    resource, before = Resource(identity), ResourceState()
    if is_named and (settings.postgres_url or home.embedded_postgres.data.exists()):
        with connect(home.postgres_url()) as db:
            [resource] = known_resources(db, identity=identity) or [resource]
            before = resource_state(db, identity) if preview else before
    resource = resource._replace(title=title or resource.title)
    declared = settings.portals.get(portal, Portal())
    options = options_of(resource, settings.resources, declared, **_stated(context.params))
    with home.lake().scratch() as scratch:
        arrival = _fetch(home, source, portal, source_id, scratch)
        reading = ReadOptions(**options.stated(), scratch=scratch)
        if preview:
            skipped: list[str] = []
            tables = landing.read_after(before, arrival.file, reading, skipped)
            print_preview(identity, tables, skipped, as_json)
            return
        arrival = replace(
            arrival, title=title, by_hand=True, max_rows_lost=options.share_allowed_lost
        )
        with connect(home.postgres_url()) as db:
            outcome = landing.land(db, arrival, reading, use_raw_layer=settings.use_raw_layer)
            idle = idle_patterns(db, portal, settings.resources, settings.portals)
    _report(outcome, as_json)
    for warning in idle:
        print_note(f"warning: {warning}")


def promote(
    identity: Annotated[str, typer.Argument(help="portal::id, or portal::id::sheet.")],
    version: Annotated[int, typer.Argument(help="As `raw versions` lists it.")],
    as_json: JsonOption = False,
) -> None:
    """Make a held or older version live, with the rest of its file.

    Harvests leave it live until the source's bytes change.
    """
    from openarg_assets.database import connect
    from openarg_assets.landing import promote as promotion

    with connect(Home.from_environment().postgres_url()) as db:
        _report(promotion.promote(db, identity, version), as_json)
    print_note("Marts follow at their next refresh, by Dagster or by `civiclake raw marts`.")


def _stated(parameters: dict[str, Any]) -> dict[str, Any]:
    given = {name: parameters.get(name) for name in ResourceOptions.__struct_fields__}
    given["field_types"] = _types(given["field_types"] or [])
    if given["max_rows_lost"] is not None:  # It overrides may_shrink in the settings.
        given["may_shrink"] = bool(given["may_shrink"])
    given["missing_values"] = given["missing_values"] or None
    return {name: value for name, value in given.items() if value is not None}


def _fetch(home: Home, source: str, portal: str, source_id: str, scratch: Path) -> Arrival:
    from source_files.unpack import SourceFile

    if "://" not in source:
        path = Path(source).expanduser()
        return Arrival(portal, source_id, SourceFile(path, str(path)), path.absolute().as_uri())

    from openarg_assets.harvest.fetching import fetch_capped
    from source_files.download.downloader import Downloader

    caps = home.settings.size_caps
    policy = home.settings.portals.get(portal, Portal()).download_policy(portal, home.path)
    with Downloader(policy) as downloader, progress("Downloading", in_bytes=True) as report:
        file, sha256 = fetch_capped(downloader, source, scratch / "download", caps, report)
    return Arrival(portal, source_id, file, file.label, sha256, is_download=True)


def _report(outcome: Landing, as_json: bool) -> None:
    if as_json:
        print_json(outcome)
    else:
        _print_landing(outcome)
    if outcome.hold:
        print_note(f"warning: {outcome.hold}")
    if outcome.rolled_back:
        print_note("This file is the one that `raw promote` replaced, so it did not land again.")
    for table in outcome.tables:
        for warning in table.warnings:
            print_note(f"warning: {table.identity}: {warning}")
        if table.view_blocked_by:
            print_note(
                f"warning: {table.view} still shows an older version, because of"
                f" {', '.join(table.view_blocked_by)}. Once that is gone, land the file again."
            )


def _print_landing(outcome: Landing) -> None:
    for table in outcome.tables:
        version = f" version {table.version}" if table.version else ""
        print_text(f"{outcome.status}: {table.identity}{version}, {table.rows:,} rows")
        print_text(f"  table  {table.table}")
        if not outcome.hold:
            print_text(f"  view   {table.view}")
        for note in table.notes:
            print_text(f"  note   {note}")
        if table.rows_set_aside:
            print_text(f"  note   {table.rows_set_aside:,} more rows are in table rows_set_aside")
    for identity in outcome.retired:
        print_text(f"retired: {identity} is no longer in the file")
    for reason in outcome.skipped:
        print_text(f"skipped: {reason}")

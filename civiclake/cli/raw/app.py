"""`civiclake raw`: the Postgres raw layer and its marts."""

from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from civiclake.cli.output import (
    FormatOption,
    JsonOption,
    OutputOption,
    RowFormat,
    print_json,
    print_note,
    print_records,
    print_rows,
    print_text,
)
from civiclake.cli.raw.harvest import harvest, portals
from civiclake.cli.raw.land import land, promote
from civiclake.cli.raw.upkeep import check, cleanup, marts, remove
from civiclake.home import Home
from openarg_assets.landing.outcomes import ResourceStatus

if TYPE_CHECKING:
    from openarg_assets.database import Database
    from openarg_assets.query.diff import TableDiff

app = typer.Typer(help="Land open data in versioned Postgres tables, and build marts on them.")


app.command()(land)
app.command()(harvest)
app.command()(portals)


@app.command()
def resources(
    portal: Annotated[str | None, typer.Argument(help="Only this portal.")] = None,
    status: Annotated[ResourceStatus | None, typer.Option(help="Only these.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the resources, worst first, each with its error or warnings."""
    from openarg_assets.database import connect
    from openarg_assets.query import browse

    with connect(Home.from_environment().postgres_url()) as db:
        found = browse.resources(db, portal, status)
    shown = ("identity", "status", "dataset", "title", "detail")
    print_records(found, shown, as_json, "No resource matches.")


@app.command()
def versions(
    identity: Annotated[
        str, typer.Argument(help="Only this portal, portal::id or portal::id::sheet.")
    ] = "",
    live: Annotated[bool, typer.Option("--live", help="Only the live versions.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the versions that have landed."""
    from openarg_assets.database import connect
    from openarg_assets.query import browse

    with connect(Home.from_environment().postgres_url()) as db:
        found = browse.versions(db, identity, live_only=live)
    shown = ["identity", "version", "live", "rows", "created_at", "table"]
    if any(version["held_because"] for version in found):
        shown.append("held_because")
    print_records(found, shown, as_json, f"Nothing has landed{identity and f' as {identity}'}.")


@app.command()
def diff(
    identity: Annotated[str, typer.Argument(help="portal::id, or portal::id::sheet.")],
    old: Annotated[
        int | None, typer.Argument(help="A version. By default the live one, or the one before it.")
    ] = None,
    new: Annotated[int | None, typer.Argument(help="By default the newest.")] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Tells which rows changed. May be repeated."),
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="Rows to show of each kind.")] = 10,
    as_json: JsonOption = False,
) -> None:
    """Compare two versions: their columns, and the rows added, removed or changed."""
    from openarg_assets.database import connect
    from openarg_assets.query.diff import diff as compare

    numbers = [number for number in (old, new) if number is not None]
    columns = [name.strip() for names in key or () for name in names.split(",")]
    with connect(Home.from_environment().postgres_url()) as db:
        found = compare(db, identity, numbers, columns, limit)
    if as_json:
        print_json(found)
        return
    for table in found:
        _print_diff(table)


def _print_diff(table: "TableDiff") -> None:
    kinds = ("added", "removed", "changed", "unchanged")
    counts = [f"{count:,} {kind}" for kind in kinds if (count := getattr(table, kind)) is not None]
    print_text(f"{table.identity}, version {table.old_version} to {table.new_version}")
    for change in table.columns:
        print_text(f"  column {change}")
    print_text(f"  rows: {', '.join(counts)}")
    lines: list[tuple[str, Any]] = []
    for row in table.examples:
        if row.change == "changed":
            lines += [("was", row.old), ("now", row.new)]
        else:
            lines.append((row.change, row.old or row.new))
    if lines:
        print_text()
        # As text, since a table would round a difference in the third decimal away.
        rows = (
            [label, *(f"{v:f}" if isinstance(v, Decimal) else v for v in values.values())]
            for label, values in lines
        )
        print_rows(["", *lines[0][1]], rows)


@app.command()
def search(
    text: Annotated[list[str], typer.Argument(help="Words, in any case, with or without accents.")],
    limit: Annotated[int, typer.Option(min=1, help="At most this many tables.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """Find live tables by their titles, descriptions, ids and column names."""
    from openarg_assets.database import connect
    from openarg_assets.query import browse

    with connect(Home.from_environment().postgres_url()) as db:
        found = browse.search(db, " ".join(text), limit + 1)
    shown = ("view", "rows", "title", "identity")
    print_records(found[:limit], shown, as_json, "No live table matches.")
    if len(found) > limit:
        print_note(f"These are the first {limit} matches. Add a word, or raise --limit.")


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="A query, or any other SQL.")],
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run SQL on Postgres, where the schemas are raw, live and mart."""
    from openarg_assets.database import connect
    from openarg_assets.query.user_sql import run_sql

    form = RowFormat.JSON if as_json else form
    with connect(Home.from_environment().postgres_url()) as db:
        if output and output.suffix.lower() == ".parquet":
            _save_parquet(db, query, output)
            return
        with run_sql(db, query) as result:
            if result.columns or form is RowFormat.JSON:
                print_rows(result.columns, result.rows, form, output)
            if result.status:
                print_note(result.status)


def _save_parquet(db: "Database", query: str, output: Path) -> None:
    """Through Arrow, so that the file has the query's types and its rows are never all held."""
    from civiclake.cli.export import save_batches
    from openarg_assets.query.arrow import read_query

    with read_query(db, query) as batches:
        save_batches(batches, output)


app.command()(marts)
app.command()(check)
app.command()(promote)
app.command()(remove)
app.command()(cleanup)

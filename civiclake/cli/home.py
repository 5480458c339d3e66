"""The commands about the home itself: `init`, `status` and `demo`."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated

import typer

from civiclake.cli.output import JsonOption, print_fields, print_json, print_note
from civiclake.home import Home


def init(
    new_postgres: Annotated[
        bool, typer.Option("--new-postgres", help="Make an empty Postgres in place of a lost one.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Lay out a home to edit: settings, inbox and marts. No other command needs this first."""
    home = Home.from_environment()
    home.lay_out()
    if new_postgres:
        home.embedded_postgres.start()
    places = {
        "home": home.path,
        "settings": home.settings_file,
        "inbox": home.inbox / "hospital",
        "marts": home.marts,
    }
    (print_json if as_json else print_fields)(places)


def status(as_json: JsonOption = False) -> None:
    """Show what is running, and what the lake holds."""
    from civiclake.services.status import status_of

    home = Home.from_environment()
    found = status_of(home)
    if as_json:
        print_json(found)
        return
    fields: dict[str, object] = {
        "Home": found.home,
        "UI": found.ui or "stopped",
        "Postgres": found.postgres_url or "stopped; it starts when a command needs it",
        "Files": found.files,
        "Catalog": found.catalog,
    }
    if lake := found.lake:
        fields |= {"Catalogued tables": lake.tables, "Hospital runs": lake.hospital_runs}
    if raw := found.raw_layer:
        fields |= {
            "Portal resources": _by_status(raw.resources),
            "Live raw tables": raw.live_tables,
            "Marts": _by_status(raw.marts),
        }
    print_fields(fields)
    if home.has_demo():
        print_note("The demo's results are kept apart: `civiclake --demo status` shows them.")


def _by_status(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items()) or "0"


def demo(context: typer.Context) -> None:
    """Run the whole graph on bundled samples, and show the results."""
    from civiclake.cli.demo import play_demo

    run_command = partial(context.find_root().command.main, standalone_mode=False)
    play_demo(Home.from_environment().demo(), run_command)

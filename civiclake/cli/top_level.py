"""The commands that belong to no group. Each imports its own machinery, to start quickly."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from typing import Annotated

import typer

from civiclake.cli.output import (
    FormatOption,
    JsonOption,
    OutputOption,
    RowFormat,
    print_fields,
    print_json,
    print_note,
    print_text,
)
from civiclake.errors import CiviclakeError, SettingsError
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
        "Home": found["home"],
        "UI": found["ui"] or "stopped",
        "Postgres": found["postgres_url"] or "stopped; it starts when a command needs it",
        "Files": found["files"],
        "Catalog": found["catalog"],
    }
    if lake := found["lake"]:
        fields |= {"Cataloged tables": lake["tables"], "Hospital runs": lake["hospital_runs"]}
    if raw := found["raw_layer"]:
        fields |= {
            "Portal resources": _by_status(raw["resources"]),
            "Live raw tables": raw["live_tables"],
            "Marts": _by_status(raw["marts"]),
        }
    print_fields(fields)
    if home.has_demo():
        print_note("The demo's results are kept apart: `civiclake --demo status` shows them.")


def demo(context: typer.Context) -> None:
    """Run the whole graph on bundled samples, and show the results."""
    from civiclake.cli.demo import play_demo

    run_command = partial(context.find_root().command.main, standalone_mode=False)
    play_demo(Home.from_environment().demo(), run_command)


def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL. SHOW TABLES lists what there is.")],
    parameters: Annotated[
        list[str] | None, typer.Option("--param", help="A value for the query's next `?`.")
    ] = None,
    form: FormatOption = RowFormat.TABLE,
    as_json: JsonOption = False,
    output: OutputOption = None,
) -> None:
    """Query the lake's tables, and the raw layer's live.* and mart.*, with DuckDB."""
    from civiclake.cli.export import print_result
    from civiclake.connection import LakeConnection

    with LakeConnection(Home.from_environment(), print_note).result(query, parameters) as result:
        print_result(result, RowFormat.JSON if as_json else form, output)


def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port, on loopback.")] = 3000,
) -> None:
    """Run Postgres, the Dagster UI and its daemon until Ctrl-C."""
    from civiclake.catalog_contents import user_tables
    from civiclake.demo import portal
    from civiclake.services.supervisor import serve

    home = Home.from_environment()
    user_tables(home)  # A bad declaration is better told here than by a graph that fails to load.
    home.check_postgres_is_there()
    if home.settings.broker_url:
        _require_shared_stores(home)
    home.lay_out()
    print_note(f"Starting civiclake on {home.path}. Ctrl-C stops everything.")
    if home.has_demo():
        print_note("The demo's results are kept apart: `civiclake --demo up` shows them.")

    # The demo's portal must answer for its assets to be materialized from the UI.
    sources = portal.serving(home) if home.is_demo else nullcontext()
    serve(home, port, lambda link: print_text(f"The UI is at {link}"), sources)
    print_text("Stopped.")


def down() -> None:
    """Stop the UI, the daemon and the embedded Postgres."""
    from civiclake.services.processes import stop_everything

    home = Home.from_environment()
    homes = [home, home.demo()] if home.has_demo() else [home]
    stopped = [stop_everything(each) for each in homes]
    print_text("Stopped." if any(stopped) else "Nothing was running.")


def worker(
    queue: Annotated[
        list[str] | None,
        typer.Option(help="A queue to take runs from: dagster (the default) or heavy. Repeatable."),
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="How many runs at once.")] = 1,
) -> None:
    """Execute runs for a `civiclake up` on another machine."""
    home = Home.from_environment()
    _require_shared_stores(home)

    from civiclake.services.celery_worker import work

    work(home, queue or ["dagster"], concurrency)


def dagster(context: typer.Context) -> None:
    """Run one of Dagster's own commands on this home's graph and history."""
    from civiclake.services.programs import run_dagster_command

    run_dagster_command(Home.from_environment(), context.args, print_text)


def _require_shared_stores(home: Home) -> None:
    """With a store of its own, each machine would quietly build a lake of its own."""
    settings = home.settings
    needs = {
        "CIVICLAKE_BROKER_URL (Redis)": settings.broker_url,
        "CIVICLAKE_POSTGRES_URL": settings.postgres_url,
        "CIVICLAKE_CATALOG (postgres or glue)": settings.catalog != "sqlite",
        "CIVICLAKE_FILES (s3://..., or a shared folder's absolute path)": (
            settings.files.startswith(("s3://", "/"))
        ),
    }
    if missing := [name for name, is_met in needs.items() if not is_met]:
        raise SettingsError(f"Workers share every store. Set {', '.join(missing)}.")
    if not find_spec("dagster_celery"):
        raise CiviclakeError("Workers need Celery. Install civiclake with its `celery` extra.")


def _by_status(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items()) or "0"

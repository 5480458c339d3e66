"""The commands that start and stop things: `up`, `down`, `worker` and `dagster`."""

from contextlib import nullcontext
from importlib.util import find_spec
from typing import Annotated

import typer

from civiclake.cli.output import print_note, print_text
from civiclake.errors import CiviclakeError, SettingsError
from civiclake.home import Home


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
    from civiclake.services.instance import run_dagster_command

    run_dagster_command(Home.from_environment(), context.args)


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

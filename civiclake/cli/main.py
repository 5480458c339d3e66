"""The `civiclake` command. Each group of commands is imported only when it is asked for."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from civiclake.cli import top_level
from civiclake.cli.output import print_note, print_text
from civiclake.home import HOME_VARIABLE, Home

# Functions of `top_level.py`, and the modules that hold a Typer application each.
COMMANDS = ("demo", "init", "status", "up", "down", "worker", "dagster", "sql")
GROUPS = {"hospital": "hospital.app", "raw": "raw.app", "catalog": "catalog"}


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [*COMMANDS, *GROUPS]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        holder = typer.Typer(rich_markup_mode=None)
        if cmd_name in GROUPS:
            group = import_module(f"civiclake.cli.{GROUPS[cmd_name]}").app
            holder.add_typer(group, name=cmd_name, no_args_is_help=True)
        elif cmd_name == "dagster":  # All that follows it is Dagster's to read, --help too.
            unread = {"allow_extra_args": True, "ignore_unknown_options": True}
            holder.command(context_settings=unread, add_help_option=False)(top_level.dagster)
        elif cmd_name in COMMANDS:
            holder.command()(getattr(top_level, cmd_name))
        else:
            return None
        return typer.main.get_group(holder).commands[cmd_name]


app = typer.Typer(cls=_LazyGroup, add_completion=False, no_args_is_help=True, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print_text(f"civiclake {version('civiclake')}")
        raise typer.Exit


@app.callback()
def _root(
    demo: Annotated[
        bool, typer.Option("--demo", help="Work on the demo's sample data, not on your own.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn messy public files into versioned, checked, queryable tables.

    Everything is kept in the folder that CIVICLAKE_HOME names (default: ./lake).
    """
    if demo:
        os.environ[HOME_VARIABLE] = str(Home.from_environment().demo().path)


def run(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. Bad input ends as one message; a fault of ours, as a traceback."""
    if arguments is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        try:
            typer.main.get_command(app).main(arguments, prog_name="civiclake")
        finally:
            _flush_output()
    except BrokenPipeError:  # the reader has gone, as `head` does
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print_note(f"error: {place}{error.strerror or error}")
        sys.exit(1)
    except _refusals() as error:
        print_note(f"error: {error}")
        sys.exit(1)


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Otherwise Python tries again as it exits, and prints that failure too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _refusals() -> tuple[type[Exception], ...]:
    from catalog_layout.errors import CatalogError
    from civiclake.errors import CiviclakeError
    from hospital_lakehouse.errors import HospitalError
    from openarg_assets.errors import RawLayerError
    from source_files.errors import SourceError

    return CatalogError, CiviclakeError, HospitalError, RawLayerError, SourceError

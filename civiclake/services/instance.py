"""A home's Dagster instance: its configuration, and opening it in this process."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
import yaml

from catalog_layout.storage.local import write_atomically
from civiclake.errors import SettingsError
from civiclake.home import Home
from civiclake.postgres.databases import keep_connections
from civiclake.services.processes import dagster_variables
from civiclake.services.storage import prepared_storage_url

_WHOLE_SCHEMA = " Expected: "  # Dagster ends its message with pages of it
_HEADER = "# Written by civiclake at each start. Change the [dagster] table of civiclake.toml.\n"
# These commands of Dagster's say nothing when they work.
_OUTCOMES: dict[tuple[str, ...], str] = {
    ("asset", "materialize"): "The run succeeded.",
    ("job", "execute"): "The run succeeded.",
    ("job", "launch"): "The run is queued. `civiclake up` executes it.",
}


def open_instance(home: Home) -> dg.DagsterInstance:
    """The instance that the UI shows. Use it in a `with` block."""
    _write_configuration(home)
    overrides: dict[str, Any] = {
        "storage": {"postgres": {"postgres_url": prepared_storage_url(home)}}
    }
    try:
        instance = dg.DagsterInstance.local_temp(str(home.dagster), overrides=overrides)
    except dg.DagsterInvalidConfigError as error:
        cause = error.errors[0].message if error.errors else error.message
        raise SettingsError(
            f"{home.settings_file}: [dagster]: {cause.partition(_WHOLE_SCHEMA)[0]}"
        ) from error
    keep_connections(instance)
    return instance


def run_dagster_command(home: Home, arguments: Sequence[str], say: Callable[[str], None]) -> None:
    """Run `dagster ARGUMENTS` in this process, with the home's instance and our graph given."""
    from dagster._cli import cli

    def defaults(command: Any) -> dict[str, Any]:
        if subcommands := getattr(command, "commands", None):
            return {name: defaults(each) for name, each in subcommands.items()}
        if any(parameter.name == "workspace" for parameter in command.params):
            # The daemon finds a launched run's code by the location's name in this file.
            return {"workspace": [str(shipped_file("workspace.yaml"))]}
        return {"module_name": "civiclake.definitions", "attribute": "defs"}

    _write_configuration(home)
    os.environ.update(dagster_variables(home))
    # It recommends `dg`, which knows neither the home nor the graph.
    warnings.simplefilter("ignore", dg.SupersessionWarning)
    if outcome := _OUTCOMES.get(tuple(arguments[:2])):
        cli.result_callback()(lambda *_, **__: say(outcome))  # not after an error, or --help
    cli.main(arguments, prog_name="civiclake dagster", default_map=defaults(cli))


def shipped_file(name: str) -> Path:
    """A file from the root of the checkout, which the wheel carries inside the package."""
    package = Path(__file__).parents[1]
    in_wheel = package / "shipped" / name
    return in_wheel if in_wheel.exists() else package.parent / name


def _write_configuration(home: Home) -> None:
    layers = ["dagster.yaml", "celery.yaml"] if home.settings.broker_url else ["dagster.yaml"]
    configuration: dict[str, Any] = {}
    for name in layers:
        _lay_over(configuration, yaml.safe_load(shipped_file(f"dagster_home/{name}").read_text()))
    _lay_over(configuration, home.settings.dagster)

    path = home.dagster / "dagster.yaml"
    text = _HEADER + yaml.safe_dump(configuration, sort_keys=False)
    if not path.exists() or path.read_text() != text:
        home.dagster.mkdir(exist_ok=True)
        write_atomically(path, text)


def _lay_over(base: dict[str, Any], layer: dict[str, Any]) -> None:
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            _lay_over(base[key], value)
        else:
            base[key] = value

"""A home's Dagster instance: its configuration, and opening it in this process."""

from pathlib import Path
from typing import Any

import dagster as dg
import yaml

from catalog_layout.storage.local import write_atomically
from civiclake.errors import SettingsError
from civiclake.home import Home
from civiclake.postgres.databases import keep_connections
from civiclake.services.storage import prepared_storage_url

_WHOLE_SCHEMA = " Expected: "  # Dagster ends its message with pages of it
_HEADER = "# Written by civiclake at each start. Change the [dagster] table of civiclake.toml.\n"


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
    del configuration["storage"]["custom"]["config"]  # which names the home of `dagster dev`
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

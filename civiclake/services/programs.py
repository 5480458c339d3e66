"""Dagster's own programs, run on a home."""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points

import dagster as dg
import yaml

from catalog_layout.defs.history import add_partitions
from civiclake.errors import CiviclakeError
from civiclake.home import Home
from civiclake.services.instance import open_instance, shipped_file
from civiclake.services.processes import dagster_variables

MODULE, ATTRIBUTE, LOCATION = "civiclake.definitions", "defs", "civiclake"
# These commands of Dagster's say nothing when they work.
_OUTCOMES: dict[tuple[str, ...], str] = {
    ("asset", "materialize"): "The run succeeded.",
    ("job", "execute"): "The run succeeded.",
    ("job", "launch"): "The run is queued. `civiclake up` executes it.",
}


def run_program(name: str, *arguments: str) -> None:
    """Run an installed console script, such as `dagster-daemon`, in this process."""
    [script] = entry_points(group="console_scripts", name=name)
    sys.argv = [name, *arguments]
    script.load()()


def run_dagster_command(home: Home, arguments: Sequence[str], say: Callable[[str], None]) -> None:
    """Run `dagster ARGUMENTS`, with the home's instance and our graph given."""
    command = tuple(arguments[:2])
    if command[:1] == ("dev",):
        raise CiviclakeError("`dagster dev` would serve this home without its token. Use `up`.")
    with open_instance(home) as instance:
        if any(argument.startswith(("--partition", "--tags")) for argument in arguments):
            _add_partitions(home, instance)
    os.environ.update(dagster_variables(home) | _graph_options(home, command))
    # It recommends `dg`, which knows neither the home nor the graph.
    warnings.simplefilter("ignore", dg.SupersessionWarning)
    try:
        run_program("dagster", *arguments)
    except SystemExit as ended:
        if ended.code:
            raise
    if command in _OUTCOMES and not {"--help", "-h"} & set(arguments):
        say(_OUTCOMES[command])


def _graph_options(home: Home, command: tuple[str, ...]) -> dict[str, str]:
    """Each option of a command has a variable. A command takes a module or a workspace."""
    prefix = "_".join(["DAGSTER_CLI", *command]).upper().replace("-", "_")
    if command[:1] == ("asset",) or command in {("job", "execute"), ("job", "scaffold_config")}:
        return {f"{prefix}_MODULE_NAME": MODULE, f"{prefix}_ATTRIBUTE": ATTRIBUTE}
    # The daemon finds a launched run's code by the location's name in this file.
    workspace = yaml.safe_load(shipped_file("workspace.yaml").read_text())
    workspace["load_from"][0]["python_module"]["attribute"] = ATTRIBUTE
    path = home.dagster / "commands.yaml"
    path.write_text(yaml.safe_dump(workspace))
    return {f"{prefix}_WORKSPACE": str(path)}


def _add_partitions(home: Home, instance: dg.DagsterInstance) -> None:
    """A command may name a publisher or a portal that was added while no sensor ran."""
    from hospital_lakehouse.defs.keys import PUBLISHERS
    from hospital_lakehouse.status import revisions
    from openarg_assets.database import connect
    from openarg_assets.defs.keys import PORTALS
    from openarg_assets.query.browse import portal_revisions

    with home.lake() as lake, connect(home.postgres_url()) as db:
        add_partitions(instance, PUBLISHERS, revisions(lake, home.settings.hospitals))
        add_partitions(instance, PORTALS, {*home.settings.portals, *portal_revisions(db)})

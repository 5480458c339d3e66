"""What a chapter of the demo can do, and playing the chapters in turn."""

import os
import pkgutil
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import dagster as dg

from civiclake.definitions import ignore_preview_warnings
from civiclake.demo import chapters
from civiclake.home import HOME_VARIABLE, Home
from civiclake.runner import Runner
from civiclake.services.instance import open_instance


class Terminal(NamedTuple):
    program: str
    """What the user types to run civiclake."""
    print: Callable[[str], None]
    run_command: Callable[[Sequence[str]], object]


class Demo(Runner):
    """A runner that tells what each run did."""

    def __init__(self, home: Home, instance: dg.DagsterInstance, terminal: Terminal) -> None:
        super().__init__(home, instance)
        self._terminal = terminal
        self.suggestions: list[str] = []

    def say(self, text: str) -> None:
        self._terminal.print(f"\n{text}")

    def show(self, *arguments: str) -> None:
        """Print a command, and run it."""
        self.say(f"$ civiclake --demo {_as_typed(arguments)}")
        self._terminal.run_command(arguments)

    def suggest(self, *arguments: str) -> None:
        """Add a command to those that the demo ends by offering."""
        self.suggestions.append(f"{self._terminal.program} --demo {_as_typed(arguments)}")

    def _execute(self, job: dg.JobDefinition, **options: Any) -> dg.ExecuteInProcessResult:
        result = super()._execute(job, **options)
        checks = result.get_asset_check_evaluations()
        passed = Counter(check.passed for check in checks)
        assets = len(result.get_asset_materialization_events())
        name = " ".join(filter(None, [job.name, options.get("partition_key")]))
        outcome = f"{assets} asset{'s' * (assets != 1)} materialized"
        if checks:
            outcome += f", {passed[True]} of {len(checks)} checks passed"
        self._terminal.print(f"  run {name}: {outcome}{'' if result.success else ', failed'}")
        if not passed[False]:
            for event in result.get_step_failure_events():
                error = event.step_failure_data.error
                self._terminal.print(
                    f"    {(error.cause or error).message.strip() if error else event.message}"
                )
        failed = [check for check in checks if not check.passed]
        # Where a file was refused, every warning only adds that there is no data.
        errors = [check for check in failed if check.severity is dg.AssetCheckSeverity.ERROR]
        for check in errors or failed:
            where = check.asset_check_key.to_user_string()
            self._terminal.print(f"    {check.severity.value} {where}  {check.description}")
        return result


def play_demo(home: Home, terminal: Terminal) -> None:
    ignore_preview_warnings()
    was_running = home.embedded_postgres.is_running()
    os.environ[HOME_VARIABLE] = str(home.path)
    terminal.print(f"The demo's data is invented, and is kept apart from yours in {home.path}")
    try:
        with open_instance(home) as instance:
            demo = Demo(home, instance, terminal)
            demo.suggest("up")
            for module in pkgutil.iter_modules(chapters.__path__):
                chapter = import_module(f"{chapters.__name__}.{module.name}")
                demo.say(f"{chapter.TITLE}\n{'=' * len(chapter.TITLE)}")
                chapter.play(demo)
    finally:
        if not was_running:
            home.embedded_postgres.stop()
    demo.say("Try next\n========")
    terminal.print(
        "The first shows these runs in the Dagster UI. Without --demo, the lake is yours.\n"
    )
    terminal.print("\n".join(f"  {command}" for command in demo.suggestions))


def _as_typed(arguments: tuple[str, ...]) -> str:
    """Quoted for a shell. SQL reads better in double quotes, where those are enough."""
    return " ".join(
        f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)
        for word in arguments
    )

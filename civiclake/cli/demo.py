"""The `demo` command."""

import os
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

import typer

from civiclake.cli.output import print_text
from civiclake.home import Home


def demo(context: typer.Context) -> None:
    """Run the whole graph on bundled samples, and show the results."""
    from civiclake.demo.stage import Terminal, play_demo

    run_command = partial(context.find_root().command.main, standalone_mode=False)
    play_demo(Home.from_environment().demo(), Terminal(_program(), print_text, run_command))


def _program() -> str:
    """How to call civiclake from this shell: after `make demo`, it is not on the PATH."""
    if shutil.which("civiclake"):
        return "civiclake"
    script = Path(sys.executable).with_name("civiclake")
    return shlex.quote(min(str(script), os.path.relpath(script), key=len))

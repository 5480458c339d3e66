"""The `demo` command."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from civiclake.home import Home


def demo() -> None:
    """Run the whole graph on bundled samples, and show the results."""
    from civiclake.demo.stage import play_demo

    play_demo(Home.from_environment().demo(), _program())


def _program() -> str:
    """How to call civiclake from this shell: after `make demo`, it is not on the PATH."""
    if shutil.which("civiclake"):
        return "civiclake"
    script = Path(sys.executable).with_name("civiclake")
    return shlex.quote(min(str(script), os.path.relpath(script), key=len))

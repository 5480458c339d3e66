"""What a suite is handed: fresh homes, cached inputs, the peers, and a place for its figures."""

import compileall
import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.harness.figures import Figure
from benchmarks.harness.measuring import Measurement, measure
from benchmarks.harness.release import CHECKOUT, RELEASE, release_variables, unpack_release
from civiclake.home import HOME_VARIABLE, Home
from civiclake.services.processes import stop_everything
from civiclake.settings.schema import VARIABLES
from tests.ui import Up, free_port

CACHE = CHECKOUT / ".bench"
PROGRAMS = CHECKOUT / "benchmarks" / "programs"
PEERS = CHECKOUT / "benchmarks" / "peers.lock"
# The developer's own stores stay out of reach (empty means unset), and no peer reports home.
_VARIABLES = dict.fromkeys(VARIABLES, "") | {"RUNTIME__DLTHUB_TELEMETRY": "false"}


@dataclass(frozen=True)
class BenchHome:
    path: Path

    def civiclake(self, *arguments: object) -> Measurement:
        return self.measure([Path(sys.executable).with_name("civiclake"), *arguments])

    def measure(self, command: Sequence[object]) -> Measurement:
        """Run any command with CIVICLAKE_HOME set to this home."""
        return measure(command, self.variables)

    def program(self, name: str, *arguments: object) -> Measurement:
        """One of benchmarks/programs."""
        return self.measure([sys.executable, PROGRAMS / name, *arguments])

    @property
    def variables(self) -> dict[str, str]:
        return _VARIABLES | {HOME_VARIABLE: str(self.path)}

    @contextmanager
    def up(self) -> Iterator[Up]:
        """Run `civiclake up`, from when its UI answers."""
        port = free_port()
        command = [sys.executable, "-m", "civiclake", "up", "--port", str(port)]
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(command, env=os.environ | self.variables, **quiet) as process:
            try:
                announced = process.stdout.readline()
                assert announced.startswith("The UI is at ")
                yield Up(process, port, announced.split()[4], Path(os.devnull))
            finally:
                stop_everything(self.open())

    def open(self) -> Home:
        return Home(self.path)


@dataclass(frozen=True)
class ReleaseHome(BenchHome):
    """A home for an earlier release: every command that is measured in it imports that release."""

    commit: str = RELEASE

    @property
    def variables(self) -> dict[str, str]:
        return super().variables | release_variables(release_source(self.commit))

    def civiclake(self, *arguments: object) -> Measurement:
        return self.measure([sys.executable, "-m", "civiclake", *arguments])

    def program(self, name: str, *arguments: object) -> Measurement:
        """One of the release's own benchmarks/programs."""
        path = release_source(self.commit) / "benchmarks" / "programs" / name
        return self.measure([sys.executable, path, *arguments])


def release_source(commit: str = RELEASE) -> Path:
    folder = CACHE / commit
    if not (ready := folder / ".compiled").exists():
        compileall.compile_dir(unpack_release(folder, commit), quiet=1)
        ready.touch()
    return folder


class Bench(ExitStack):
    """On exit, its servers are stopped and its folders removed. Inputs and peers stay cached."""

    def __init__(self) -> None:
        super().__init__()
        self.figures: list[Figure] = []

    def folder(self) -> Path:
        CACHE.mkdir(exist_ok=True)
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="work-", dir=CACHE)))

    def home(self) -> BenchHome:
        home = BenchHome(self.folder())
        self.callback(stop_everything, home.open())
        return home

    def release_home(self, commit: str = RELEASE) -> ReleaseHome:
        home = ReleaseHome(self.folder(), commit)
        self.callback(stop_everything, home.open())
        return home

    def measure(
        self, command: Sequence[object], variables: Mapping[str, str] | None = None
    ) -> Measurement:
        return measure(command, {**_VARIABLES, **(variables or {})})

    def median(self, attempt: Callable[[], Measurement], times: int = 3) -> Measurement:
        """The attempt of median time, with the highest memory of any."""
        attempts = sorted((attempt() for _ in range(times)), key=lambda each: each.seconds)
        return replace(attempts[times // 2], peak_mb=max(each.peak_mb for each in attempts))

    def report(self, name: str, value: float, unit: str = "s", **comparison: Any) -> None:
        """Record a figure. `comparison` holds the other fields of `Figure`."""
        self.figures.append(Figure(name, value, unit, **comparison))
        print(" ", "; ".join(filter(None, self.figures[-1].cells())), flush=True)

    @property
    def corpus(self) -> Path:
        return _shared_folder("CIVICLAKE_CORPUS", "corpus")

    def generated(self, name: str, tool: str, *arguments: object) -> Path:
        """The file that a tool writes at `{out}`, made once. `<file>.out` has what it printed."""
        script = _shared_folder("CIVICLAKE_TOOLS", "tools") / tool
        recipe = hashlib.sha256(script.read_bytes() + repr(arguments).encode()).hexdigest()
        path = CACHE / "inputs" / recipe[:12] / name
        printed = path.with_name(f"{name}.out")
        if not printed.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            words = [path if word == "{out}" else word for word in arguments]
            printed.write_text(measure([sys.executable, script, *words]).stdout)
        return path

    def peer(self, program: str) -> Path:
        """A program of the peers' own environment, which is installed from peers.lock."""
        environment = CACHE / "peers"
        installed = environment / PEERS.name
        if not installed.exists() or installed.read_text() != PEERS.read_text():
            print("  installing the peers", flush=True)
            subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
            pip = [environment / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*pip, "-r", PEERS], check=True)
            installed.write_text(PEERS.read_text())
        return environment / "bin" / program


def _shared_folder(variable: str, name: str) -> Path:
    folder = Path(os.environ.get(variable) or CHECKOUT.parent / "shared" / name)
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} does not exist. Set {variable} to the {name} folder.")
    return folder.absolute()

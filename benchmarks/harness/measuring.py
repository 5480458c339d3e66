"""Wall time and peak memory of a whole command, with every process that it starts."""

import json
import os
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    stdout: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


def measure(command: Sequence[object], variables: Mapping[str, str] | None = None) -> Measurement:
    """Run a command, which must succeed. A server that was already running is not counted."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            words,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        memory = _MemoryWatch(process.pid)
        memory.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        memory.finish()
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise RuntimeError(f"{shlex.join(words)} failed:\n{stderr.read()[-4000:]}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Measurement(seconds, cpu_seconds, memory.peak_bytes / 1e6, stdout.read())


class _MemoryWatch(threading.Thread):
    """The greatest sum of resident memory that was seen, or one process's own peak if higher."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.peak_bytes = 0
        self._root = psutil.Process(pid)
        self._finished = threading.Event()

    def run(self) -> None:
        pids: list[int] = []
        family = [self._root]
        while not self._finished.wait(SAMPLE_SECONDS):
            # Looking for children reads all of /proc, on a core that the command is using.
            if pids != (pids := psutil.pids()):
                with suppress(psutil.Error):
                    family = [self._root, *self._root.children(recursive=True)]
            resident, peaks = zip(*map(_memory_of, family), strict=True)
            self.peak_bytes = max(self.peak_bytes, sum(resident), *peaks)

    def finish(self) -> None:
        self._finished.set()
        self.join()


def _memory_of(process: psutil.Process) -> tuple[int, int]:
    """Resident bytes now, and at most so far. wait4's figure would include this process's own."""
    resident = peak = 0
    with suppress(psutil.Error, OSError):
        resident = process.memory_info().rss
        with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
            peak = next((int(line.split()[1]) for line in status if line.startswith("VmHWM")), 0)
    return resident, peak * 1024

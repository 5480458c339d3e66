"""Runs a reader that cannot stream in a process of its own, under caps on memory and time.

The reader is a generator function. What it yields, and any SourceError, is piped to the parent.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

from source_files.errors import LimitError, MemoryLimitError, SourceError
from source_files.tables.options import MAX_CHILD_CPU_SECONDS

_OUT_OF_MEMORY = 12
_KILLED = (-signal.SIGABRT, -signal.SIGKILL, -signal.SIGSEGV, _OUT_OF_MEMORY)


def in_child(
    name: str, memory_bytes: int, reader: Callable[..., Iterator[Any]], *arguments: Any
) -> Generator[Any, None, None]:
    """What `reader(*arguments)` yields. `name` is the file, for messages."""
    command = [sys.executable, "-P", "-m", __name__, str(memory_bytes)]
    pipe, silence = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=silence) as child:
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                pickle.dump((name, reader, arguments), child.stdin)
            with suppress(EOFError, pickle.UnpicklingError):  # the exit status tells which end
                while not isinstance(message := pickle.load(child.stdout), SourceError):
                    yield message
                raise message
            status = child.wait()
        finally:
            child.kill()
    if status == -signal.SIGXCPU:
        raise LimitError(f"{name}: takes more than {MAX_CHILD_CPU_SECONDS} seconds to read")
    if status in _KILLED:
        raise MemoryLimitError(
            f"{name}: needs more than {memory_bytes >> 20:,} MB of memory to read"
        )
    if status:
        raise SourceError(f"{name}: its reader stopped with status {status}")


def _serve(memory_bytes: int) -> None:
    # NumPy's buffers for each core would eat the cap, as would the gigabyte that Arrow reserves.
    os.environ.update(OPENBLAS_NUM_THREADS="1", ARROW_DEFAULT_MEMORY_POOL="system")
    name, reader, arguments = pickle.load(sys.stdin.buffer)
    caps = {
        resource.RLIMIT_DATA: memory_bytes,
        resource.RLIMIT_CPU: MAX_CHILD_CPU_SECONDS,
        resource.RLIMIT_CORE: 0,
    }
    for limit, cap in caps.items():
        with suppress(ValueError):  # a lower cap is in force already
            resource.setrlimit(limit, (cap, resource.getrlimit(limit)[1]))
    out = sys.stdout.buffer
    try:
        for message in reader(*arguments):
            pickle.dump(message, out)
    except MemoryError:
        sys.exit(_OUT_OF_MEMORY)
    except SourceError as error:
        pickle.dump(error, out)
    except BaseException as error:  # a parser written in Rust panics with no narrower class
        pickle.dump(SourceError(f"{name}: is damaged, or cannot be read: {error}"), out)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))

"""What a caller may choose about a load."""

import os
from collections.abc import Callable
from datetime import date
from functools import cache

import msgspec

DEFAULT_MAX_REJECTED = 0.01
BUFFER_MB_PER_THREAD = (96, 768)
"""DuckDB's share of memory for the smallest batches, at the first attempt and at the last."""
# With the smallest batch and its buffers, each thread holds about this much.
BYTES_PER_THREAD = 200 << 20
# Larger batches spend less on planning queries. Beyond this, they save nothing more.
MAX_BATCH_SCALE = 3
# One thread reads the file for all of them, and cannot feed more.
MAX_THREADS = 8
USUAL_PACKING_RATIO = 15
_LIMITS = (
    "SELECT current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
)


class EngineSettings(msgspec.Struct, frozen=True):
    memory_limit: str | None = None
    """For DuckDB's buffers, which spill to scratch beyond it. It is no cap on the process."""
    threads: int | None = None
    """By default, as many as the machine has cores and memory for."""
    batch_scale: int = 1
    """How many times the smallest size each batch has. `attempts` chooses it."""

    def attempts(self) -> list["EngineSettings"]:
        """The settings to build under, each of them only if the one before ran out of memory."""
        threads = self.threads or machine_threads()
        least_mb, most_mb = (mb * max(threads, 2) for mb in BUFFER_MB_PER_THREAD)
        if self.memory_limit:
            room = _megabytes(self.memory_limit) // least_mb
        else:
            room = _machine()[1] // (threads * BYTES_PER_THREAD)
        scale = max(1, min(room, MAX_BATCH_SCALE))
        first = EngineSettings(self.memory_limit or f"{least_mb * scale}MB", threads, scale)
        last = EngineSettings(self.memory_limit or f"{most_mb}MB", threads)
        return list(dict.fromkeys([first, last]))

    def loads_at_once(self, most: int) -> int:
        """A load keeps two threads busy for most of its time: its reader and a worker."""
        if most < 2:
            return 1
        loads = min(most, (self.threads or machine_threads()) // 2 + 1)
        if self.memory_limit:
            loads = min(loads, _megabytes(self.memory_limit) // (2 * BUFFER_MB_PER_THREAD[0]))
        return max(loads, 1)

    def shared_among(self, loads: int) -> "EngineSettings":
        if loads == 1 or not self.memory_limit:
            return self
        return EngineSettings(f"{_megabytes(self.memory_limit) // loads}MB", self.threads)


def machine_threads() -> int:
    """One for each core, as far as the memory allows."""
    cores, memory = _machine()
    return max(1, min(cores, memory // BYTES_PER_THREAD, MAX_THREADS))


@cache
def _machine() -> tuple[int, int]:
    """The cores, and the bytes that loads may take. DuckDB's defaults tell a container's limits."""
    import duckdb

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with duckdb.connect() as connection:
        [(quota, memory)] = connection.execute(_LIMITS).fetchall()
    return min(cores or quota, quota), memory // 2


@cache
def _megabytes(memory_limit: str) -> int:
    from catalog_layout.engine import connect

    with connect(None, memory_limit, 1) as connection:
        [(_, memory)] = connection.execute(_LIMITS).fetchall()
    return round(memory / 1e6)


class LoadOptions(msgspec.Struct, frozen=True):
    as_of: date | None = None
    """The day against which freshness is judged. By default, the day the file arrived."""
    max_rejected: float | None = None
    """The share of the file's rates, or of its charge groups, that may lose their price.

    At 0, nothing may be set aside or repaired. It is set only if the user states it for this load.
    """
    default_max_rejected: float = DEFAULT_MAX_REJECTED
    """From the settings. A file that was once loaded with a larger share is allowed that share."""
    replaces: bool = False
    """The file becomes current, whatever its hospital and its date."""
    restores: bool = False
    """The publisher has gone back to this file: if it was loaded before, it is current again."""
    encoding: str | None = None
    repair: bool = False
    """Build a damaged run again, and do not fail on it."""
    engine: EngineSettings = EngineSettings()
    on_progress: Callable[[float], None] | None = None
    """Called with the share of the build that is done."""

    def rejection_limit(self, accepted_share: float = 0) -> float:
        if self.max_rejected is not None:
            return self.max_rejected
        return max(self.default_max_rejected, accepted_share)

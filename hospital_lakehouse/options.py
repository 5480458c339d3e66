"""What a caller may choose about a load."""

import os
from collections.abc import Callable
from datetime import date
from functools import cache

import msgspec

DEFAULT_MAX_REJECTED = 0.01
BUFFER_MB_PER_THREAD = (96, 768)
"""DuckDB's share of memory at the first attempt, and at the second."""
# With its batch and its buffers, each thread holds about this much.
BYTES_PER_THREAD = 200 << 20
# One thread reads the file for all of them, and cannot feed more.
MAX_THREADS = 8


class EngineSettings(msgspec.Struct, frozen=True):
    memory_limit: str | None = None
    """For DuckDB's buffers, which spill to scratch beyond it. It is no cap on the process."""
    threads: int | None = None
    """By default, as many as the machine has cores and memory for."""

    def attempts(self) -> list["EngineSettings"]:
        """The settings to build under, each of them only if the one before ran out of memory."""
        threads = self.threads or machine_threads()
        if self.memory_limit:
            return [EngineSettings(self.memory_limit, threads)]
        return [EngineSettings(f"{mb * max(threads, 2)}MB", threads) for mb in BUFFER_MB_PER_THREAD]


@cache
def machine_threads() -> int:
    """One for each core, as far as half of the memory allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cores and cores <= 2:
        return cores
    import duckdb

    with duckdb.connect() as connection:  # Its defaults tell a container's limits.
        [(quota, memory)] = connection.execute(
            "SELECT current_setting('threads'), "
            "parse_formatted_bytes(current_setting('memory_limit'))"
        ).fetchall()
    return max(1, min(cores or quota, quota, memory // 2 // BYTES_PER_THREAD, MAX_THREADS))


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
    notify_dagster: bool = True
    """False in Dagster's own runs, which report themselves."""
    engine: EngineSettings = EngineSettings()
    on_progress: Callable[[float], None] | None = None
    """Called with the share of the build that is done."""

    def rejection_limit(self, accepted_share: float = 0) -> float:
        if self.max_rejected is not None:
            return self.max_rejected
        return max(self.default_max_rejected, accepted_share)

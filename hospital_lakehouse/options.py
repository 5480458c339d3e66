"""What a caller may choose about a load."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

DEFAULT_MAX_REJECTED = 0.01
DEFAULT_MEMORY_LIMITS = ("192MB", "1536MB")


@dataclass(frozen=True)
class EngineSettings:
    memory_limit: str | None = None
    """For DuckDB's buffers, which spill to scratch beyond it. It is no cap on the process."""
    threads: int = 2

    def attempts(self) -> list["EngineSettings"]:
        """The settings to build under, each of them only if the one before ran out of memory."""
        limits = [self.memory_limit] if self.memory_limit else DEFAULT_MEMORY_LIMITS
        return [replace(self, memory_limit=limit) for limit in limits]


@dataclass(frozen=True)
class LoadOptions:
    as_of: date | None = None
    """The day against which freshness is judged. By default, the day of admission."""
    max_rejected: float = DEFAULT_MAX_REJECTED
    """The share of the file's rates, or of its charge groups, that may lose their price.

    At 0, nothing may be set aside or repaired.
    """
    replaces: bool = False
    """The file starts a new series: it becomes current, whatever its locations and its date."""
    restores: bool = False
    """The publisher has gone back to this file: if it was loaded before, it is current again."""
    encoding: str | None = None
    repair: bool = False
    """Build a damaged run again, and do not fail on it."""
    announce: bool = True
    """Leave a notice for Dagster. Its own runs report themselves."""
    engine: EngineSettings = EngineSettings()
    on_progress: Callable[[float], None] | None = None
    """Called with the share of the build that is done."""

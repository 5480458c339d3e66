"""What a caller may choose about a load."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

DEFAULT_MAX_REJECTED = 0.001


@dataclass(frozen=True)
class EngineSettings:
    memory_limit: str = "192MB"
    """For DuckDB's buffers, which spill to scratch beyond it. It is no cap on the process."""
    threads: int = 2


@dataclass(frozen=True)
class LoadOptions:
    as_of: date | None = None
    """The day against which freshness is judged. By default, the day of admission."""
    max_rejected: float = DEFAULT_MAX_REJECTED
    """The share of the file's rates, or of its charge groups, that may be set aside."""
    replaces: bool = False
    """The file starts a new series: it becomes current, whatever its locations and its date."""
    encoding: str | None = None
    repair: bool = False
    """Build a damaged run again, and do not fail on it."""
    announce: bool = True
    """Leave a notice for Dagster. Its own runs report themselves."""
    engine: EngineSettings = EngineSettings()
    on_progress: Callable[[float], None] | None = None
    """Called with the share of the build that is done."""

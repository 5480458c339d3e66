"""What a refresh tells its user."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(slots=True)
class SourceReport:
    """What one macro stood for."""

    macro: str
    tables: int = 0
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by identity."""
    stale: dict[str, str] = field(default_factory=dict)
    """Tables that were used, but may be out of date: the reason, by identity."""
    widened: dict[str, str] = field(default_factory=dict)
    """`bigint, text -> text`, by column."""
    partial: dict[str, int] = field(default_factory=dict)
    """How many of the tables lack a column, and so give NULL."""


@dataclass(frozen=True, slots=True)
class Refresh:
    """The state of one mart after it was refreshed, or found to need no refresh."""

    mart_id: str
    status: Literal["built", "unchanged", "failed"]
    rows: int | None = None
    sources: list[SourceReport] = field(default_factory=list)
    error: str | None = None

    @property
    def gaps(self) -> list[str]:
        """Why the mart may hold less than its author expects."""
        gaps = ["the query gives no rows"] if self.rows == 0 else []
        for source in self.sources:
            gaps += [f"left out {name}: {why}" for name, why in source.left_out.items()]
            gaps += [f"used {name} as it was: {why}" for name, why in source.stale.items()]
        return gaps

    @property
    def adjustments(self) -> list[str]:
        """What was done to make the tables of each pattern fit together."""
        notes = []
        for source in self.sources:
            notes += [f"widened {name}: {how}" for name, how in source.widened.items()]
            notes += [
                f"{name} is NULL for {count} of the {source.tables} tables of {source.macro}"
                for name, count in source.partial.items()
            ]
        return notes

"""What judging a column comes to: a type and a way to respell its values, or a doubt."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from source_files.tables.table import ColumnType

Respell = Callable[[pa.StringArray], pa.StringArray]


class Reading(NamedTuple):
    type: ColumnType
    respell: Respell | None = None
    """Turns the file's spelling into the one that Postgres reads, if they differ."""
    note: str = ""


def stays_text(reason: str) -> Reading:
    return Reading(ColumnType.TEXT, note=f"stays text: {reason}")

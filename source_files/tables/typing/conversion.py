"""A column's type, and how its values are respelled for it."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from source_files.tables.table import ColumnType

Respell = Callable[[pa.StringArray], pa.StringArray]


class Conversion(NamedTuple):
    type: ColumnType
    respell: Respell | None = None
    """Turns the file's spelling into the one that Postgres reads, if they differ."""
    note: str = ""


def stays_text(reason: str) -> Conversion:
    return Conversion(ColumnType.TEXT, note=f"stays text: {reason}")

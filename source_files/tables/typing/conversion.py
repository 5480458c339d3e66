"""A column's type and how its values are respelled for it, and the hints that may settle them."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from source_files.tables.notes import Note, NoteKind
from source_files.tables.table import ColumnType

Respell = Callable[[pa.StringArray], pa.StringArray]


class Conversion(NamedTuple):
    type: ColumnType
    steps: tuple[Respell, ...] = ()
    """They turn the file's spelling into SQL's."""
    notes: tuple[Note, ...] = ()
    notation: str = ""

    @property
    def doubt(self) -> NoteKind | None:
        """Why the column stays text, if it is not plain words."""
        for note in self.notes:
            if note.kind.leaves_text:
                return note.kind
        return None

    def after(self, step: Respell, *notes: Note) -> "Conversion":
        """This conversion, for values that go through `step` first."""
        return self._replace(steps=(step, *self.steps)).noting(*notes)

    def noting(self, *notes: Note) -> "Conversion":
        return self._replace(notes=(*self.notes, *notes))

    def respell(self, values: pa.StringArray) -> pa.StringArray:
        for step in self.steps:
            values = step(values)
        return values


class Hint(NamedTuple):
    """A decimal mark or a date order, for a column whose own values do not tell."""

    notation: str
    source: str = ""
    """Where it was seen. Empty if the user stated it."""


def stays_text(kind: NoteKind, *values: object, notation: str = "", **fix: object) -> Conversion:
    """`fix` has the options that the note advises."""
    return Conversion(ColumnType.TEXT, notes=(kind.of(*values).fixed_by(**fix),), notation=notation)

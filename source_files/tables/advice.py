"""Traces a table's warnings to the rows that cause them, and words a fix that loses nothing else.

It reads the table again, so it does nothing unless there is such a warning.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import blank_rows, is_among
from source_files.tables.notes import Note, NoteKind
from source_files.tables.table import FIGURES, ColumnType, SourceTable
from source_files.tables.typing.evidence import misfits

_EXPECTED = {NoteKind.NOT_A_NUMBER: "number", NoteKind.NOT_A_DATE: "date"}
_MAX_LISTED = 20


class Advisor:
    """`lines` has those of each batch's rows. It is empty for a format without lines."""

    def __init__(self, table: SourceTable, lines: Collection[Sequence[int]]) -> None:
        self._table, self._lines = table, lines
        self._positions = {column.name: n for n, column in enumerate(table.columns)}

    def notes(self, finds_stray_rows: bool) -> list[Note]:
        notes = [note for note in self._table.notes if note.kind not in _EXPECTED]
        if doubts := [note for note in self._table.notes if note.kind in _EXPECTED]:
            if finds_stray_rows and (stray := self._stray_rows(doubts, notes)):
                notes = _with_stray_rows(notes, *stray)
            notes = [*notes, *self._with_missing_values(doubts, notes)]
        return _one_for_each_option(map(self._leaving_out, notes))

    def _batches(self) -> Iterator[tuple[np.ndarray, list[pa.StringArray]]]:
        for batch, lines in zip(self._table.batches(), chain(self._lines, repeat(None))):  # noqa: B905
            yield np.zeros(len(batch[0]), int) if lines is None else np.asarray(lines), batch

    def _odd(self, doubt: Note, batch: list[pa.StringArray]) -> np.ndarray:
        return misfits(batch[self._positions[doubt.column]], _EXPECTED[doubt.kind], doubt.values)

    def _stray_rows(self, doubts: list[Note], others: list[Note]) -> tuple[str, list[int]] | None:
        """The rows with words in several columns, and no figure: the first's text, all lines."""
        if len(doubts) < 2 or not self._lines:
            return None
        figures = [n for n, c in enumerate(self._table.columns) if n and c.type in FIGURES]
        text, found = "", list[int]()
        for lines, batch in self._batches():
            odd = [self._odd(doubt, batch) for doubt in doubts]
            is_stray = (np.sum(odd, axis=0) > 1) & _unexplained(lines, others)
            for doubt, is_odd in zip(doubts, odd, strict=True):
                values = batch[self._positions[doubt.column]]
                is_stray &= is_odd | ~np.asarray(pc.match_substring_regex(values, r"\d"))
            if figures:
                is_stray &= blank_rows(batch[n] for n in figures)
            if is_stray.any() and not found:
                text = " ".join(filter(None, (v[is_stray.argmax()].as_py() for v in batch)))
            found += lines[is_stray].tolist()
        return (text, found) if found else None

    def _with_missing_values(self, doubts: list[Note], others: list[Note]) -> Iterator[Note]:
        """The doubts that the `others` do not explain, each with all of its odd values."""
        odd: dict[Note, Counter[str]] = {doubt: Counter() for doubt in doubts}
        first_lines: dict[Note, int] = {}
        for lines, batch in self._batches():
            is_unexplained = _unexplained(lines, others)
            for doubt, values in odd.items():
                is_odd = self._odd(doubt, batch) & is_unexplained
                if is_odd.any() and len(values) <= _MAX_LISTED:
                    first_lines.setdefault(doubt, int(lines[is_odd][0]))
                    values.update(batch[self._positions[doubt.column]].filter(is_odd).to_pylist())
        words = sum(odd.values(), Counter[str]())
        # For several columns one list will do, unless another column has those words as values.
        is_shared = len(first_lines) > 1 and self._count(words) == words.total()
        for doubt, line in first_lines.items():
            note = doubt.kind.of(*odd[doubt], column=doubt.column, line=line or None)
            if len(odd[doubt]) > _MAX_LISTED:
                yield note
            elif is_shared:
                yield note.fixed_by(missing_values=tuple(words))
            else:
                yield note.fixed_by(columns={note.column: {"missing_values": tuple(odd[doubt])}})

    def _leaving_out(self, note: Note) -> Note:
        """A line's number is the last resort: in the next version, that line may be a record."""
        if note.setting != "comment_rows":
            return note
        table, wanted = self._table, note.lines
        labels, later = set[str](), 0
        for lines, batch in self._batches():
            labels.update(batch[0].filter(np.isin(lines, wanted)).to_pylist())
            later += int((lines >= wanted[0]).sum())
        if later == len(wanted) and not table.dialect.next_table_row:
            later += sum(row.line > wanted[0] for row in table.set_aside)
            return note.fixed_by(footer_rows=later)
        are_few_texts = table.columns[0].type is ColumnType.TEXT and len(labels) <= _MAX_LISTED
        are_unique = labels.isdisjoint(["", *table.columns[0].header.split(" / ")])
        if are_few_texts and are_unique and self._count(labels) == len(wanted):
            return note.fixed_by(comment_labels=tuple(sorted(labels)))
        return note.fixed_by(comment_rows=wanted) if len(wanted) <= 10 * _MAX_LISTED else note

    def _count(self, texts: Collection[str]) -> int:
        """How many cells hold one of the texts."""
        arrays = chain.from_iterable(self._table.batches())
        return sum(int(is_among(values, texts).sum()) for values in arrays)


def _unexplained(lines: np.ndarray, notes: list[Note]) -> np.ndarray:
    """Which lines none of the notes is about."""
    starts = (note.line for note in notes if note.kind is NoteKind.OTHER_TABLE and note.line)
    named = [line for note in notes for line in note.lines]
    return (lines < min(starts, default=np.inf)) & ~np.isin(lines, named)


def _one_for_each_option(notes: Iterable[Note]) -> list[Note]:
    """Warnings that would leave rows out by the same list become one, as TOML has a key once."""
    joined: dict[object, Note] = {}
    for position, note in enumerate(notes):
        is_list = note.fix and note.setting in ("comment_labels", "comment_rows")
        if other := joined.get(key := note.setting if is_list else position):
            both = NoteKind.ODD_ROWS.of(*other.values, *note.values, line=other.line)
            joined[key] = both.fixed_by(**{note.setting: other.fix[0].value + note.fix[0].value})
        joined.setdefault(key, note)
    return [*joined.values()]


def _with_stray_rows(notes: list[Note], text: str, lines: list[int]) -> list[Note]:
    """One warning has them all, with any that stand right under the header."""
    kind = NoteKind.STRAY_ROWS
    note = next((n for n in notes if n.kind is kind), None) or kind.of(text, line=lines[0])
    return [*(n for n in notes if n is not note), note._replace(lines=(*note.lines, *lines))]

"""A header and its first records, with which each later row is compared."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import blank_rows
from source_files.tables.builder import TextBatch
from source_files.tables.layout.cells import Line, is_figure, is_period, is_value, is_word
from source_files.tables.layout.footnotes import OPENING, Footnotes
from source_files.tables.layout.header import Header, HeaderSearch

_LABELS_SEEN = 25
_YEARS = pa.array(list(map(str, range(1800, 2200))))


class Frame:
    """A header, and what the first records under it show."""

    def __init__(self, lines: Sequence[Line], header: Header, search: HeaderSearch) -> None:
        self.cells = header.cells
        self.width = len(header.cells)
        self.titles = [line.text for line in lines[: header.start]]
        self.rows = [n.cells for n in lines[header.start : header.end] if n.filled > 1]
        self.measures = [c for c in search.measures_under(header.data - 1) if c < self.width]
        self.records = lines[header.data :]
        self.label_column = min(map(_first_filled, lines[header.start :]), default=0)
        self.corner = header.cells[self.label_column] if self.label_column < self.width else ""
        self.named_width = self.width
        """A value from this column on means that a separator has cut a cell in two."""
        texts = {cell for row in self.rows for cell in row if cell}
        self.header_texts = {
            max(n for n, cell in enumerate(row) if cell): texts for row in self.rows
        }
        """By column, the texts that a repeat of the header would have there."""
        self.is_dated = any(
            is_period(cell) for row in self.rows for cell in row[self.label_column + 1 :]
        )
        if self.corner and self.is_dated:
            self.header_texts[self.label_column] = {self.corner}

    @cached_property
    def footnotes(self) -> Footnotes:
        records = (line for line in self.records[:_LABELS_SEEN] if line.filled > 1)
        labels = [
            n.texts[0] for n in records if not self.measures or any(map(is_value, n.cells[1:]))
        ]
        return Footnotes(self.width - self.label_column, labels)

    def is_plain_record(self, cells: list[str], text: str) -> bool:
        """Whether the row is surely a record, if nothing sets it apart. Most rows pass here."""
        if len(cells) != self.width:
            return False
        for column, texts in self.header_texts.items():
            if cells[column].strip() in texts:
                return False
        if self.is_dated and self.has_years(cells):
            return False
        if not (blanks := cells.count("") + cells.count(" ")):
            return True
        if self.width - blanks <= (2 if self.width > 3 else 1) or OPENING.match(text):
            return False
        return (
            bool(cells[self.label_column])
            or not self.measures
            or is_figure(cells[self.measures[0]])
        )

    def has_years(self, cells: Sequence[str]) -> bool:
        """Whether the row's first figures are periods in a series, as another header's would be."""
        first = [cells[column].strip() for column in self.measures[:2] if column < len(cells)]
        return len(first) == 2 and all(map(is_period, first)) and _is_series(first)

    def is_repeated_by(self, cells: list[str]) -> bool:
        """A block may repeat it in another order, or with its own name in the first cell."""
        cells = [cell.removeprefix("\ufeff") for cell in cells]
        return any(
            sorted(filter(None, cells)) == sorted(filter(None, row))
            or (sum(map(bool, row[1:])) > 2 and cells[1 : len(row)] == row[1:])
            for row in self.rows
        )

    def may_be_replaced_by(self, line: Line, follows_titles: bool) -> bool:
        """Whether the row has headings where the figures belong, and something sets it off."""
        cells = [cell for column in self.measures if (cell := line.cell(column))]
        if not cells or any(map(is_figure, cells)):
            return False
        has_corner = line.cell(self.label_column) == self.corner
        is_set_off = bool(line.gap or follows_titles or has_corner)
        if any(map(is_word, cells)):
            return is_set_off and line.filled > 1 and not line.has_figures
        if not all(map(is_period, cells)) or not (line.gap or line.filled > 1):
            return False
        return has_corner or (self.is_dated and (is_set_off or self.has_years(line.cells)))

    def is_replaced_by(self, lines: Sequence[Line], header: Header, search: HeaderSearch) -> bool:
        """Whether the header gives most columns of the figures under it a name of their own."""
        measures = search.measures_under(header.data - 1)
        names = [name for c in measures if c < len(header.cells) and (name := header.cells[c])]
        if not names or (len(set(names)) < len(names) and header.end - header.start == 1):
            return False
        if 2 * len(names) < len(measures) or not lines[header.data].has_figures:
            return False
        has_corner = bool(self.corner) and self.corner in header.cells
        is_apart = any(line.gap for line in lines[: header.start + 1])
        lacks_label = not lines[header.end - 1].cell(self.label_column)
        if all(map(is_period, names)):
            is_header = has_corner or _is_series(names) or (lacks_label and is_apart)
            return is_header and search.heads_values(header.end - 1)
        is_set_off = (is_apart or lacks_label) and (len(names) > 1 or header.start > 0)
        is_tall = header.end - header.start > 1
        return has_corner or (is_set_off and (is_tall or search.could_head(header.start)))

    def may_be_left_at(self, lines: Sequence[Line]) -> bool:
        """Whether a row that is set off heads rows of text, which no figures tell from records."""
        line, *following = lines
        if not following or following[0].gap or not all(map(is_word, line.texts)):
            return False
        if min(line.filled, following[0].filled) < 2:
            return False
        earlier = [
            record for record in self.records[:_LABELS_SEEN] if record.row.line < line.row.line
        ]
        return not any(
            cell and (any(map(str.isdigit, cell)) or cell == other.cell(column))
            for other in (*earlier, *following)
            for column, cell in enumerate(line.cells)
        )

    def may_have_header(self, batch: TextBatch) -> bool:
        """What `is_plain_record` looks for, in many rows at once."""
        for column, texts in self.header_texts.items():
            if pc.any(pc.is_in(batch[column], pa.array(list(texts)))).as_py():
                return True
        firsts = [batch[column] for column in self.measures[:2]]
        if not self.is_dated or len(firsts) < 2:
            return False
        are_years = pc.and_(*(pc.is_in(values, _YEARS) for values in firsts))
        pairs = zip(*(values.filter(are_years).to_pylist() for values in firsts), strict=True)
        return any(map(_is_series, pairs))

    def has_lone_label(self, batch: TextBatch) -> bool:
        """Whether a row has a word for its label, and nothing else."""
        is_lone = blank_rows(values for n, values in enumerate(batch) if n != self.label_column)
        return not all(map(is_figure, batch[self.label_column].filter(is_lone).to_pylist()))

    def has_records_after(self, is_blank: np.ndarray, batch: TextBatch) -> bool:
        """Whether a figure follows each blank row, and so no title or header."""
        following = np.flatnonzero(is_blank[:-1] & ~is_blank[1:]) + 1
        last = (batch[column].take(following).to_pylist() for column in self.measures[-1:])
        return bool(self.measures) and all(is_figure(cell) for cells in last for cell in cells)


def _first_filled(line: Line) -> int:
    return 0 if line.cells[0] else line.cells.index(line.texts[0])


def _is_series(periods: Sequence[str]) -> bool:
    """Whether they are dates, or years at even steps, and so no figures that look like years."""
    if not all(map(str.isdigit, periods)):
        return len(periods) > 1
    steps = {abs(int(b) - int(a)) for a, b in pairwise(periods)}
    return steps in ({1}, {5}, {10})

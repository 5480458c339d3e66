"""A block is a header and its records. A grid may stack several, which land as one table."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import blank_rows
from source_files.tables.builder import TextBatch
from source_files.tables.layout.footer import OPENING, Footnotes
from source_files.tables.layout.header import Header
from source_files.tables.layout.rows import (
    Line,
    is_figure,
    is_period,
    is_time_label,
    is_value,
    is_word,
    stripped,
)
from source_files.tables.layout.sample import Sample

_LABELS_SEEN = 25
_YEARS = pa.array(list(map(str, range(1800, 2200))))


class Block:
    """A header and its first records, with which each later row is compared."""

    def __init__(self, sample: Sample, header: Header) -> None:
        lines = sample.lines
        self.cells = header.cells
        self.width = len(header.cells)
        self.titles = [line.text for line in lines[: header.start]]
        self.rows = [n.cells for n in lines[header.start : header.end] if n.filled > 1]
        self.measures = [c for c in sample.measures_under(header.data - 1) if c < self.width]
        self.records = lines[header.data :]
        self.label_column = min((line.first_filled for line in lines[header.start :]), default=0)
        self.corner = header.cells[self.label_column] if self.label_column < self.width else ""
        self.named_width = self.width
        """A value from this column on means that a separator has cut a cell in two."""
        texts = {cell for row in self.rows for cell in row if cell}
        self.header_texts = {
            max(n for n, cell in enumerate(row) if cell): texts for row in self.rows
        }
        """By column, the texts that a repeat of the header would have there."""
        self.is_dated = any(any(map(is_period, row[self.label_column + 1 :])) for row in self.rows)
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
        if self.is_dated and self._has_years(cells):
            return False
        if all(cells) and " " not in cells:
            return True
        blanks = cells.count("") + cells.count(" ")
        if self.width - blanks <= (2 if self.width > 3 else 1) or OPENING.match(text):
            return False
        return (
            bool(cells[self.label_column])
            or not self.measures
            or is_figure(cells[self.measures[0]])
        )

    def overflows(self, cells: list[str]) -> bool:
        """Whether a separator inside a value has pushed the row's cells to the right."""
        if stripped("".join(cells[self.width :])):
            return True
        if len(cells) > self.width:
            figures = (cells[column].strip() for column in self.measures)
            return any(map(is_word, figures)) or bool(stripped("".join(cells[self.named_width :])))
        # Words beside the last figure of a row are a remark. They cannot be the rest of it.
        last, extra = cells[self.named_width - 1].strip(), cells[self.named_width].strip()
        is_remark = self.named_width - 1 in self.measures and not is_word(last) and is_word(extra)
        return bool(extra) and not is_remark

    def has_words_for_figures(self, line: Line) -> bool:
        """Whether the row has no label, and only words where the figures belong."""
        columns = [column for column, cell in enumerate(line.cells) if cell]
        return set(columns) <= set(self.measures) and all(map(is_word, line.texts))

    # Rows that may head another block

    def _has_years(self, cells: Sequence[str]) -> bool:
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
        return has_corner or (self.is_dated and (is_set_off or self._has_years(line.cells)))

    def is_replaced_by(self, sample: Sample, header: Header) -> bool:
        """Whether `header` opens a block: it gives most measures under it a name of their own."""
        lines, measures = sample.lines, sample.measures_under(header.data - 1)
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
            return is_header and sample.heads_values(header.end - 1)
        is_set_off = (is_apart or lacks_label) and (len(names) > 1 or header.start > 0)
        is_tall = header.end - header.start > 1
        return has_corner or (is_set_off and (is_tall or sample.could_head(header.start)))

    def may_head_other_table(self, lines: Sequence[Line]) -> bool:
        """Whether a row that is set off heads rows of text, which no figures tell from records."""
        line, *following = lines
        if not following or following[0].gap or not all(map(is_word, line.texts)):
            return False
        if min(line.filled, following[0].filled) < 2:
            return False
        earlier = [record for record in self.records[:_LABELS_SEEN] if record.number < line.number]
        return not any(
            cell and (any(map(str.isdigit, cell)) or cell == other.cell(column))
            for other in (*earlier, *following)
            for column, cell in enumerate(line.cells)
        )

    # The same questions, about many rows at once

    def may_have_header(self, batch: TextBatch) -> bool:
        """Whether a row repeats the header, or has years where the figures belong."""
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


class Placement:
    """Where the cells of a later block go: under the same header, or else in a new column."""

    def __init__(self, headers: list[str], first: Block, block: Block) -> None:
        """`headers` are the whole table's, and grow."""
        measures, own, own_measures = first.measures, block.cells, block.measures
        self._headers, self._own = headers, own
        places = dict(zip(_with_turns(headers), range(len(headers)), strict=True))
        self._places = {
            n: places[key] for n, key in enumerate(_with_turns(own)) if key[0] and key in places
        }
        figures = [own[column] for column in own_measures if column < len(own)]
        self.is_akin = any(c in self._places for c in own_measures) or all(
            map(is_time_label, figures)
        )
        taken = set(self._places.values())
        for column, (header, other) in enumerate(zip(own, headers, strict=False)):
            are_labels = column not in measures and column not in own_measures
            may_be_same_labels = are_labels and (self.is_akin or not header or not other)
            are_alike = may_be_same_labels or not (header or other)
            if are_alike and column not in self._places and column not in taken:
                self._places[column] = column

    @property
    def is_same(self) -> bool:
        return all(self._places.get(column) == column for column in range(len(self._own)))

    def places_of(self, columns: Collection[int]) -> list[int]:
        return [place for column, place in self._places.items() if column in columns]

    def placed(self, cells: Sequence[str]) -> list[str]:
        placed = [""] * len(self._headers)
        for column, cell in enumerate(cells):
            if cell.strip():
                if column not in self._places:
                    self._places[column] = len(self._headers)
                    self._headers.append(self._own[column])
                    placed.append("")
                placed[self._places[column]] = cell
        return placed


def _is_series(periods: Sequence[str]) -> bool:
    """Whether they are dates, or years at even steps, and so no figures that look like years."""
    if not all(map(str.isdigit, periods)):
        return len(periods) > 1
    steps = {abs(int(b) - int(a)) for a, b in pairwise(periods)}
    return steps in ({1}, {5}, {10})


def _with_turns(headers: Sequence[str]) -> list[tuple[str, int]]:
    """Each header, with how often it has stood so far."""
    turns: Counter[str] = Counter()
    keys = []
    for header in headers:
        key = " ".join(header.casefold().split())
        turns[key] += 1
        keys.append((key, turns[key]))
    return keys

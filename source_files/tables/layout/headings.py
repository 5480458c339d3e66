"""A header's rows become one text for each column, and what later rows are compared with."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from source_files.tables.builder import TableBuilder
from source_files.tables.column_names import plain_name
from source_files.tables.layout.rows import (
    Line,
    Merges,
    is_period,
    is_time_label,
    is_word,
    stripped,
)
from source_files.tables.layout.sample import Sample
from source_files.tables.notes import NoteKind
from source_files.tables.typing.column_types import CODE_NAME

_NAMES_OF_LABELS = ("name", "nombre", "region", "country", "state", "town", "city", "place")


class Heading:
    """The header on the stated lines, with the titles above it and the first records under it."""

    def __init__(
        self, sample: Sample, numbers: Collection[int], separator: str, builder: TableBuilder
    ) -> None:
        levels = sample.indexes_of(numbers)
        start, end = (levels[0], levels[-1] + 1) if levels else (0, 0)
        self.sample = sample
        self.titles, self.records = sample.lines[:start], sample.lines[end:]
        self.lines = [sample.lines[index] for index in levels]
        cells = [""] * max(len(line.cells) for line in sample.lines)
        if levels:
            cells = joined(self.lines, sample.merges, sample.values_under(end - 1))
        self.cells = _widened(cells, self.records, separator, builder) if separator else cells
        stated = builder.options.field_names
        self._headers = [*stated, *self.cells[len(stated) :]]
        self.width = self.named_width = len(self.cells)
        """A value from `named_width` on means that a separator has cut a cell in two."""
        if separator and len(levels) == 1:
            self.named_width = max(_named_width(self.cells, self.records), len(stated))
        self.measures = [n for n in sample.measures_under(end - 1) if n < self.width]
        self.label_column = min(line.first_filled for line in sample.lines[start:])
        self.corner = self.cells[self.label_column] if self.label_column < self.width else ""
        self._rows = [line for line in self.lines if line.filled > 1]
        self._first_texts = {line.texts[0] for line in self._rows}
        self.is_dated = any(any(map(is_period, line.texts)) for line in self._rows)
        texts = {text for line in self._rows for text in line.texts}
        self.last_texts = {line.last_filled: texts for line in self._rows}
        """By column, the texts of which a repeat of the header has one there, in any order."""

    @property
    def names(self) -> list[str]:
        """The names by which `fill_down` knows the columns."""
        return [plain_name(header) or f"column_{n}" for n, header in enumerate(self._headers, 1)]

    def is_repeated_by(self, label: str, cells: list[str]) -> bool:
        if label.removeprefix("\ufeff") not in self._first_texts:
            return False
        cells = [stripped(cell).removeprefix("\ufeff") for cell in cells]
        return any(cells == line.cells for line in self._rows)

    def may_be_echoed_by(self, cells: list[str]) -> bool:
        for column, texts in self.last_texts.items():  # noqa: SIM110  A generator is slower.
            if cells[column].strip() in texts:
                return True
        return False

    def is_echoed_by(self, line: Line) -> bool:
        """Whether the row repeats one of the header, perhaps with a corner of its own."""
        start = self.label_column + 1
        names = list(filter(None, line.cells[start:]))
        may_differ = len(names) > 1 and bool(self.measures)
        return self.is_repeated_by(line.texts[0], line.cells) or any(
            may_differ and line.cells[start:] == row.cells[start:] for row in self._rows
        )

    def has_texts_of(self, line: Line) -> bool:
        """Whether the row echoes the header, or has its names in another order."""
        texts = sorted(text.removeprefix("\ufeff") for text in line.texts)
        return self.is_echoed_by(line) or any(texts == sorted(row.texts) for row in self._rows)

    def is_overrun_by(self, cells: list[str]) -> bool:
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


def joined(levels: Sequence[Line], merges: Merges, with_values: Collection[int]) -> list[str]:
    """The headings over each column, from the top down: `Women / 2020`."""
    if len(levels) == 1:
        return list(levels[0].cells)
    width = max(len(level.cells) for level in levels)
    grid = [[level.cell(column) for column in range(width)] for level in levels]
    borders: set[int] = set()
    spread = []
    for depth, (level, cells) in enumerate(zip(levels[:-1], grid, strict=False)):
        reaches = _reaches(cells, level.number, merges, grid[depth + 1 :], borders)
        spread.append(headings := [""] * width)
        for start, reach in reaches.items():
            headings[reach.start : reach.stop] = [cells[start]] * len(reach)
            borders |= {reach.start, reach.stop}
    headers = []
    for column in range(width):
        # A column with no values and no heading of its own only sets the others apart.
        is_written_over = any(cells[column] for cells in grid)
        only_carries = column not in with_values and _is_centered(spread, grid, column)
        path = [level[column] for level in (*spread, grid[-1]) if level[column]]
        words = [word for before, word in pairwise(["", *path]) if word != before]
        headers.append(" / ".join(words) if is_written_over and not only_carries else "")
    return headers


def _is_centered(spread: list[list[str]], grid: list[list[str]], column: int) -> bool:
    """Whether the column only carries a heading that belongs to those on both sides of it."""
    return not grid[-1][column] and any(
        cells[column] and column and not cells[column - 1] and level[column - 1] == cells[column]
        for level, cells in zip(spread, grid, strict=False)
    )


def _reaches(
    cells: list[str], line: int, merges: Merges, below: list[list[str]], borders: set[int]
) -> dict[int, range]:
    """The columns that each heading of one row stands over, by the column that it is written in."""
    starts = [column for column, cell in enumerate(cells) if cell]
    merged = {
        c: range(c, min(merges[line, c][1] + 1, len(cells))) for c in starts if (line, c) in merges
    }
    runs = _runs(lowest := below[-1])
    by_run = [[column for column in run if cells[column]] for run in runs]
    heads_runs = {found[0]: run for found, run in zip(by_run, runs, strict=True) if len(found) == 1}
    # A heading after the last name of a run is not centered over it: it opens the next group.
    are_centered = all(any(lowest[column : run.stop]) for column, run in heads_runs.items())
    are_headed_singly = all(borders.issuperset(run) for run in runs)
    if len(heads_runs) < len(runs) or not are_centered or are_headed_singly:
        heads_runs = {}
    # Where some headings are merged, one that is not stands over its own column alone.
    has_merges = any(len(reach) > 1 for reach in merged.values())
    # Where names wrap over the rows, a word is part of the name under it, and heads no group.
    names = [" ".join(filter(None, column)) for column in zip(*below, strict=True)]
    counts = Counter(names)
    needs_group = [bool(name) and (counts[name] > 1 or is_time_label(name)) for name in names]
    is_wrapped = any(names[column] and column + 1 in starts for column in starts if column)
    reaches = {}
    for start, following in pairwise([*starts, len(cells)]):
        stop = min(borders.intersection(range(start + 1, following)), default=following)
        if has_merges or (is_wrapped and not any(needs_group[start + 1 : stop])):
            stop = start + 1
        if start in heads_runs and start not in merged:
            reaches[start] = heads_runs[start]
        else:
            reaches[start] = merged.get(start, range(start, stop))
    return reaches


def _runs(cells: list[str]) -> list[range]:
    """The groups of the lowest row, if it repeats itself: `n, %, n, %`."""
    counts = Counter(filter(None, cells))
    opener = next((cell for cell in cells if counts[cell] > 1), None)
    starts = [column for column, cell in enumerate(cells) if cell == opener]
    if not starts:
        return []
    runs = [range(start, stop) for start, stop in pairwise(starts)]
    # What follows the last group, such as a total, is no part of it.
    known = {"", *cells[starts[0] : starts[-1]]}
    are_alike = len({tuple(filter(None, cells[run.start : run.stop])) for run in runs}) == 1
    is_whole = known <= {"", *cells[starts[-1] :]}
    others = (c for c in range(starts[-1], len(cells)) if cells[c] not in known)
    end = next(others, len(cells)) if are_alike and is_whole else len(cells)
    return [*runs, range(starts[-1], end)]


def _widened(
    names: list[str], records: Sequence[Line], separator: str, builder: TableBuilder
) -> list[str]:
    """A CSV's header, with a blank for each column that all records have and it does not name."""
    named = len(names)
    if stated := builder.options.field_names:
        return names + [""] * (len(stated) - named)
    if not (lengths := [len(line.cells) for line in records if any(line.cells[named:])]):
        return names
    [(width, count)] = Counter(lengths).most_common(1)
    rows = [line for line in records if line.filled > 1]
    if count < 2 or count <= 0.9 * len(rows) or _has_cut_cells(rows, width - named, separator):
        return names
    if width == named + 1 and _are_row_names(names[0], rows):
        builder.note(NoteKind.SHORT_HEADER.of(named, width, "last"))
        return ["", *names]
    builder.note(NoteKind.SHORT_HEADER.of(named, width, "first"))
    return names + [""] * (width - named)


def _has_cut_cells(rows: Sequence[Line], extra: int, separator: str) -> bool:
    """Whether the extra cells may be the decimals of numbers that were written with a comma."""
    return separator == "," and all(
        sum(a.lstrip("-").isdigit() and b.isdigit() for a, b in pairwise(line.cells)) >= extra
        for line in rows
    )


def _are_row_names(first_header: str, rows: Sequence[Line]) -> bool:
    """R writes a name or a number before each row, and nothing above it."""
    firsts, name = [line.cells[0] for line in rows], plain_name(first_header)
    if len(set(firsts)) < len(firsts) or CODE_NAME.search(name) or name in _NAMES_OF_LABELS:
        return False
    are_numbered = firsts == [str(n) for n in range(1, len(rows) + 1)]
    return are_numbered or all(is_word(n.cells[0]) and not is_word(n.cells[1]) for n in rows)


def _named_width(names: Sequence[str], records: Sequence[Line]) -> int:
    """A header may end in separators. If most rows do too, there is no column there."""
    named = max((n for n, cell in enumerate(names, 1) if cell), default=len(names))
    if named < len(names) and sum(bool(n.cell(named)) for n in records) <= len(records) / 2:
        return named
    return len(names)

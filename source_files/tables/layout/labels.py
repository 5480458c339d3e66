"""Labels that are written once for several rows: merged, left blank below, or as a heading."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from source_files.tables.builder import TableBuilder
from source_files.tables.column_names import plain_name
from source_files.tables.layout.blocks import Block
from source_files.tables.layout.rows import Line, Merges, RowStream, is_figure, is_word
from source_files.tables.notes import NoteKind

_REMARK = re.compile(r"(^|_)((foot)?not[ae]|remark|comment|flag|observacion(es)?)s?$")
_FIRST_ROWS = 15
_ROWS_COMPARED = 500
_MAX_LEVELS = 3
_NEARLY_ALL = 0.8
_SECTION_COLUMN = "_section"
_SEARCHES_FOR_SECTIONS = 3
_MAX_QUOTED = 3
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")


class Labels:
    """Puts a label on each row that its merged cell covers, or whose blank cell means "ditto"."""

    def __init__(
        self, builder: TableBuilder, merges: Merges, block: Block, stream: RowStream
    ) -> None:
        self._builder = builder
        self._merged_from: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for (line, column), (last_line, _) in merges.items():
            if last_line > line:
                self._merged_from[line].append((column, last_line))
        self._merged: dict[int, tuple[int, str]] = {}
        self._dittos: dict[int, str] = {}
        self._inner: int | None = None
        self._has_noted_figure = False
        self._find_dittos(block, stream)
        self.has_any = bool(self._merged_from or self._dittos)

    def _find_dittos(self, block: Block, stream: RowStream) -> None:
        """Choose the columns to fill down, from the first records and those after them."""
        names = [plain_name(header) or f"column_{n}" for n, header in enumerate(block.cells, 1)]
        options = self._builder.options
        names[: len(options.field_names)] = map(plain_name, options.field_names)
        if options.fill_down is not None:
            stated = set(map(plain_name, options.fill_down))
            self._dittos = {n: "" for n, name in enumerate(names) if name in stated}
            if unknown := stated.difference(names):
                self._builder.note(NoteKind.NO_SUCH_COLUMN.of(*sorted(unknown)))
            return
        if options.keep_all_rows or not _outer_columns(block.records[:_FIRST_ROWS]):
            return
        records = [line for line in stream.peek(_ROWS_COMPARED) if line.filled > 1]
        outer = _outer_columns(records)
        merged = {c for line in records for c, _ in self._merged_from.get(line.number, ())}
        if not outer or outer.stop >= len(names) or merged.intersection(outer):
            return
        groups = _groups(records, outer)
        if _repeat_each_other(groups) and not _REMARK.search(names[outer[0]]):
            self._dittos, self._inner = dict.fromkeys(outer, ""), outer.stop
            for column in outer:
                self._builder.note(NoteKind.FILLED_DOWN.of(column=names[column]))
        elif _are_distinct([label for line in records if (label := line.cell(outer[0]))]):
            label = records[0].cell(outer[0])
            self._builder.note(NoteKind.SPARSE_LABELS.of(label, column=names[outer[0]]))

    def forget(self) -> None:
        """Start a new block, into which no label is filled down."""
        self._dittos = dict.fromkeys(self._dittos, "")

    def filled_in(self, line: int, cells: list[str]) -> list[str]:
        cells = list(cells)
        for column, (last_line, label) in list(self._merged.items()):
            if line > last_line:
                del self._merged[column]
            elif not cells[column].strip():
                cells[column] = label
        for column, last_line in self._merged_from.get(line, ()):
            if column < len(cells) and self._is_label(line, cells, column):
                self._merged[column] = last_line, cells[column]
        is_new_group = False
        for column, label in self._dittos.items():
            if cells[column].strip() or (is_new_group and self._inner is not None):
                self._dittos[column], is_new_group = cells[column], True
            elif self._inner is None or cells[self._inner].strip():
                cells[column] = label
        return cells

    def _is_label(self, line: int, cells: list[str], column: int) -> bool:
        """Whether to repeat a merged cell on its rows. A repeated figure would be summed twice."""
        cell, is_first = cells[column].strip(), not any(map(str.strip, cells[:column]))
        is_before_word = column + 1 < len(cells) and is_word(cells[column + 1].strip())
        if is_first or is_before_word or not is_figure(cell):
            return True
        if not self._has_noted_figure:
            self._builder.note(NoteKind.MERGED_FIGURE.of(cell, line=line))
            self._has_noted_figure = True
        return False


def _outer_columns(lines: Sequence[Line]) -> range:
    """The first columns, if they are often blank and the next holds a label on nearly every row."""
    records = [line for line in lines if line.filled > 1]
    if len(records) < 4 or all(line.cells[0] for line in records):
        return range(0)
    first = records[0].first_filled
    for inner in range(first, first + _MAX_LEVELS + 1):
        cells = [cell for line in records if (cell := line.cell(inner))]
        if len(cells) >= _NEARLY_ALL * len(records):
            are_labels = not any(is_figure(cell) and len(cell) > 2 for cell in cells)
            is_first = not any(any(line.cells[:first]) for line in records)
            return range(first, inner) if are_labels and is_first else range(0)
    return range(0)


def _groups(records: Sequence[Line], outer: range) -> list[list[str]]:
    """The inner labels under each outer one."""
    groups: list[list[str]] = []
    for line in records:
        if any(line.cell(column) for column in outer):
            groups.append([])
        groups[-1] += filter(None, [line.cell(outer.stop)])
    return groups


def _repeat_each_other(groups: list[list[str]]) -> bool:
    """Whether the labels recur as months do under each year: once in a group, and in others."""
    counts = Counter(label for group in groups for label in group)
    repeated = sum(count for count in counts.values() if count > 1)
    has_no_twins = all(len(set(group)) == len(group) for group in groups)
    return has_no_twins and 2 * repeated > counts.total() and sum(len(g) > 1 for g in groups) > 1


def _are_distinct(labels: list[str]) -> bool:
    return len(set(labels)) == len(labels) > 1


class _Section(NamedTuple):
    first_row: int
    titles: list[str]
    corner: str
    """The first cell of its block's header."""
    headings: list[str]


class Sections:
    """What tells rows apart that have the same label: titles, and headings among the rows."""

    def __init__(self, builder: TableBuilder, first: Block) -> None:
        self._builder = builder
        self._sections = [_Section(0, first.titles, first.corner, [])]
        self._most_titles = 0
        self._has_headings = bool(builder.options.section_column)
        self.searches_left = _SEARCHES_FOR_SECTIONS

    @property
    def has_several(self) -> bool:
        return self._sections[-1].first_row > 0

    def is_heading(self, line: Line, record: Line, block: Block, stream: RowStream) -> bool:
        """Whether a lone cell heads the next records, as `Men` and `Women` head the same ages."""
        if line.filled > 1 or not block.measures or is_figure(line.text):
            return False
        if not self._has_headings and self.searches_left and line.cells[block.label_column]:
            self.searches_left -= 1
            self._has_headings = _has_like_sections([line, record, *stream.peek(_ROWS_COMPARED)])
        return block.has_words_for_figures(line) or self._has_headings

    def open_block(self, first_row: int, titles: list[str], corner: str) -> None:
        last = self._sections[-1]
        if (titles, corner) != (last.titles[len(last.titles) - len(titles) :], last.corner):
            self._sections.append(_Section(first_row, titles, corner, []))
            self._most_titles = max(self._most_titles, len(titles))

    def open_section(self, first_row: int, headings: list[str]) -> None:
        """Headings take the place of as many of the innermost ones before them."""
        last = self._sections[-1]
        path = [*last.headings[: -len(headings)], *headings]
        self._sections.append(last._replace(first_row=first_row, headings=path))

    def add_column(self, headers: list[str]) -> None:
        """Add a column of headings, if the rows would be misread without it."""
        stated, others = self._builder.options.section_column, self._sections[1:]
        if not others:
            return
        # The first block's titles open with those of the whole table.
        titles = [s.titles[max(0, len(s.titles) - self._most_titles) :] for s in self._sections]
        common = set(titles[0]).intersection(*titles)
        corners = list(dict.fromkeys(section.corner for section in self._sections))
        labels = []
        for section, own in zip(self._sections, titles, strict=True):
            corner = section.corner if len(corners) > 1 else ""
            path = [*(title for title in own if title not in common), corner, *section.headings]
            labels.append(" / ".join(filter(None, path)))
        has_only_corners = not any(s.headings for s in others) and common.issuperset(chain(*titles))
        if has_only_corners and not stated and not any(map(_YEAR.search, corners)):
            if len(corners) > 1:
                self._builder.note(NoteKind.UNLABELLED_BLOCKS.of(*corners[:_MAX_QUOTED]))
            return
        runs = dict(zip((section.first_row for section in self._sections), labels, strict=True))
        if len(runs) > 1:
            self._builder.add_runs(len(headers), list(runs), list(runs.values()))
            headers.append(stated or _SECTION_COLUMN)


def _has_like_sections(lines: Sequence[Line]) -> bool:
    """Whether different lone cells stand above records with the same label, and label none."""
    labels = {line.texts[0] for line in lines if line.filled > 1}
    openings = {
        (line.text, record.texts[0])
        for line, record in pairwise(lines)
        if line.filled == 1 < record.filled and line.text not in labels
    }
    return len({label for _, label in openings}) < len(openings)

"""Lands a grid's rows as its dialect says. Nothing here guesses."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from source_files.tables.arrays import blank_rows, is_among, size_of
from source_files.tables.builder import TableBuilder
from source_files.tables.column_names import plain_name
from source_files.tables.layout.headings import Heading
from source_files.tables.layout.rows import Merges, first_text, is_figure, is_word, stripped
from source_files.tables.layout.stream import Item, RowBatch, RowStream
from source_files.tables.notes import NoteKind
from source_files.tables.table import GridRow, Reason, SetAside, SourceTable

_BATCH_BYTES = 1 << 20


class Reader:
    def __init__(
        self, stream: RowStream, heading: Heading, merges: Merges, builder: TableBuilder
    ) -> None:
        self._stream, self._layout = stream, stream.layout
        self._heading, self._builder = heading, builder
        self._labels = _Labels(heading.names, merges, builder)
        self._last_header_row = max(self._layout.header_rows, default=0)
        self._rows: list[list[str]] = []
        self._lines: list[int] = []
        self._size = self._short_rows = self._first_short_line = 0
        self._headings: list[tuple[int, int, str]] = []
        """For each row that may head a section: the rows landed before it, its line, its text."""
        self._footer: list[int] = []

    def read(self, items: Iterable[Item]) -> SourceTable:
        for item in items:
            if not isinstance(item, RowBatch):
                self._take_row(item)
            elif not self._took_whole(item):
                self._stream.open(item)
        self._flush()
        builder, headers = self._builder, self._heading.cells
        if self._short_rows:
            builder.note(NoteKind.SHORT_ROWS.of(self._short_rows, line=self._first_short_line))
        builder.detected |= self._options()
        if sections := self._sections():
            builder.add_runs(len(headers), list(sections), list(sections.values()))
            return builder.finish([*headers, str(builder.options.section_column)], len(headers))
        return builder.finish(headers)

    def _take_row(self, row: GridRow | SetAside) -> None:
        layout, line = self._layout, row.line
        if not (label := first_text(row.cells)):
            return
        if line <= self._last_header_row or line in layout.section_rows:
            self._headings.append((self._builder.row_count + len(self._rows), line, label))
            self._labels.forget()
        if reason := layout.reason_to_skip(row):
            self._set_aside(reason.of(row))
        elif isinstance(row, SetAside):
            self._set_aside(row)
        elif line <= self._last_header_row:
            if line not in layout.header_rows:
                reason = Reason.TITLE if line < min(layout.header_rows) else Reason.METADATA
                self._set_aside(reason.of(row))
        elif line in layout.section_rows:
            self._set_aside(Reason.TITLE.of(row))
        elif self._heading.is_repeated_by(label, row.cells):
            self._set_aside(Reason.HEADER.of(row))
        else:
            self._footer.clear()
            self._land(row)

    def _set_aside(self, row: SetAside) -> None:
        self._builder.set_aside(row)
        self._footer.append(row.line)

    def _land(self, row: GridRow) -> None:
        cells, heading = row.cells, self._heading
        if len(cells) > heading.named_width and heading.is_overrun_by(cells):
            count = max(n for n, cell in enumerate(cells, 1) if stripped(cell))
            count = count if count > heading.named_width else len(cells)
            self._builder.set_aside(Reason.TOO_LONG.of(row, count, heading.named_width))
            return
        if len(cells) != heading.width:
            if len(cells) < heading.named_width:
                self._short_rows += 1
                self._first_short_line = self._first_short_line or row.line
            cells = cells[: heading.width] + [""] * (heading.width - len(cells))
        if self._labels:
            cells = self._labels.filled_in(row.line, cells)
        self._rows.append(cells)
        self._lines.append(row.line)
        self._size += len("".join(cells)) + 4 * len(cells)
        if self._size > _BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._builder.add_columns(zip(*self._rows, strict=True))
            self._builder.add_lines(self._lines)
            self._rows, self._lines, self._size = [], [], 0

    def _took_whole(self, parsed: RowBatch) -> bool:
        """Take the batch as it is, unless the dialect has something to say of one of its rows."""
        layout, heading, lines = self._layout, self._heading, parsed.lines
        named = (*layout.comment_rows, *layout.section_rows, layout.next_table_row or 0)
        if self._labels or layout.mark or any(lines[0] <= line <= lines[-1] for line in named):
            return False
        columns = list(map(self._builder.tidy, parsed.columns))
        batch = columns[: heading.width]
        if len(batch) < heading.width or any(map(size_of, columns[heading.named_width :])):
            return False
        if layout.labels and any(is_among(values, layout.labels).any() for values in batch):
            return False
        if any(is_among(batch[n], texts).any() for n, texts in heading.last_texts.items()):
            return False
        if (is_blank := blank_rows(batch)).any():
            batch, lines = [each.filter(~is_blank) for each in batch], np.array(lines)[~is_blank]
        if len(lines):
            self._flush()
            self._footer.clear()
            self._builder.add(batch)
            self._builder.add_lines(lines)
        return True

    def _options(self) -> dict[str, object]:
        """The layout as reading options. Footnotes are counted from the end, as files grow."""
        layout, stated = self._layout, self._builder.options
        footer = set() if layout.next_table_row else set(self._footer)
        if not self._builder.row_count or footer.isdisjoint(layout.comment_rows):
            footer = set()
        return {
            "header_rows": layout.header_rows,
            "comment_rows": tuple(sorted(layout.comment_rows.keys() - footer)),
            "footer_rows": len(footer) or stated.footer_rows,
            "section_rows": tuple(sorted(layout.section_rows)) or None,
            "next_table_row": layout.next_table_row,
            "keep_all_rows": True,
        }

    def _sections(self) -> dict[int, str]:
        """Each section's headings, by its first row. They replace as many of the innermost ones."""
        headings = [each for each in self._headings if each[1] in self._layout.section_rows]
        sections, path = {0: ""}, list[str]()
        for first_row, group in groupby(headings, key=lambda each: each[0]):
            texts = [text for _, _, text in group]
            path = [*path[: -len(texts)], *texts]
            sections[first_row] = " / ".join(path)
        return sections if headings else {}


class _Labels:
    """Repeats a label on the rows that its merged cell covers, and in the `fill_down` columns."""

    def __init__(self, names: Sequence[str], merges: Merges, builder: TableBuilder) -> None:
        self._builder = builder
        self._merged_from: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for (line, column), (last_line, _) in merges.items():
            if last_line > line:
                self._merged_from[line].append((column, last_line))
        self._merged: dict[int, tuple[int, str]] = {}
        self._has_noted_figure = False
        self._above: dict[int, str] = {}
        if stated := set(map(plain_name, builder.options.fill_down or ())):
            self._above = {n: "" for n, name in enumerate(names) if name in stated}
            if unknown := stated.difference(names):
                builder.note(NoteKind.NO_SUCH_COLUMN.of(*sorted(unknown)))

    def __bool__(self) -> bool:
        return bool(self._merged_from or self._above)

    def forget(self) -> None:
        """Start a new section, into which no label is filled down."""
        self._above = dict.fromkeys(self._above, "")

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
        for column, label in self._above.items():
            cells[column] = self._above[column] = cells[column].strip() or label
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

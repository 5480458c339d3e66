"""The rows under a header: records, headings, further headers, and footnotes."""

import re
from collections import deque
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from source_files.tables.arrays import blank_rows, size_of
from source_files.tables.builder import TableBuilder
from source_files.tables.layout.cells import Line, is_figure, is_value, is_word, stripped
from source_files.tables.layout.footnotes import OPENING
from source_files.tables.layout.frame import Frame
from source_files.tables.layout.header import Header, HeaderSearch, is_total
from source_files.tables.layout.headings import Spans
from source_files.tables.layout.labels import Labels
from source_files.tables.layout.sections import Placement, Sections
from source_files.tables.layout.stream import Block, RowStream
from source_files.tables.notes import NoteKind
from source_files.tables.table import GridRow, Reason, SetAside

_MAX_HELD_ROWS = 200
_MAX_TITLES = 6
_MAX_OTHER_TABLES = 5
_ROWS_OF_NEW_BLOCK = 25
_ROWS_OF_SECTIONS = 500
_ROWS_OF_SUMMARY = 4
_SEARCHES_FOR_SECTIONS = 3
_BATCH_BYTES = 1 << 20


class Body:
    """A row with little in it is held back, until what follows shows what it is."""

    def __init__(
        self, builder: TableBuilder, stream: RowStream, frame: Frame, spans: Spans, usual_gap: int
    ) -> None:
        self.headers = list(frame.cells)
        self._builder, self._stream, self._spans = builder, stream, spans
        self._first_frame = frame
        self._usual_gap = usual_gap
        self._keeps_all = builder.options.keep_all_rows
        self._placement: Placement | None = None
        self._placements: list[Placement] = []
        self._labels = Labels(builder, spans)
        self._labels.find_dittos(frame.cells, frame.records, stream)
        self._sections = Sections(frame.titles, frame.corner)
        self._has_headings = bool(builder.options.section_column)
        self._searches_left = _SEARCHES_FOR_SECTIONS
        self._rows: list[list[str]] = []
        self._size = self._gap = 0
        self._last_rows: deque[GridRow] = deque(maxlen=_ROWS_OF_SUMMARY)
        self._held: deque[Line] = deque()
        self._other_headers: list[Line] = []
        self._short_rows = self._first_short_line = 0
        self._frame = frame

    def read(self) -> None:
        for item in self._stream:
            if isinstance(item, GridRow):
                self._take_row(item)
            elif isinstance(item, SetAside):
                self._builder.set_aside(item)
            elif not self._took_whole(item):
                self._stream.open(item)
        notes = self._land_all_but_footnotes(list(self._held))
        if len(self._rows) > 1 and not self._keeps_all:
            self._deal_with_total(len(notes))
        self._flush()
        self._set_aside(Reason.FOOTNOTE, notes)
        if notes and not self._row_count:
            self._builder.note(NoteKind.ONLY_FOOTNOTES.of(notes[0].text, line=notes[0].row.line))
        self._warn_of_other_tables(notes)
        if self._short_rows:
            self._builder.note(
                NoteKind.SHORT_ROWS.of(self._short_rows, line=self._first_short_line)
            )
        for placement in self._placements:
            self._builder.fractions.update(placement.places_of(self._builder.fractions))
        self._sections.add_column(self._builder, self.headers)

    def _take_row(self, row: GridRow) -> None:
        cells = row.cells
        text = "".join(cells)
        if not stripped(text):
            self._gap += 1
            return
        gap = self._gap - self._usual_gap if self._gap > self._usual_gap else 0
        self._gap = 0
        if not (gap or self._held) and self._frame.is_plain_record(cells, text):
            self._land(row, len(text))
        else:
            self._take_line(Line.of(row, gap))

    def _take_line(self, line: Line) -> None:
        frame = self._frame
        if self._keeps_all:
            if line.cells in frame.rows:
                self._set_aside(Reason.HEADER, [line])
            else:
                self._land_line(line)
        elif self._took_header(line):
            return
        elif self._frame.footnotes.may_be_one(line, bool(line.gap or self._held)):
            self._held.append(line)
            if len(self._held) > _MAX_HELD_ROWS:
                self._land_line(self._held.popleft())
        elif self._is_over_figures(line):
            self._release(line)
            self._set_aside(Reason.METADATA, [line])
        else:
            self._release(line)
            self._land_line(line)

    # Rows that were held, and turn out to have records after them

    def _release(self, record: Line | None) -> None:
        held, self._held = self._held, deque()
        headings = []
        for line in held:
            if self._frame.footnotes.has_caption(line):
                self._set_aside(Reason.FOOTNOTE, [line])
            elif record and line.filled == 1 and self._is_heading(line, record):
                is_unit = self._is_over_figures(line)
                self._set_aside(Reason.METADATA if is_unit else Reason.TITLE, [line])
                headings.append(line.text)
            else:
                self._land_line(line)
        if headings:
            self._sections.open_section(self._row_count, headings)

    def _is_heading(self, line: Line, record: Line) -> bool:
        """Whether a lone cell heads the next records, as `Men` and `Women` head the same ages."""
        if not self._frame.measures or is_figure(line.text):
            return False
        if not self._has_headings and self._searches_left and line.cells[self._frame.label_column]:
            self._searches_left -= 1
            following = [line, record, *self._stream.peek(_ROWS_OF_SECTIONS)]
            self._has_headings = _has_like_sections(following)
        return self._is_over_figures(line) or self._has_headings

    def _is_over_figures(self, line: Line) -> bool:
        """Whether the row has no label, and only words where the figures belong."""
        columns = [column for column, cell in enumerate(line.cells) if cell]
        return set(columns) <= set(self._frame.measures) and all(map(is_word, line.texts))

    def _land_all_but_footnotes(self, lines: Sequence[Line]) -> Sequence[Line]:
        start = self._frame.footnotes.start_among(lines) if lines else 0
        for line in lines[:start]:
            if self._is_over_figures(line):
                self._set_aside(Reason.FOOTNOTE, [line])
            else:
                self._land_line(line)
        return lines[start:]

    # Further headers

    def _took_header(self, line: Line) -> bool:
        frame = self._frame
        may_repeat = any(line.cell(column) in texts for column, texts in frame.header_texts.items())
        repeats = may_repeat and frame.is_repeated_by(line.cells)
        if repeats and not self._held and frame.rows == [line.cells] and frame.cells == line.cells:
            self._set_aside(Reason.HEADER, [line])
            return True
        if repeats or frame.may_be_replaced_by(line, bool(self._held)):
            lines = [*self._held, line, *self._stream.peek(_ROWS_OF_NEW_BLOCK)]
            search = HeaderSearch(lines, self._spans)
            header = search.around(len(self._held))
            if repeats or frame.is_replaced_by(lines, header, search):
                self._open_block(lines, header, search)
                return True
        self._look_for_other_table(line)
        return False

    def _look_for_other_table(self, line: Line) -> None:
        titles = [held for held in self._held if held.filled == 1]
        is_set_off = line.gap or (len(titles) == len(self._held) and any(n.gap for n in titles))
        if (
            is_set_off
            and self._row_count
            and len(self._other_headers) <= _MAX_OTHER_TABLES
            and self._frame.may_be_left_at([line, *self._stream.peek(_ROWS_OF_NEW_BLOCK)])
        ):
            self._other_headers.append(line)

    def _warn_of_other_tables(self, footnotes: Sequence[Line]) -> None:
        """Where many rows are set off so, blank rows only group the records."""
        landed = [line for line in self._other_headers if line not in footnotes]
        if 0 < len(landed) <= _MAX_OTHER_TABLES:
            self._builder.note(NoteKind.OTHER_TABLE.of(landed[0].text, line=landed[0].row.line))

    def _open_block(self, lines: Sequence[Line], header: Header, search: HeaderSearch) -> None:
        start = self._start_of_titles(lines[: header.start])
        self._set_aside(Reason.FOOTNOTE, self._land_all_but_footnotes(lines[:start]))
        self._set_aside(Reason.TITLE, lines[start : header.start])
        self._held.clear()
        frame = Frame(lines, header, search)
        frame.label_column = min(frame.label_column, self._frame.label_column)
        placement = Placement(self.headers, self._first_frame, frame)
        self._placement = None if placement.is_same else placement
        self._placements.append(placement)
        reason = Reason.HEADER if placement.is_same else Reason.BLOCK_HEADER
        self._set_aside(reason, lines[header.start : header.end])
        self._set_aside(Reason.METADATA, lines[header.end : header.data])
        for row in self._stream.skip_through(lines[header.data - 1].row.line):
            self._builder.set_aside(row)
        corner = frame.corner.removeprefix("\ufeff")
        if not placement.is_akin or corner in self._first_frame.cells:
            corner = self._first_frame.corner  # it is the name of a column, and not of the block
        self._sections.open_block(self._row_count, frame.titles[start:], corner)
        self._labels.forget()
        self._frame = frame

    def _start_of_titles(self, held: Sequence[Line]) -> int:
        """A block's titles follow the last footnote, and a blank row unless the first had none."""
        start = max(0, len(held) - _MAX_TITLES)
        for index, line in enumerate(held):
            if OPENING.match(line.text):
                start = index + 1
        apart = [index for index in range(start, len(held)) if held[index].gap]
        return apart[0] if apart else max(start, len(held) - len(self._first_frame.titles))

    # Records

    @property
    def _row_count(self) -> int:
        return self._builder.row_count + len(self._rows)

    def _set_aside(self, reason: Reason, lines: Sequence[Line]) -> None:
        for line in lines:
            self._builder.set_aside(reason.of(line.row))

    def _land_line(self, line: Line) -> None:
        self._land(line.row, len(line.text))

    def _land(self, row: GridRow, size: int) -> None:
        cells, frame = row.cells, self._frame
        if len(cells) > frame.named_width and self._overflows(cells):
            count = max(n for n, cell in enumerate(cells, 1) if stripped(cell))
            count = count if count > frame.named_width else len(cells)
            self._builder.set_aside(Reason.TOO_LONG.of(row, count, frame.named_width))
            return
        if len(cells) > frame.width:
            cells = cells[: frame.width]
        elif len(cells) < frame.width:
            if len(cells) < frame.named_width:
                self._short_rows += 1
                self._first_short_line = self._first_short_line or row.line
            cells = cells + [""] * (frame.width - len(cells))
        if self._labels.has_any:
            cells = self._labels.filled_in(row.line, cells)
        if self._placement:
            cells = self._placement.placed(cells)
            self._builder.check_width(len(cells))
        if self._size > _BATCH_BYTES:
            self._flush()
        self._rows.append(cells)
        self._size += size + 4 * len(cells)
        self._last_rows.append(row)

    def _overflows(self, cells: list[str]) -> bool:
        """Whether a separator inside a value has pushed the row's cells to the right."""
        frame = self._frame
        if stripped("".join(cells[frame.width :])):
            return True
        if len(cells) > frame.width:
            figures = (cells[column].strip() for column in frame.measures)
            return any(map(is_word, figures)) or bool(stripped("".join(cells[frame.named_width :])))
        # Words beside the last figure of a row are a remark. They cannot be the rest of it.
        last, extra = cells[frame.named_width - 1].strip(), cells[frame.named_width].strip()
        is_remark = frame.named_width - 1 in frame.measures and not is_word(last) and is_word(extra)
        return bool(extra) and not is_remark

    def _deal_with_total(self, footnotes: int) -> None:
        """A total at the end lands, as it is a published figure, and with a warning.

        It is set aside if `Total` would cost a column of numbers its type, or if it has no label.
        """
        *above, last = self._rows
        column = next(n for n, cell in enumerate(last) if cell.strip())
        cells = [other[column].strip() for other in above if column < len(other)]
        has_only_figures = all(is_figure(cell) for cell in map(str.strip, last) if cell)
        lacks_label = has_only_figures and any(is_word(cell.strip()) for cell in above[-1][:column])
        is_among_values = is_total(last) and any(map(is_value, cells[-1:]))
        if is_among_values or (lacks_label and _adds_up(cells, last[column])):
            self._rows.pop()
            self._builder.set_aside(Reason.TOTAL.of(self._last_rows[-1]))
            return
        totals = [n for n, row in enumerate(reversed(self._last_rows), 1) if is_total(row.cells)]
        if lacks_label and self._builder.row_count:
            totals = totals or [1]  # Earlier rows have left memory, so its sum is not known.
        if len(totals) == 1:  # Where `Total` recurs, it is a category.
            line = self._last_rows[-totals[0]].line
            self._builder.note(NoteKind.TOTAL_LANDED.of(footnotes + totals[0], line=line))

    def _flush(self) -> None:
        if self._rows:
            self._builder.add_columns(zip_longest(*self._rows, fillvalue=""))
            self._rows, self._size = [], 0

    def _took_whole(self, block: Block) -> bool:
        """Take the block as it is, unless some row of it needs a closer look."""
        frame = self._frame
        are_rows_rewritten = self._placement or self._labels.has_any or self._sections.has_several
        if are_rows_rewritten or self._gap > self._usual_gap:
            return False
        columns = list(map(self._builder.tidy, block.columns))
        batch = columns[: frame.width]
        if len(batch) < frame.width or any(map(size_of, columns[frame.named_width :])):
            return False
        if (is_blank := blank_rows(batch)).any():
            if is_blank.all() or not (self._usual_gap or frame.has_records_after(is_blank, batch)):
                return False
            batch = [values.filter(~is_blank) for values in batch]
        seeks_headings = frame.measures and self._searches_left
        if seeks_headings and (self._held or frame.has_lone_label(batch)):
            return False
        if frame.may_have_header(batch):
            return False
        self._release(None)
        self._flush()
        self._builder.add(batch)
        self._gap = int(is_blank[-1])
        return True


def _has_like_sections(lines: Sequence[Line]) -> bool:
    """Whether different lone cells stand above records with the same label, and label none."""
    labels = {line.texts[0] for line in lines if line.filled > 1}
    openings = {
        (line.text, record.texts[0])
        for line, record in pairwise(lines)
        if line.filled == 1 < record.filled and line.text not in labels
    }
    return len({label for _, label in openings}) < len(openings)


def _adds_up(cells: Sequence[str], total: str) -> bool:
    """Whether the digits add up, which they do whatever the marks if all have as many decimals."""
    *parts, whole = (
        int(digits[:40]) * (-1 if "-" in cell or "(" in cell else 1)
        for cell in (*cells, total)
        if (digits := re.sub("[^0-9]", "", cell))
    )
    return len(parts) > 1 and sum(parts) == whole

"""The rows under a header: records, headings, further headers, and footnotes."""

from collections import deque
from collections.abc import Sequence
from itertools import zip_longest

from source_files.tables.arrays import blank_rows, size_of
from source_files.tables.builder import TableBuilder
from source_files.tables.layout.blocks import Block, Placement
from source_files.tables.layout.footer import OPENING, ends_in_total, ends_without_label
from source_files.tables.layout.header import Header, header_around, is_total
from source_files.tables.layout.labels import Labels, Sections
from source_files.tables.layout.rows import Line, Merges, RowBatch, RowStream, stripped
from source_files.tables.layout.sample import Sample
from source_files.tables.notes import NoteKind
from source_files.tables.table import GridRow, Reason, SetAside

_MAX_HELD_ROWS = 200
_MAX_TITLES = 6
_MAX_OTHER_TABLES = 5
_ROWS_OF_NEW_BLOCK = 25
_ROWS_OF_SUMMARY = 4
_BATCH_BYTES = 1 << 20


class Body:
    """A row with little in it is held back, until what follows shows what it is."""

    def __init__(
        self, builder: TableBuilder, stream: RowStream, block: Block, merges: Merges, usual_gap: int
    ) -> None:
        self._headers = list(block.cells)
        self._builder, self._stream, self._merges = builder, stream, merges
        self._first_block = self._block = block
        self._usual_gap = usual_gap
        self._keeps_all = builder.options.keep_all_rows
        self._placement: Placement | None = None
        self._placements: list[Placement] = []
        self._labels = Labels(builder, merges, block, stream)
        self._sections = Sections(builder, block)
        self._rows: list[list[str]] = []
        self._size = self._gap = 0
        self._last_rows: deque[GridRow] = deque(maxlen=_ROWS_OF_SUMMARY)
        self._held: deque[Line] = deque()
        self._other_headers: list[Line] = []
        self._short_rows = self._first_short_line = 0

    def read(self) -> list[str]:
        """Give every row to the builder, and return the headers, to which later blocks may add."""
        for item in self._stream:
            if isinstance(item, GridRow):
                self._take_row(item)
            elif isinstance(item, SetAside):
                self._builder.set_aside(item)
            elif not self._took_whole(item):
                self._stream.open(item)
        notes = self._land_all_but_footnotes(list(self._held))
        if len(self._rows) > 1 and not self._keeps_all:
            self._check_total(len(notes))
        self._flush()
        self._set_aside(Reason.FOOTNOTE, notes)
        if notes and not self._row_count:
            self._builder.note(notes[0].note(NoteKind.ONLY_FOOTNOTES))
        self._warn_of_other_tables(notes)
        if self._short_rows:
            self._builder.note(
                NoteKind.SHORT_ROWS.of(self._short_rows, line=self._first_short_line)
            )
        for placement in self._placements:
            self._builder.fractions.update(placement.places_of(self._builder.fractions))
        self._sections.add_column(self._headers)
        return self._headers

    def _take_row(self, row: GridRow) -> None:
        cells = row.cells
        text = "".join(cells)
        if not stripped(text):
            self._gap += 1
            return
        gap = self._gap - self._usual_gap if self._gap > self._usual_gap else 0
        self._gap = 0
        if not (gap or self._held) and self._block.is_plain_record(cells, text):
            self._land(row, len(text))
        else:
            self._take_line(Line.of(row, gap))

    def _take_line(self, line: Line) -> None:
        if self._keeps_all:
            if line.cells in self._block.rows:
                self._set_aside(Reason.HEADER, [line])
            else:
                self._land_line(line)
        elif self._took_header(line):
            return
        elif self._block.footnotes.may_be_one(line, bool(line.gap or self._held)):
            self._held.append(line)
            if len(self._held) > _MAX_HELD_ROWS:
                self._land_line(self._held.popleft())
        elif self._block.has_words_for_figures(line):
            self._release(line)
            self._set_aside(Reason.METADATA, [line])
        else:
            self._release(line)
            self._land_line(line)

    # Rows that were held, and turn out to have records after them

    def _release(self, record: Line | None) -> None:
        block, headings = self._block, []
        held, self._held = self._held, deque()
        for line in held:
            if block.footnotes.has_caption(line):
                self._set_aside(Reason.FOOTNOTE, [line])
            elif record and self._sections.is_heading(line, record, block, self._stream):
                is_unit = block.has_words_for_figures(line)
                self._set_aside(Reason.METADATA if is_unit else Reason.TITLE, [line])
                headings.append(line.text)
            else:
                self._land_line(line)
        if headings:
            self._sections.open_section(self._row_count, headings)

    def _land_all_but_footnotes(self, lines: Sequence[Line]) -> Sequence[Line]:
        start = self._block.footnotes.start_among(lines) if lines else 0
        for line in lines[:start]:
            if self._block.has_words_for_figures(line):
                self._set_aside(Reason.FOOTNOTE, [line])
            else:
                self._land_line(line)
        return lines[start:]

    # Further headers

    def _took_header(self, line: Line) -> bool:
        block = self._block
        may_repeat = any(line.cell(column) in texts for column, texts in block.header_texts.items())
        repeats = may_repeat and block.is_repeated_by(line.cells)
        if repeats and not self._held and block.rows == [line.cells] and block.cells == line.cells:
            self._set_aside(Reason.HEADER, [line])
            return True
        if repeats or block.may_be_replaced_by(line, bool(self._held)):
            lines = [*self._held, line, *self._stream.peek(_ROWS_OF_NEW_BLOCK)]
            sample = Sample(lines, self._merges)
            header = header_around(sample, len(self._held))
            if repeats or block.is_replaced_by(sample, header):
                self._open_block(sample, header)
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
            and self._block.may_head_other_table([line, *self._stream.peek(_ROWS_OF_NEW_BLOCK)])
        ):
            self._other_headers.append(line)

    def _warn_of_other_tables(self, footnotes: Sequence[Line]) -> None:
        """If there are many such rows, the blank rows above them only group the records."""
        landed = [line for line in self._other_headers if line not in footnotes]
        if 0 < len(landed) <= _MAX_OTHER_TABLES:
            self._builder.note(landed[0].note(NoteKind.OTHER_TABLE))

    def _open_block(self, sample: Sample, header: Header) -> None:
        lines = sample.lines
        start = self._start_of_titles(lines[: header.start])
        self._set_aside(Reason.FOOTNOTE, self._land_all_but_footnotes(lines[:start]))
        self._set_aside(Reason.TITLE, lines[start : header.start])
        self._held.clear()
        block = Block(sample, header)
        block.label_column = min(block.label_column, self._block.label_column)
        placement = Placement(self._headers, self._first_block, block)
        self._placement = None if placement.is_same else placement
        self._placements.append(placement)
        reason = Reason.HEADER if placement.is_same else Reason.BLOCK_HEADER
        self._set_aside(reason, lines[header.start : header.end])
        self._set_aside(Reason.METADATA, lines[header.end : header.data])
        for row in self._stream.skip_through(lines[header.data - 1].number):
            self._builder.set_aside(row)
        corner = block.corner.removeprefix("\ufeff")
        if not placement.is_akin or corner in self._first_block.cells:
            corner = self._first_block.corner  # it is the name of a column, and not of the block
        self._sections.open_block(self._row_count, block.titles[start:], corner)
        self._labels.forget()
        self._block = block

    def _start_of_titles(self, held: Sequence[Line]) -> int:
        """A block's titles follow the last footnote, and a blank row unless the first had none."""
        start = max(0, len(held) - _MAX_TITLES)
        for index, line in enumerate(held):
            if OPENING.match(line.text):
                start = index + 1
        apart = [index for index in range(start, len(held)) if held[index].gap]
        return apart[0] if apart else max(start, len(held) - len(self._first_block.titles))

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
        cells, block = row.cells, self._block
        if len(cells) > block.named_width and block.overflows(cells):
            count = max(n for n, cell in enumerate(cells, 1) if stripped(cell))
            count = count if count > block.named_width else len(cells)
            self._builder.set_aside(Reason.TOO_LONG.of(row, count, block.named_width))
            return
        if len(cells) != block.width:
            if len(cells) < min(block.width, block.named_width):
                self._short_rows += 1
                self._first_short_line = self._first_short_line or row.line
            cells = cells[: block.width] + [""] * (block.width - len(cells))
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

    def _check_total(self, footnotes: int) -> None:
        """A total at the end lands, as it is a published figure, and with a warning.

        It is set aside if `Total` would cost a column of numbers its type, or if it has no label.
        """
        if ends_in_total(self._rows):
            self._rows.pop()
            self._builder.set_aside(Reason.TOTAL.of(self._last_rows[-1]))
            return
        totals = [n for n, row in enumerate(reversed(self._last_rows), 1) if is_total(row.cells)]
        if self._builder.row_count and ends_without_label(self._rows):
            totals = totals or [1]  # Earlier rows have left memory, so its sum is not known.
        if len(totals) == 1:  # Where `Total` recurs, it is a category.
            line = self._last_rows[-totals[0]].line
            self._builder.note(NoteKind.TOTAL_LANDED.of(footnotes + totals[0], line=line))

    def _flush(self) -> None:
        if self._rows:
            self._builder.add_columns(zip_longest(*self._rows, fillvalue=""))
            self._rows, self._size = [], 0

    def _took_whole(self, parsed: RowBatch) -> bool:
        """Take the batch as it is, unless some row of it needs a closer look."""
        block = self._block
        are_rows_rewritten = self._placement or self._labels.has_any or self._sections.has_several
        if are_rows_rewritten or self._gap > self._usual_gap:
            return False
        columns = list(map(self._builder.tidy, parsed.columns))
        batch = columns[: block.width]
        if len(batch) < block.width or any(map(size_of, columns[block.named_width :])):
            return False
        if (is_blank := blank_rows(batch)).any():
            if is_blank.all() or not (self._usual_gap or block.has_records_after(is_blank, batch)):
                return False
            batch = [values.filter(~is_blank) for values in batch]
        seeks_headings = block.measures and self._sections.searches_left
        if seeks_headings and (self._held or block.has_lone_label(batch)):
            return False
        if block.may_have_header(batch):
            return False
        self._release(None)
        self._flush()
        self._builder.add(batch)
        self._gap = int(is_blank[-1])
        return True

"""Decides which lines are no records, and records that in the table's layout.

A row that could be a record is left to land. It gets a warning, with the option that leaves it out.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

import numpy as np

from source_files.errors import SourceError, UnsupportedFormatError
from source_files.tables.arrays import blank_rows, is_among
from source_files.tables.builder import TableBuilder
from source_files.tables.layout.footer import OPENING, Footnotes
from source_files.tables.layout.groups import Sections, fill_down_warning
from source_files.tables.layout.header import (
    doubt_about,
    find_header,
    header_around,
    metadata_under,
)
from source_files.tables.layout.headings import Heading, joined
from source_files.tables.layout.rows import Line, first_text, is_figure, is_period, is_word
from source_files.tables.layout.sample import DIGITS, Sample, is_prose
from source_files.tables.layout.stream import Item, Layout, RowBatch, RowStream
from source_files.tables.notes import NoteKind
from source_files.tables.table import GridRow, Reason

_LONGEST_RUN = 400
_MAX_TITLES = 6
_MAX_OTHER_TABLES = 5
_FALSE_HEADERS = 50  # After so many, such rows are plainly records of this table.
_ROWS_OF_NEW_TABLE = 25
_ROWS_OF_SUMMARY = 4
_ROWS_OF_GROUPS = 500
_LONE_ROWS_TO_TELL = 3
_YEARS = list(map(str, range(1800, 2200)))


def detect_head(sample: Sample, layout: Layout, builder: TableBuilder) -> None:
    """Find the header, unless it is stated, and the rows of metadata under it."""
    lines, stated = sample.lines, builder.options.header_rows
    if stated is None:
        if is_prose(lines):
            raise UnsupportedFormatError(
                f"{builder.place}: is text, not a table: {lines[0].text!r}"
            )
        header = find_header(sample)
        layout.header_rows = tuple(lines[index].number for index in header)
        if not header:
            layout.set_aside(Reason.TITLE, lines[: header.start])
        if not header and not builder.options.field_names:
            first = lines[header.start]
            builder.note(first.note(NoteKind.NO_HEADER).fixed_by(header_rows=(first.number,)))
        if doubt := doubt_about(sample, header):
            builder.note(doubt)
    levels = sample.indexes_of(layout.header_rows)
    if stated and not levels:
        raise SourceError(
            f"{builder.place}: no row starts on the lines of header_rows, {[*stated]}"
        )
    if levels and not builder.options.keep_all_rows:
        clear, doubtful = metadata_under(sample, levels[-1] + 1)
        layout.set_aside(Reason.METADATA, clear)
        _advise_leaving_out(NoteKind.STRAY_ROWS, doubtful, builder)


def _advise_leaving_out(kind: NoteKind, lines: Sequence[Line], builder: TableBuilder) -> None:
    if lines:
        builder.note(lines[0].note(kind)._replace(lines=tuple(line.number for line in lines)))


class BodyDetection:
    """Passes the stream's rows on, after it has judged each that is not plainly a record.

    Such a row opens a *run* of rows with little in them. What follows the run tells what they are:
    footnotes if it is the end, titles if it is a header, and records otherwise.
    """

    def __init__(self, stream: RowStream, heading: Heading, builder: TableBuilder) -> None:
        self._stream, self._layout = stream, stream.layout
        self._heading, self._builder = heading, builder
        self._footnotes = Footnotes(heading)
        self._sections = Sections(heading)
        options = builder.options
        self._takes_sections = bool(options.section_column) and options.section_rows is None
        self._judged_through = max(self._layout.header_rows, default=0)
        self._last_rows: deque[GridRow] = deque(maxlen=_ROWS_OF_SUMMARY)
        self._tries_left = _FALSE_HEADERS
        self._like_notes: list[Line] = []
        self._like_headers: list[Line] = []

    def __iter__(self) -> Iterator[Item]:
        stream, layout, gap = self._stream, self._layout, 0
        last_header_row = self._judged_through
        self._suggest_fill_down()
        for item in stream:
            if isinstance(item, RowBatch):
                if gap > stream.usual_gap or self._needs_a_look(item):
                    stream.open(item)
                    continue
                gap = int(not any(values[-1].as_py() for values in item.columns))
            elif not (label := first_text(item.cells)):
                gap += 1
            elif isinstance(item, GridRow) and not layout.reason_to_skip(item):
                is_new = item.line > self._judged_through
                if is_new and (gap > stream.usual_gap or not self._is_plain(label, item.cells)):
                    stream.put_back(item)
                    self._judge_run(gap)
                    continue
                if item.line > last_header_row:
                    self._last_rows.append(item)
                gap = 0
            yield item
        self._warn()

    def _suggest_fill_down(self) -> None:
        heading = self._heading
        is_sparse = not all(line.cell(heading.label_column) for line in heading.records)
        if is_sparse and self._builder.options.fill_down is None:
            ahead = self._stream.peek(_ROWS_OF_GROUPS)
            records = [n for n in ahead if n.number > self._judged_through and n.filled > 1]
            if note := fill_down_warning(records, heading):
                self._builder.note(note)

    def _is_plain(self, label: str, cells: list[str]) -> bool:
        """Whether the row is surely a record, if no blank row is above it. Most rows pass here."""
        heading = self._heading
        if len(cells) != heading.width or heading.may_be_echoed_by(cells) or self._has_years(cells):
            return False
        if label[0].isalpha() and self._footnotes.is_misplaced_total(cells):
            return False
        blanks = cells.count("") + cells.count(" ")
        if not blanks:
            return True
        if heading.width - blanks <= (2 if heading.width > 3 else 1) or OPENING.match(label):
            return False
        return bool(cells[heading.label_column]) or all(
            is_figure(cells[column]) for column in heading.measures[:1]
        )

    def _needs_a_look(self, batch: RowBatch) -> bool:
        """The same question about many rows at once. The reader looks for the header itself."""
        heading, columns = self._heading, batch.columns
        if len(columns) < heading.width:
            return True
        is_blank = blank_rows(columns)
        after_gaps = np.flatnonzero(is_blank[:-1] & ~is_blank[1:]) + 1
        if len(after_gaps) and not self._stream.usual_gap:
            last = columns[max(heading.measures, default=0)].take(after_gaps).to_pylist()
            if not heading.measures or not all(map(is_figure, last)):
                return True
        firsts = [columns[column] for column in heading.measures[:2]]
        if heading.is_dated and len(firsts) == 2:
            are_years = is_among(firsts[0], _YEARS) & is_among(firsts[1], _YEARS)
            if are_years.any():
                return True
        is_undecided = 0 < len(self._sections.lone_rows) <= _LONE_ROWS_TO_TELL
        if heading.width > 1 and (
            self._takes_sections or is_undecided or self._sections.lone_headings()
        ):
            is_lone = blank_rows(v for n, v in enumerate(columns) if n != heading.label_column)
            return bool((is_lone & ~is_blank).any())
        return False

    def _judge_run(self, gap: int) -> None:
        stream, run = self._stream, list[Line]()
        # Only a blank row is worth opening a batch for. Sparse records would open them all.
        for line in islice(stream.look_ahead(gap, gap > stream.usual_gap), _LONGEST_RUN):
            self._judged_through = line.number
            if self._may_be_header(line, run):
                lines = stream.peek(len(run) + _ROWS_OF_NEW_TABLE, gap)
                if self._took_header(lines, len(run)):
                    return
                self._tries_left = max(0, self._tries_left - 1)
            if not self._footnotes.may_be_one(line, bool(line.gap or run)):
                self._judge_among_records(run, line)
                return
            run.append(line)
        if len(run) == _LONGEST_RUN:
            self._judged_through = run[len(run) // 2].number
        elif stream.is_at_batch:
            self._judge_among_records(run, None)
        else:
            self._judge_last_rows(run)

    def _judge_among_records(self, run: Sequence[Line], record: Line | None) -> None:
        if not run:
            return
        notes = list(filter(self._footnotes.has_caption, run))
        self._layout.set_aside(Reason.FOOTNOTE, notes)
        lone = [n for n in run if n.filled == 1 and n not in notes and not is_figure(n.text)]
        if self._takes_sections and record:
            self._layout.section_rows.update(line.number for line in lone)
        elif self._heading.width > 1:
            self._sections.add_lone_rows(lone, record)

    def _judge_last_rows(self, run: Sequence[Line]) -> None:
        start = self._footnotes.start_among(run)
        self._layout.set_aside(Reason.FOOTNOTE, run[start:])
        if run and not start and not self._last_rows:
            self._builder.note(run[0].note(NoteKind.ONLY_FOOTNOTES).fixed_by(keep_all_rows=True))
        if start and self._footnotes.is_misplaced_total(run[start - 1].cells):
            start -= 1
            self._layout.set_aside(Reason.TOTAL, [run[start]])
        is_usual = bool(self._sections.lone_rows) or not self._last_rows
        self._judge_among_records(run[:start], None)
        landed = [line for line in run[:start] if line.number not in self._layout.comment_rows]
        self._like_notes += self._footnotes.in_doubt_among(landed, is_usual)

    # Further headers

    def _has_years(self, cells: Sequence[str]) -> bool:
        """Whether the row's first figures are periods in a series, as another header's would be."""
        if not self._heading.is_dated:
            return False
        first = [cells[n].strip() for n in self._heading.measures[:2] if n < len(cells)]
        if len(first) < 2 or not all(map(is_period, first)):
            return False
        return not "".join(first).isdecimal() or abs(int(first[1]) - int(first[0])) in (1, 5, 10)

    def _may_be_header(self, line: Line, run: Sequence[Line]) -> bool:
        heading = self._heading
        if heading.has_texts_of(line) or self._has_years(line.cells):
            return not line.has_figures
        if not self._tries_left or line.has_figures or self._footnotes.says_so(line):
            return False
        titles = takewhile(lambda each: each.filled == 1, reversed(run[-_MAX_TITLES:]))
        is_apart = any(each.gap for each in (line, *titles))
        over_figures = list(filter(None, map(line.cell, heading.measures)))
        if over_figures and all(map(is_period, over_figures)):
            label = line.cell(heading.label_column)
            return (is_apart and not label) or "" != label == heading.corner
        if line.filled < 2 or (heading.measures and not any(map(is_word, over_figures))):
            return False
        return is_apart or (bool(run and over_figures) and not heading.sample.is_plain)

    def _took_header(self, lines: Sequence[Line], index: int) -> bool:
        """Whether the row repeats the header, or clearly opens another table."""
        heading, line = self._heading, lines[index]
        sample = Sample(lines, heading.sample.merges)
        is_echo = len(heading.lines) == 1 and heading.is_echoed_by(line)
        header = range(index, index + 1) if is_echo else header_around(sample, index)
        own = lines[header.start : header.stop]
        start = self._start_of_titles(lines[: header.start])
        if all(heading.is_echoed_by(each) for each in own if each.filled > 1):
            self._judge_last_rows(lines[:start])
            self._layout.set_aside(Reason.TITLE, lines[start : header.start])
            unlike = [n for n in own if not heading.is_repeated_by(n.texts[0], n.cells)]
            self._layout.set_aside(Reason.HEADER, unlike)
            self._sections.add_block(lines[start : header.start], own)
            if self._takes_sections:
                self._layout.section_rows.update(self._sections.of_blocks)
            self._layout.set_aside(Reason.METADATA, metadata_under(sample, header.stop)[0])
            self._judged_through = own[-1].number
            return True
        if index + 1 == len(lines) or not self._last_rows:
            return False
        names = joined(own, sample.merges, sample.values_under(header.stop - 1))
        measures = sample.measures_under(header.stop - 1)
        named = [names[n] for n in measures if n < len(names) and names[n]]
        heads_figures = 2 * len(set(named)) > len(measures) and sample.heads_values(header.stop - 1)
        label = own[-1].cell(heading.label_column)
        is_like_first = heading.corner in (each.cell(heading.label_column) for each in own)
        is_laid_out = header.stop - start > 1 or not label
        is_apart = any(each.gap for each in lines[: header.stop])
        is_set_off = is_apart and (is_laid_out or not set(named).isdisjoint(heading.cells))
        if heading.has_texts_of(line) or (heads_figures and (is_like_first or is_set_off)):
            self._judge_last_rows(lines[:start])
            self._layout.next_table_row = lines[start].number
            return True
        is_worth_a_warning = (
            heads_figures or start < header.start or self._heads_text(lines[index:])
        )
        is_one_remark = len(set(own[-1].texts[1:])) == 1 < own[-1].filled - 1  # `Elm, shut, shut`
        if is_worth_a_warning and self._tries_left and not (is_one_remark and label):
            self._like_headers.append(lines[start])
        return False

    def _heads_text(self, lines: Sequence[Line]) -> bool:
        """Whether the first row has words that stand in no row around it."""
        line, *following = lines
        if following[0].gap or following[0].filled < 2 or DIGITS.search(line.text):
            return False
        others = [n for n in (*self._heading.records, *following) if n.number != line.number]
        return not any(c and c == n.cell(i) for n in others for i, c in enumerate(line.cells))

    def _start_of_titles(self, run: Sequence[Line]) -> int:
        """Titles follow the last footnote, and a blank row unless the first ones had none."""
        notes = (index + 1 for index, line in enumerate(run) if OPENING.match(line.text))
        start = max(0, len(run) - _MAX_TITLES, *notes)
        apart = (index for index in range(start, len(run)) if run[index].gap)
        return next(apart, max(start, len(run) - len(self._heading.titles)))

    def _warn(self) -> None:
        builder = self._builder
        if not builder.options.section_column and (note := self._sections.warning()):
            builder.note(note)
        explained = {*self._layout.comment_rows, *(line.number for line in self._like_notes)}
        headers = [line for line in self._like_headers if line.number not in explained]
        if 0 < len(headers) <= _MAX_OTHER_TABLES:  # Many such rows only open groups of records.
            note = headers[0].note(NoteKind.OTHER_TABLE)
            builder.note(note.fixed_by(next_table_row=note.line))
        _advise_leaving_out(NoteKind.LIKE_NOTES, self._like_notes, builder)
        totals = self._footnotes.totals_among([Line.of(row, 0) for row in self._last_rows])
        _advise_leaving_out(NoteKind.TOTAL_LANDED, totals, builder)

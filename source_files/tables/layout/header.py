"""Finds the header among a grid's first rows: under any titles, and perhaps several rows tall."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple

from source_files.tables.column_names import plain_name
from source_files.tables.layout.cells import (
    Line,
    is_figure,
    is_period,
    is_time_label,
    is_value,
    is_word,
)
from source_files.tables.layout.headings import Spans, joined

_MAX_HEADER_ROWS = 8
_MAX_TITLES_OF_LIST = 4
_MAX_METADATA_ROWS = 20
_ROWS_BELOW = 10
_DIGITS_OF_NAME = 16
_DIGITS = re.compile(r"\d")
_ABOUT_COLUMNS = re.compile(
    r"(units?|unidad(es)?|unidade|unité|einheit)( \w+){0,2}:?|frequency|series( \w+)?|description"
    r"|cdid|data ?type",
    re.IGNORECASE,
)
_TIME = re.compile(r"time([ _]period)?", re.IGNORECASE)
_UNFINISHED = re.compile(r"( (of|per|and|for|in|de|por|y)|\w-)$")
_UNIT = re.compile(r"[%°$€£²³/]|\b(000|kg|km|mm|ha|no\.|number|per ?cent|thousands?|millions?)")
_TOTAL = re.compile(r"(grand |column |suma )?total(es|s| general)?:?", re.IGNORECASE)
# What all of a column's values may have, and its name has not: digits, capitals, another script.
_TRAITS = (_DIGITS.search, str.isupper, re.compile(r"@|://|[\u0370-\u1dff\u2e80-\ud7ff]").search)


class Header(NamedTuple):
    """Positions among the lines that were searched."""

    start: int
    """Lines before this one are titles."""
    end: int
    """Lines from here on, up to `data`, give units and other metadata."""
    data: int
    cells: list[str]


def is_comment(line: Line) -> bool:
    return line.cells[0].startswith("#") and (line.cells[0] != "#" or line.filled == 1)


def is_total(cells: Sequence[str]) -> bool:
    return bool(_TOTAL.fullmatch(next(filter(None, map(str.strip, cells)), "")))


class HeaderSearch:
    def __init__(self, lines: Sequence[Line], spans: Spans) -> None:
        self._lines = lines
        self._spans = spans
        self.values_under = cache(self._values_under)

    def find(self) -> Header:
        start, lines = self._first_row_of_table(), self._lines
        # Rows such as `Description` and `Frequency` repeat themselves, and pass for records.
        about = [n for n, line in enumerate(lines[:_ROWS_BELOW]) if _describes_columns(line)]
        if len(about) > 1 and about[0] and lines[about[0] - 1].filled > 2:
            return self.around(about[0] - 1)
        may_be_above = start and not lines[start].gap and len(lines[start - 1].cells) > 1
        if self._is_data(start) or (may_be_above and self._is_short_header(start - 1)):
            if not may_be_above:
                return self.none(start if start < _ROWS_BELOW else 0)
            if self._is_data(start := start - 1):
                return self.none(0)
        header = self.around(start)
        # What seemed a header and its metadata may be a preamble, with the header set off below.
        last = lines[header.data - 1]
        is_header = last.gap and last.cells[0] and not _ABOUT_COLUMNS.fullmatch(last.cells[0])
        if header.data > header.end and is_header and self.could_head(header.data - 1):
            return self.around(header.data - 1)
        return header

    def none(self, start: int) -> Header:
        return Header(start, start, start, [""] * max(len(n.cells) for n in self._lines[start:]))

    def around(self, index: int) -> Header:
        """The header that this line is part of."""
        start, end = index, index + 1
        while end - start < _MAX_HEADER_ROWS and self._is_subheader(start, end):
            end += 1
        end = self._end_of_names(start, end)
        while end - start < _MAX_HEADER_ROWS and self._is_group_row(start - 1, end):
            start -= 1
        while start < index and self._is_lone_title(start, end):
            start += 1
        return self.at(range(start, end))

    def at(self, levels: Sequence[int]) -> Header:
        """The header that these lines make."""
        start, end = levels[0], levels[-1] + 1
        cells = joined([self._lines[n] for n in levels], self._spans, self.values_under(end - 1))
        return Header(start, end, self._end_of_metadata(end), cells)

    def measures_under(self, index: int) -> list[int]:
        """The columns of values, less those that label the rows with a code or a period."""
        columns = sorted(self.values_under(index))
        while len(columns) > 1 and all(map(is_time_label, self._below(index, columns[0]))):
            columns.pop(0)
        return columns[1:] if columns[:1] == [0] else columns

    def heads_values(self, index: int) -> bool:
        """Whether the row has a word above numbers or dates, or a year above other numbers."""
        for column in self.values_under(index):
            cell = self._lines[index].cell(column)
            if is_word(cell):
                return True
            if is_period(cell):
                below = list(filter(is_value, self._below(index, column)))
                if sum(map(is_period, below)) < len(below) / 2:
                    return True
        return False

    def _values_under(self, index: int) -> set[int]:
        """The columns with more numbers and dates than words, down to where footnotes may start."""
        lines = self._lines[index + 1 : index + 1 + _ROWS_BELOW]
        gaps = (n for n in range(2, len(lines)) if lines[n].gap and lines[n - 2].has_values)
        columns = zip_longest(*(line.cells for line in lines[: next(gaps, None)]), fillvalue="")
        return {
            column
            for column, cells in enumerate(columns)
            if sum(map(is_value, cells)) > sum(map(is_word, cells))
        }

    def _below(self, index: int, column: int) -> list[str]:
        following = self._lines[index + 1 : index + 1 + _ROWS_BELOW]
        return [cell for line in following if (cell := line.cell(column))]

    def _joined(self, start: int, end: int) -> list[str]:
        return joined(self._lines[start:end], self._spans, self.values_under(end - 1))

    # Where the table starts

    def _first_row_of_table(self) -> int:
        counts = [line.filled for line in self._lines]
        comments = sum(1 for _ in takewhile(is_comment, self._lines))
        if 0 < comments < len(counts) - 1 and counts[comments] > 1 and self.heads_values(comments):
            return comments
        wide = sorted(count for count in counts if count > 1)
        if not wide or (len(wide) == 1 and counts[-1] == 1):
            return self._first_row_of_list() if counts[0] == 1 else 0
        usual = wide[(len(wide) - 1) * 3 // 4]
        for index, count in enumerate(counts):
            cells = self._lines[index].cells
            lacks_only_a_corner = count == usual - 1 and not cells[0] and cells[-1]
            if count > 1 and count < usual and self._opens_narrow_table(index):
                return index
            if (count > usual / 2 or lacks_only_a_corner) and not self._is_preamble(index, usual):
                return index
        return 0

    def _first_row_of_list(self) -> int:
        """In a single column, only a blank row near the top tells titles from the header."""
        lines = self._lines
        gaps = [index for index in range(1, len(lines)) if lines[index].gap]
        if len(gaps) > 1 and gaps[1] - gaps[0] <= gaps[0]:
            return 0  # Titles are fewer than the rows under them, so these are groups of the list.
        is_titled = gaps and gaps[0] <= _MAX_TITLES_OF_LIST < len(lines) - len(gaps)
        return gaps[0] if is_titled and not any(n.has_values for n in lines[: gaps[0] + 1]) else 0

    def _opens_narrow_table(self, index: int) -> bool:
        """Whether records follow that fill the same columns, however wide a later table is."""
        header, *records = self._lines[index : index + 4]
        columns = [bool(cell) for cell in header.cells[1:]]
        return (
            len(records) == 3
            and not header.has_figures
            and all([bool(cell) for cell in line.cells[1:]] == columns for line in records)
            and all(line.has_figures for line in records)
        )

    def _is_preamble(self, index: int, usual: int) -> bool:
        """Whether a row such as `Updated:, 2024-05-01` has a full header somewhere below it."""
        lines = self._lines
        nearby = range(index + 1, min(len(lines), index + _ROWS_BELOW))
        full = [n for n in nearby if lines[n].filled >= usual]
        if not full:
            return False
        line = lines[index]
        first, *others = line.texts
        if usual == 2 and (first.endswith(":") or not lines[full[0]].has_values):
            # In a table of two columns, such rows are as wide as the header that follows them.
            before_figures = takewhile(lambda n: not is_figure(lines[n].texts[-1]), full)
            if any(self._is_set_off(n, first.endswith(":")) for n in before_figures):
                return True
        later = full[0]
        is_apart = any(n.gap for n in lines[index + 1 : later + 1])
        if line.filled >= usual:
            # Only a sentence, cut up by its commas, is as wide as the table.
            is_sentence = first[0].isupper() and not all(cell[0].isupper() for cell in others)
            return is_apart and is_sentence and self.could_head(later) and self.heads_values(later)
        if not self.could_head(later) or self._is_short_header(index):
            return False
        ends_early = len(line.cells) < usual or not line.cells[-1]
        if first.endswith(":") or (ends_early and (is_apart or line.has_values)):
            return True
        return (is_apart or ends_early) and self.heads_values(later)

    def _is_set_off(self, index: int, by_colons: bool) -> bool:
        """Whether the row heads the figures right under it, and is unlike the rows above it."""
        line, following = self._lines[index], self._lines[index + 1 : index + 2]
        is_unlike = line.gap or (by_colons and not line.texts[0].endswith(":"))
        return bool(is_unlike) and all(n.has_values for n in following) and self.heads_values(index)

    def _is_short_header(self, index: int) -> bool:
        """Whether the row names only the first columns of the records right under it."""
        line, *following = self._lines[index : index + 2]
        if not following or following[0].gap or not all(map(is_word, line.cells)):
            return False
        cells = following[0].cells
        if not 1 < len(line.cells) < len(cells) or self.heads_values(index + 1):
            return False
        is_spelled_as_names = all(map(str.islower, line.cells)) and not any(map(str.islower, cells))
        return is_spelled_as_names or self._recurring(index + 1) > 0

    def could_head(self, index: int) -> bool:
        line = self._lines[index]
        is_varied = len(set(line.texts)) > line.filled / 2
        return is_varied and not line.has_figures and not self._is_data(index)

    def _is_data(self, index: int) -> bool:
        """Whether the row holds values like those below. Years and 1, 2, 3 are often headings."""
        cells = self._lines[index].cells
        values = list(filter(is_value, cells))
        if self.heads_values(index):
            return False
        if not values and all(len(line.cells) == 1 for line in self._lines):
            # A list of codes, or records of fixed width.
            return bool(self._recurring(index)) or len(_DIGITS.findall(cells[0])) > _DIGITS_OF_NAME
        if not values:
            return 2 * self._recurring(index) >= self._lines[index].filled > 1
        if 2 < len(values) < len(cells) and all(map(str.isdecimal, values)):
            steps = {int(b) - int(a) for a, b in pairwise(values)}
            return len(steps) > 1 or steps == {0}
        if all(map(is_period, values)):
            columns = (column for column, cell in enumerate(cells) if is_period(cell))
            return any(is_period(cell) for column in columns for cell in self._below(index, column))
        return True

    def _recurring(self, index: int) -> int:
        """How many of the row's cells stand again below it, or are codes like those below."""
        line, count = self._lines[index], 0
        others = [
            n for n in self._lines[index + 1 : index + 1 + _ROWS_BELOW] if n.cells != line.cells
        ]
        for column, cell in enumerate(line.cells):
            below = {other.cell(column) for other in others}
            is_one_of_several = cell in below and below - {cell, ""}
            is_constant = len(others) > 1 and below == {cell}
            if cell and (is_one_of_several or is_constant):
                count += 1
            elif len(_DIGITS.findall(cell)) > 2:
                count += _DIGITS.sub("9", cell) in {_DIGITS.sub("9", other) for other in below}
        return count

    # How tall the header is

    def _is_subheader(self, start: int, index: int) -> bool:
        """Whether the row tells apart columns that the rows above it leave blank, or call alike."""
        if index >= len(self._lines) - 1 or self._lines[index].gap > 1:
            return False
        line, above = self._lines[index], self._lines[index - 1]
        if line.has_figures and not _counts_up(line):
            return False
        if any(self._is_merged_down_to(upper, line) for upper in self._lines[start:index]):
            return True
        if _TIME.fullmatch(above.cells[0]) and line.cells[0] and not line.has_values:
            return True  # Eurostat and the OECD name the rows under the name of the columns.
        if not (self.heads_values(index) or _counts_up(line)):
            return False
        if not line.gap and self._completes(above, index):
            return True
        values, first = self.values_under(index), above.cells.index(above.texts[0])
        own = [c for c, cell in enumerate(line.cells) if cell and c >= first and not above.cell(c)]
        is_full_record = index == start + 1 and all(line.cells) and line.has_values
        if own and not is_full_record and (line.filled > 1 or own[0] in values):
            return not line.gap or len(values.intersection(own)) > 1
        if any(
            is_value(line.cell(c)) and any(map(is_period, self._below(index, c)[:1]))
            for c in values
        ):
            return False  # It is the first record, and has a period like those below it.
        return self._adds_names(start, index, values)

    def _adds_names(self, start: int, index: int, columns: Collection[int]) -> bool:
        """Whether these columns have more distinct names with the row than without it."""
        before, after = (
            {name for column, name in enumerate(self._joined(start, end)) if column in columns}
            for end in (index, index + 1)
        )
        return len(after) > len(before)

    def _end_of_names(self, start: int, end: int) -> int:
        """Past rows that add no name, such as translations, to the last row that does."""
        lines = self._lines
        nearby = range(end, min(len(lines), start + _MAX_HEADER_ROWS + 1))
        with_figures = (n for n in nearby if lines[n].has_figures and not _counts_up(lines[n]))
        first_record = next(with_figures, end)
        if any(_ABOUT_COLUMNS.fullmatch(line.cells[0]) for line in lines[end:first_record]):
            return end
        for index, line in enumerate(lines[end:first_record], end):
            if line.gap or is_time_label(line.cells[0]):
                break
            over_figures = map(line.cell, self.measures_under(first_record - 1))
            before, after = ({"", *self._joined(start, stop)} for stop in (index, index + 1))
            if (
                len(after) > len(before)
                and sum(is_word(c) or is_period(c) for c in over_figures) > 1
            ):
                end = index + 1
        return end

    def _completes(self, above: Line, index: int) -> bool:
        """Whether the row has the rest of headings that are wrapped: `Number of`, `households`."""
        line, following = self._lines[index : index + 2]
        if line.has_values or not following.has_figures:
            return False
        return any(
            _UNFINISHED.search(upper) and line.cell(c) for c, upper in enumerate(above.cells)
        )

    def _is_merged_down_to(self, upper: Line, lower: Line) -> bool:
        ranges = (
            self._spans.get((upper.row.line, c)) for c, cell in enumerate(upper.cells) if cell
        )
        return any(last and last[0] >= lower.row.line for last in ranges)

    def _is_group_row(self, index: int, end: int) -> bool:
        """Whether the row above the header groups its columns, or names those it leaves blank."""
        if index < 0:
            return False
        line, lower = self._lines[index : index + 2]
        if line.texts[0].endswith(":") or line.has_figures or lower.gap > 1:
            return False
        if self._is_merged_down_to(line, lower):
            return True
        header, measures = self._joined(index + 1, end), self.measures_under(end - 1)
        if measures and not any(line.cells[measures[0] :]):
            return False
        names = list(filter(None, header))
        has_twins = len(set(names)) < len(names)
        names_a_blank = any(
            cell and not name for cell, name in zip(line.cells, header, strict=False)
        )
        # Names that stand by themselves stay as they are, unless a period is above them.
        adds_meaning = (
            has_twins
            or names_a_blank
            or end > index + 2
            or header.count("") > 1
            or len(measures) == 1
            or any(map(is_time_label, line.texts))
        )
        if not line.cells[0] and measures:
            return has_twins or (adds_meaning and not lower.gap)
        is_aligned = not lower.gap and len(line.cells) == len(lower.cells)
        is_merged = any((line.row.line, column) in self._spans for column in measures)
        is_needed = has_twins or names_a_blank or (is_merged and adds_meaning)
        return is_aligned and line.filled > 1 and is_needed

    def _is_lone_title(self, index: int, end: int) -> bool:
        """Whether a top row of one cell is about the whole table, as `£ million` is."""
        line, measures = self._lines[index], self.measures_under(end - 1)
        if line.filled > 1 or not measures or self._is_merged_down_to(line, self._lines[index + 1]):
            return False
        column = line.cells.index(line.text)
        if last := self._spans.get((line.row.line, column)):
            return column <= measures[0] and last[1] >= measures[-1]
        if measures == [column]:
            return bool(self._lines[end - 1].cells[0])
        header = self._joined(index + 1, end)
        is_complete = len({header[c] for c in measures if c < len(header)} - {""}) == len(measures)
        return is_complete or not measures[0] < column < measures[-1]

    # What stands between the header and the records

    def may_translate(self, header: Header) -> bool:
        """Whether the first record reads as the header again, which text under it cannot prove."""
        if header.data + 2 >= len(self._lines):
            return False
        line, values = self._lines[header.data], self.values_under(header.data) - {0}
        if line.filled < max(2, sum(map(bool, header.cells))) or _DIGITS.search(line.text):
            return False
        signs = 0.0
        for column, (name, cell) in enumerate(zip(header.cells, line.cells, strict=False)):
            below = Counter(filter(None, (n.cell(column) for n in self._lines[header.data + 1 :])))
            if cell in below:
                return False
            if not is_word(cell) or below.total() < 2:
                continue
            if _are_cognates(name, cell) and not any(_are_cognates(name, b) for b in below):
                signs += 1
            elif column in values or min(below.values()) > 2:
                signs += 0.5  # A record may have a word for a figure, or be of a rare kind.
            else:
                signs += any(all(map(has, below)) and not has(cell) for has in _TRAITS)
        return signs >= 1

    def _end_of_metadata(self, end: int) -> int:
        lines = self._lines
        nearby = range(end, min(len(lines) - 1, end + _MAX_METADATA_ROWS))
        # Above a series, any row that is not a period's is about the columns, figures or not.
        labelled = takewhile(lambda n: not is_figure(lines[n].cells[0]), nearby)
        series = next((n for n in labelled if is_time_label(lines[n].cells[0])), end)
        if series > end and is_time_label(lines[series + 1].cells[0]):
            values = self.values_under(series - 1) - {0}
            if any(_has_only_words(line, values) for line in lines[end:series]):
                return series - is_total(lines[series - 1].cells)
        return next((n for n in nearby if not self._is_metadata(n)), max(end, nearby.stop))

    def _is_metadata(self, index: int) -> bool:
        """Whether the row has units, a second language, tags or the columns' numbers."""
        line = self._lines[index]
        texts = line.texts
        if all(t[0] + t[-1] in ("()", "[]") or t.startswith(("---", "#")) for t in texts):
            return len(texts) > 1 and (texts[1] in ("(1)", "(2)") or not line.has_values)
        if len(texts) > 2 and texts == [str(n) for n in range(1, len(texts) + 1)]:
            return any(line.cell(c) and any(map(is_word, self._below(index, c))) for c in range(2))
        if line.has_values:
            return False
        values = self.values_under(index)
        if not _has_only_words(line, values - {0} or values):
            return False
        if _ABOUT_COLUMNS.fullmatch(line.cells[0]):
            return True
        over_values = [cell for column in values if (cell := line.cell(column))]
        if not line.cells[0] and len(over_values) == len(texts):
            # One word alone may open the first of several sections, which is for the body to see.
            return len(texts) > 1 and any(n.cells[0] for n in self._lines[index + 1 : index + 4])
        describes_most = len(set(over_values)) > 1 and 2 * len(over_values) > len(values)
        if not describes_most or self._recurring(index):
            return False
        # A record may have words for its figures too, but its label is like the others.
        labels = self._below(index, 0)
        is_unlike = not _DIGITS.search(line.cells[0]) and all(map(_DIGITS.search, labels))
        return is_unlike or len(set(over_values)) > 2 or any(map(_UNIT.search, over_values))


def _are_cognates(name: str, cell: str) -> bool:
    """`Code` and `Código` are. `Region` and `Region A` are a name and its value."""
    a, b = plain_name(name), plain_name(cell)
    is_value_of = set(a.split("_")) < set(b.split("_"))
    return len(b) > 1 and not is_value_of and SequenceMatcher(None, a, b).ratio() >= 0.6


def _describes_columns(line: Line) -> bool:
    return line.filled > 2 and not line.has_values and bool(_ABOUT_COLUMNS.fullmatch(line.cells[0]))


def _has_only_words(line: Line, columns: set[int]) -> bool:
    cells = [cell for column in columns if (cell := line.cell(column))]
    return any(map(is_word, cells)) and not any(map(is_value, cells))


def _counts_up(line: Line) -> bool:
    """Whether the row is 1, 2, 3, as quarters are. Only if they start again may it have a label."""
    label, *texts = (cell.strip("()") for cell in line.cells)
    texts = list(filter(None, texts))
    if len(texts) < 3 or not all(text.isdecimal() and len(text) < 3 for text in texts):
        return False
    numbers = list(map(int, texts))
    steps_up = all(b == a + 1 or b == 1 < a for a, b in pairwise(numbers))
    return steps_up and (not label or (numbers.count(1) > 1 and max(numbers) > 3))

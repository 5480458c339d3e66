"""Finds the header among a grid's first rows: under any titles, and perhaps several rows tall."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from source_files.tables.layout.headings import joined
from source_files.tables.layout.rows import (
    Line,
    is_figure,
    is_period,
    is_time_label,
    is_value,
    is_word,
)
from source_files.tables.layout.sample import DIGITS, ROWS_BELOW, Sample, first_row_of_table

_MAX_HEADER_ROWS = 8
_MAX_METADATA_ROWS = 20
_ABOUT_COLUMNS = re.compile(
    r"(units?|unidad(es)?|unidade|unité|einheit)( \w+){0,2}:?|frequency|series( \w+)?|description"
    r"|cdid|data ?type",
    re.IGNORECASE,
)
_TIME = re.compile(r"time([ _]period)?", re.IGNORECASE)
_UNFINISHED = re.compile(r"( (of|per|and|for|in|de|por|y)|\w-)$")
_UNIT = re.compile(r"[%°$€£²³/]|\b(000|kg|km|mm|ha|no\.|number|per ?cent|thousands?|millions?)")
_TOTAL = re.compile(r"(grand |column |suma )?total(es|s| general)?:?", re.IGNORECASE)


class Header(NamedTuple):
    """Positions among a sample's lines."""

    start: int
    """Lines before this one are titles."""
    end: int
    """Lines from here on, up to `data`, give units and other metadata."""
    data: int
    cells: list[str]


def find_header(sample: Sample) -> Header:
    start, lines = first_row_of_table(sample), sample.lines
    # Rows such as `Description` and `Frequency` repeat themselves, and pass for records.
    about = [n for n, line in enumerate(lines[:ROWS_BELOW]) if _describes_columns(line)]
    if len(about) > 1 and about[0] and lines[about[0] - 1].filled > 2:
        return header_around(sample, about[0] - 1)
    may_be_above = start and not lines[start].gap and len(lines[start - 1].cells) > 1
    if sample.is_data(start) or (may_be_above and sample.is_short_header(start - 1)):
        if not may_be_above:
            return no_header(sample, start if start < ROWS_BELOW else 0)
        start -= 1
        if sample.is_data(start):
            return no_header(sample, 0)
    header = header_around(sample, start)
    # What seemed a header and its metadata may be a preamble, with the header set off below.
    last = lines[header.data - 1]
    is_header = last.gap and last.cells[0] and not _ABOUT_COLUMNS.fullmatch(last.cells[0])
    if header.data > header.end and is_header and sample.could_head(header.data - 1):
        return header_around(sample, header.data - 1)
    return header


def no_header(sample: Sample, start: int) -> Header:
    return Header(start, start, start, [""] * max(len(n.cells) for n in sample.lines[start:]))


def header_around(sample: Sample, index: int) -> Header:
    """The header that this line is part of."""
    start, end = index, index + 1
    while end - start < _MAX_HEADER_ROWS and _is_subheader(sample, start, end):
        end += 1
    end = _end_of_names(sample, start, end)
    while end - start < _MAX_HEADER_ROWS and _is_group_row(sample, start - 1, end):
        start -= 1
    while start < index and _is_lone_title(sample, start, end):
        start += 1
    return header_of(sample, range(start, end))


def header_of(sample: Sample, levels: Sequence[int]) -> Header:
    """The header that these lines make."""
    start, end = levels[0], levels[-1] + 1
    cells = joined([sample.lines[n] for n in levels], sample.merges, sample.values_under(end - 1))
    return Header(start, end, _end_of_metadata(sample, end), cells)


def _joined(sample: Sample, start: int, end: int) -> list[str]:
    return joined(sample.lines[start:end], sample.merges, sample.values_under(end - 1))


# How tall the header is


def _is_subheader(sample: Sample, start: int, index: int) -> bool:
    """Whether the row tells apart columns that the rows above it leave blank, or call alike."""
    if index >= len(sample.lines) - 1 or sample.lines[index].gap > 1:
        return False
    above, line, following = sample.lines[index - 1 : index + 2]
    if line.has_figures and not _counts_up(line):
        return False
    if any(_is_merged_down_to(sample, upper, line) for upper in sample.lines[start:index]):
        return True
    if _TIME.fullmatch(above.cells[0]) and line.cells[0] and not line.has_values:
        return True  # Eurostat and the OECD name the rows under the name of the columns.
    if not (sample.heads_values(index) or _counts_up(line)):
        return False
    if not line.gap and _completes(above, line, following):
        return True
    values, first = sample.values_under(index), above.first_filled
    own = [c for c, cell in enumerate(line.cells) if cell and c >= first and not above.cell(c)]
    is_full_record = index == start + 1 and all(line.cells) and line.has_values
    if own and not is_full_record and (line.filled > 1 or own[0] in values):
        return not line.gap or len(values.intersection(own)) > 1
    if any(
        is_value(line.cell(c)) and any(map(is_period, sample.below(index, c)[:1])) for c in values
    ):
        return False  # It is the first record, and has a period like those below it.
    # It belongs to the header if the columns of values have more distinct names with it.
    before, after = (
        {name for column, name in enumerate(_joined(sample, start, end)) if column in values}
        for end in (index, index + 1)
    )
    return len(after) > len(before)


def _end_of_names(sample: Sample, start: int, end: int) -> int:
    """Where the header ends if a row that adds names follows some that add none (translations)."""
    lines = sample.lines
    nearby = range(end, min(len(lines), start + _MAX_HEADER_ROWS + 1))
    with_figures = (n for n in nearby if lines[n].has_figures and not _counts_up(lines[n]))
    first_record = next(with_figures, end)
    if any(_ABOUT_COLUMNS.fullmatch(line.cells[0]) for line in lines[end:first_record]):
        return end
    for index, line in enumerate(lines[end:first_record], end):
        if line.gap or is_time_label(line.cells[0]):
            break
        over_figures = map(line.cell, sample.measures_under(first_record - 1))
        before, after = ({"", *_joined(sample, start, stop)} for stop in (index, index + 1))
        if len(after) > len(before) and sum(is_word(c) or is_period(c) for c in over_figures) > 1:
            end = index + 1
    return end


def _completes(above: Line, line: Line, following: Line) -> bool:
    """Whether the row has the rest of headings that are wrapped: `Number of`, `households`."""
    if line.has_values or not following.has_figures:
        return False
    return any(_UNFINISHED.search(upper) and line.cell(c) for c, upper in enumerate(above.cells))


def _is_merged_down_to(sample: Sample, upper: Line, lower: Line) -> bool:
    ranges = (sample.merges.get((upper.number, c)) for c, cell in enumerate(upper.cells) if cell)
    return any(last and last[0] >= lower.number for last in ranges)


def _is_group_row(sample: Sample, index: int, end: int) -> bool:
    """Whether the row above the header groups its columns, or names those it leaves blank."""
    if index < 0:
        return False
    line, lower = sample.lines[index : index + 2]
    if line.has_key or line.has_figures or lower.gap > 1:
        return False
    if _is_merged_down_to(sample, line, lower):
        return True
    header, measures = _joined(sample, index + 1, end), sample.measures_under(end - 1)
    if measures and not any(line.cells[measures[0] :]):
        return False
    names = list(filter(None, header))
    has_twins = len(set(names)) < len(names)
    names_a_blank = any(cell and not name for cell, name in zip(line.cells, header, strict=False))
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
    is_merged = any((line.number, column) in sample.merges for column in measures)
    is_needed = has_twins or names_a_blank or (is_merged and adds_meaning)
    return is_aligned and line.filled > 1 and is_needed


def _is_lone_title(sample: Sample, index: int, end: int) -> bool:
    """Whether a top row of one cell is about the whole table, as `£ million` is."""
    line, measures = sample.lines[index], sample.measures_under(end - 1)
    if line.filled > 1 or not measures or _is_merged_down_to(sample, line, sample.lines[index + 1]):
        return False
    column = line.first_filled
    if last := sample.merges.get((line.number, column)):
        return column <= measures[0] and last[1] >= measures[-1]
    if measures == [column]:
        return bool(sample.lines[end - 1].cells[0])
    header = _joined(sample, index + 1, end)
    is_complete = len({header[c] for c in measures if c < len(header)} - {""}) == len(measures)
    return is_complete or not measures[0] < column < measures[-1]


def _counts_up(line: Line) -> bool:
    """Whether the row counts 1, 2, 3. With a label, the count must start again, as quarters do."""
    label, *texts = (cell.strip("()") for cell in line.cells)
    texts = list(filter(None, texts))
    if len(texts) < 3 or not all(text.isdecimal() and len(text) < 3 for text in texts):
        return False
    numbers = list(map(int, texts))
    steps_up = all(b == a + 1 or b == 1 < a for a, b in pairwise(numbers))
    return steps_up and (not label or (numbers.count(1) > 1 and max(numbers) > 3))


# What stands between the header and the records


def _end_of_metadata(sample: Sample, end: int) -> int:
    lines = sample.lines
    nearby = range(end, min(len(lines) - 1, end + _MAX_METADATA_ROWS))
    # Above a series, any row that is not a period's is about the columns, figures or not.
    labelled = takewhile(lambda n: not is_figure(lines[n].cells[0]), nearby)
    series = next((n for n in labelled if is_time_label(lines[n].cells[0])), end)
    if series > end and is_time_label(lines[series + 1].cells[0]):
        values = sample.values_under(series - 1) - {0}
        if any(_has_only_words(line, values) for line in lines[end:series]):
            # A total above the first period is a record.
            return series - 1 if is_total(lines[series - 1].cells) else series
    return next((n for n in nearby if not _is_metadata(sample, n)), max(end, nearby.stop))


def _is_metadata(sample: Sample, index: int) -> bool:
    """Whether the row has units, a second language, tags or the columns' numbers."""
    line = sample.lines[index]
    texts = line.texts
    if all(t[0] + t[-1] in ("()", "[]") or t.startswith(("---", "#")) for t in texts):
        return len(texts) > 1 and (texts[1] in ("(1)", "(2)") or not line.has_values)
    if len(texts) > 2 and texts == [str(n) for n in range(1, len(texts) + 1)]:
        return any(line.cell(c) and any(map(is_word, sample.below(index, c))) for c in range(2))
    if line.has_values:
        return False
    values = sample.values_under(index)
    if not _has_only_words(line, values - {0} or values):
        return False
    if _ABOUT_COLUMNS.fullmatch(line.cells[0]):
        return True
    over_values = [cell for column in values if (cell := line.cell(column))]
    if not line.cells[0] and len(over_values) == len(texts):
        # One word alone may open the first of several sections, which is for the body to see.
        return len(texts) > 1 and any(n.cells[0] for n in sample.lines[index + 1 : index + 4])
    describes_most = len(set(over_values)) > 1 and 2 * len(over_values) > len(values)
    if not describes_most or sample.recurring(index):
        return False
    # A record may have words for its figures too, but its label is like the others.
    labels = sample.below(index, 0)
    is_unlike = not DIGITS.search(line.cells[0]) and all(map(DIGITS.search, labels))
    return is_unlike or len(set(over_values)) > 2 or any(map(_UNIT.search, over_values))


def _describes_columns(line: Line) -> bool:
    return bool(_ABOUT_COLUMNS.fullmatch(line.cells[0])) and line.filled > 2 and not line.has_values


def _has_only_words(line: Line, columns: set[int]) -> bool:
    cells = [cell for column in columns if (cell := line.cell(column))]
    return any(map(is_word, cells)) and not any(map(is_value, cells))


def is_total(cells: Sequence[str]) -> bool:
    return bool(_TOTAL.fullmatch(next(filter(None, map(str.strip, cells)), "")))

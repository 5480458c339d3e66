"""Finds the header among a grid's first rows: under any titles, and perhaps several rows tall."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise, takewhile

from source_files.tables.layout.headings import joined
from source_files.tables.layout.rows import (
    Line,
    is_figure,
    is_period,
    is_time_label,
    is_value,
    is_word,
)
from source_files.tables.layout.sample import ROWS_BELOW, Sample, first_row_of_table
from source_files.tables.notes import Note, NoteKind

_MAX_HEADER_ROWS = 8
_MAX_METADATA_ROWS = 20
_MAX_TITLES = 20
_ABOUT_COLUMNS = re.compile(
    r"(?P<unit>units?|unidad(es)?|unidade|unité|einheit)( (of|de) \w+| multiplier)?:?|frequency"
    r"|series( (id|type|start|end|key|code|name|description))?|description|cdid|data ?type",
    re.IGNORECASE,
)
# A header's corner and a label that no record has under it. The last is the Census Bureau's.
_ONLY_ABOUT_COLUMNS = re.compile(r".*,(CDID|Series (ID|Type))|GEO_ID,(Geography|id)")
_TIME = re.compile(r"time([ _]period)?", re.IGNORECASE)
_UNFINISHED = re.compile(r"( (of|per|and|for|in|de|por|y)|\w-)$")
_UNIT = re.compile(
    r"[%°$€£²³]|= ?100|\b(000|kg|km|mm|ha|no\.|number|per ?cent|thousands?|millions?)(?!\w)"
)
_WORD = re.compile(r"[^\W\d]{4}")
_TAG = re.compile(r"\(.+\)|\[.+\]|#[a-z].*|---+")
_CODE = re.compile(r"0\d{4,}")


def find_header(sample: Sample) -> range:
    """Its positions among the sample's lines. If there is none, it starts at the first record."""
    lines = sample.lines
    if sample.is_plain:
        is_tall = len(lines) > 2 and lines[0].text[:4] == "TIME" and _names_the_rows(*lines[:2])
        return range(1 + is_tall)
    start = first_row_of_table(sample)
    # Rows such as `Description` and `Frequency` repeat themselves, and pass for records.
    about = [n for n, line in enumerate(lines[:ROWS_BELOW]) if _describes_columns(line)]
    is_series = any(is_time_label(line.cells[0]) and line.has_figures for line in lines)
    if is_series and len(about) > 1 and about[0] and lines[about[0] - 1].filled > 2:
        return header_around(sample, about[0] - 1)
    may_be_above = start and not lines[start].gap and len(lines[start - 1].cells) > 1
    if sample.is_data(start) or (may_be_above and sample.is_short_header(start - 1)):
        if not may_be_above:
            return range(start, start) if start < ROWS_BELOW else range(0)
        start -= 1
        if sample.is_data(start):
            return range(0)
    header = header_around(sample, start)
    # What seemed a header may be a preamble, with the header set off below it.
    between = [line for rows in metadata_under(sample, header.stop) for line in rows]
    following = lines[header.stop : header.stop + _MAX_METADATA_ROWS]
    wordy = list(takewhile(lambda line: not line.has_values, following))
    index = header.stop + max(len(between), len(wordy)) - 1
    last = lines[index]
    is_set_off = index >= header.stop and last.gap and not _ABOUT_COLUMNS.fullmatch(last.cells[0])
    has_preamble = index > header.stop or last.filled > lines[start].filled
    if is_set_off and has_preamble and last.cells[0] and sample.could_head(index):
        return header_around(sample, index) if sample.heads_values(index) else header
    return header


def header_around(sample: Sample, index: int) -> range:
    """The header that this line is part of."""
    start, end = index, index + 1
    while end - start < _MAX_HEADER_ROWS and _is_subheader(sample, start, end):
        end += 1
    end = _end_of_names(sample, start, end)
    while end - start < _MAX_HEADER_ROWS and _is_group_row(sample, start - 1, end):
        start -= 1
    while start < index and _is_lone_title(sample, start, end):
        start += 1
    return range(start, end)


def doubt_about(sample: Sample, header: range) -> Note | None:
    """A warning that rows above the header may be records, or a part of it."""
    lines = sample.lines
    titles = [n for n in lines[: header.start] if not (n.is_comment or n.has_key)]
    with_figures = [line for line in titles if any(map(is_figure, line.texts[1:]))]
    if len(with_figures) > 1 or len(titles) > _MAX_TITLES:
        return (with_figures or titles)[0].note(NoteKind.RECORDS_ABOVE)
    if len(header) == 2 and _may_be_first_record(sample, *lines[header.start : header.stop]):
        note = lines[header.stop - 1].note(NoteKind.RECORD_IN_HEADER)
        return note.fixed_by(header_rows=(lines[header.start].number,))
    if not (header and titles) or lines[header.start].gap:
        return None
    if (above := lines[header.start - 1]) is not titles[-1] or above.filled < 2:
        return None
    names, records = _joined(sample, header.start, header.stop), lines[header.stop :]
    unnamed = [column for column, name in enumerate(names) if column and not name]
    if any(2 * sum(bool(n.cell(column)) for n in records) > len(records) for column in unnamed):
        return lines[header.start].note(NoteKind.HEADER_IN_DOUBT)
    over_figures = {*map(above.cell, sample.measures_under(header.stop - 1))} - {""}
    if len(over_figures) > 1 and not above.cells[0]:
        numbers = tuple(line.number for line in lines[header.start - 1 : header.stop])
        return above.note(NoteKind.STRAY_HEADING).fixed_by(header_rows=numbers)
    return None


def _may_be_first_record(sample: Sample, upper: Line, lower: Line) -> bool:
    """Whether the header's lower row has a label and words, under names that leave no blank."""
    is_merged = any(line == upper.number for line, _ in sample.merges)
    is_complete = upper.filled == upper.last_filled + 1 and not is_merged
    has_groups = len({text for text in upper.texts if upper.texts.count(text) > 1}) > 1
    is_wrapped = _completes(upper, lower) or _names_the_rows(upper, lower)
    is_record = lower.cells[0] not in ("", upper.cells[0]) and not lower.has_values
    return is_complete and is_record and not (has_groups or is_wrapped)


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
    if _names_the_rows(above, line):
        return True
    if not (sample.heads_values(index) or _counts_up(line)):
        return False
    if not line.gap and following.has_figures and _completes(above, line):
        return True
    values, first = sample.values_under(index), above.first_filled
    own = [c for c, cell in enumerate(line.cells) if cell and c >= first and not above.cell(c)]
    is_full_record = index == start + 1 and all(line.cells) and line.has_values
    may_be_remark = line.filled == 1 or (line.cells[0] and above.cells[0])
    if own and not is_full_record and (values.intersection(own) or not may_be_remark):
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


def _names_the_rows(above: Line, line: Line) -> bool:
    """Eurostat and the OECD write the name of the rows under that of the columns, which is time."""
    is_time = _TIME.fullmatch(above.cells[0]) and any(map(is_time_label, above.texts[1:]))
    return bool(is_time and line.cells[0]) and all(map(is_word, line.texts))


def _end_of_names(sample: Sample, start: int, end: int) -> int:
    """Where the header ends if a row that adds names follows some that add none, as in wrapping."""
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


def _completes(above: Line, line: Line) -> bool:
    """Whether the row has the rest of headings that are wrapped: `Number of`, `households`."""
    ends = (line.cell(c) for c, upper in enumerate(above.cells) if _UNFINISHED.search(upper))
    return any(ends) and not line.has_values


def _is_merged_down_to(sample: Sample, upper: Line, lower: Line) -> bool:
    ranges = (sample.merges.get((upper.number, c)) for c, cell in enumerate(upper.cells) if cell)
    return any(last and last[0] >= lower.number for last in ranges)


def _is_group_row(sample: Sample, index: int, end: int) -> bool:
    """Whether the row above the header groups its columns, or names those it leaves blank."""
    if index < 0:
        return False
    line, lower = sample.lines[index : index + 2]
    if line.has_key or line.has_figures or lower.gap > 1 or "://" in line.text:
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
    steps_up = all(
        after in (before + 1, 1) and after != before for before, after in pairwise(numbers)
    )
    return steps_up and (not label or (numbers.count(1) > 1 and max(numbers) > 3))


# What stands between the header and the records


def metadata_under(sample: Sample, end: int) -> tuple[Sequence[Line], Sequence[Line]]:
    """The rows that clearly describe the columns, and any after them that may do so."""
    lines = sample.lines
    nearby = range(end, min(len(lines) - 1, end + _MAX_METADATA_ROWS))
    clear = next((n for n in nearby if not _is_metadata(sample, n)), max(end, nearby.stop))
    # Above a series, any row that is not a period's may be about the columns, figures or not.
    labeled = takewhile(lambda n: not is_figure(lines[n].cells[0]), nearby)
    series = next((n for n in labeled if is_time_label(lines[n].cells[0])), end)
    if series > clear and is_time_label(lines[series + 1].cells[0]):
        values = sample.values_under(series - 1) - {0}
        # Figures right above the series, such as its total, are records.
        stop = max((n + 1 for n in range(end, series) if not lines[n].has_figures), default=end)
        if any(_has_only_words(line, values) for line in lines[end:stop]):
            if any(_says_it_is_metadata(sample, line, True) for line in lines[end:stop]):
                return lines[end:stop], []
            return lines[end:clear], lines[clear:stop]
    doubtful = takewhile(partial(_may_be_metadata, sample), range(clear, nearby.stop))
    return lines[end:clear], [lines[index] for index in doubtful]


def _may_be_metadata(sample: Sample, index: int) -> bool:
    """Whether the row has words above all the figures, or counts them as in `A, 1, 2, 3, 4`."""
    line, measures = sample.lines[index], sample.measures_under(index)
    cells = [line.cell(column) for column in measures]
    counts = [cell.strip("()") for cell in cells] == [str(n + 1) for n in range(len(cells))]
    has_words = len(cells) > 1 and all(map(is_word, cells))
    is_odd = has_words or _has_tags(line) or _numbers_the_columns(sample, index)
    return is_odd or (counts and len(cells) > 3)


def _is_metadata(sample: Sample, index: int) -> bool:
    """Whether the row has tags, the columns' numbers, or units. Other words may be a record's."""
    line, values = sample.lines[index], sample.values_under(index)
    texts, is_laid_out = line.texts, not sample.is_plain
    if _has_tags(line):
        is_over_values = bool(values) and (is_laid_out or texts[0][0] == "#" or not line.cells[0])
        is_ruler = texts[1] in ("(1)", "(2)") or "---" in texts[0]
        return is_ruler or (is_over_values and all(map(is_word, texts)))
    if line.has_values:
        return is_laid_out and _numbers_the_columns(sample, index)
    if not _has_only_words(line, values - {0} or values):
        return False
    if _says_it_is_metadata(sample, line):
        return True
    over_values = [cell for column in values - {0} if (cell := line.cell(column))]
    are_units = all(_is_unit(cell, is_laid_out and not line.cells[0]) for cell in over_values)
    if len(texts) == 1:  # If a like row follows, each opens a section.
        lone = (n.first_filled for n in sample.lines[index + 1 :] if n.filled == 1)
        is_clear = are_units or (is_laid_out and sample.lines[index + 1].gap > 0)
        return bool(over_values) and is_clear and line.first_filled not in lone
    has_no_label = not line.cells[0] and any(n.cells[0] for n in sample.lines[index:][:4])
    return (are_units and len(over_values) > 1) or (has_no_label and is_laid_out)


def _says_it_is_metadata(sample: Sample, line: Line, heads_series: bool = False) -> bool:
    """`Description` may label a record unless periods follow, and so may `Unit` in a plain file."""
    about = None if sample.is_plain else _ABOUT_COLUMNS.fullmatch(line.cells[0])
    is_sure = _ONLY_ABOUT_COLUMNS.fullmatch(f"{sample.lines[0].cells[0]},{line.cells[0]}")
    return bool(is_sure or (about and (heads_series or about["unit"])))


def _has_tags(line: Line) -> bool:
    return line.filled > 1 and all(map(_TAG.fullmatch, line.texts))


def _is_unit(cell: str, may_have_words: bool) -> bool:
    """`£ million` is one, and `number unknown` is not."""
    rest, count = _UNIT.subn("", cell)
    return count > 0 and (may_have_words or not _WORD.search(rest))


def _numbers_the_columns(sample: Sample, index: int) -> bool:
    """Whether the row counts 1, 2, 3, and has no label where the rows below have a word."""
    line = sample.lines[index]
    counts = _counts_up(line._replace(cells=["", *line.cells])) and line.texts[0] in ("1", "(1)")
    labels = {0, 1} - sample.values_under(index)
    return counts and any(is_word(cell) for n in labels for cell in sample.below(index, n))


def _describes_columns(line: Line) -> bool:
    return bool(_ABOUT_COLUMNS.fullmatch(line.cells[0])) and line.filled > 2 and not line.has_values


def _has_only_words(line: Line, columns: set[int]) -> bool:
    cells = [cell for column in columns if (cell := line.cell(column))]
    are_codes = bool(cells) and all(map(_CODE.fullmatch, cells))
    return are_codes or (any(map(is_word, cells)) and not any(map(is_value, cells)))

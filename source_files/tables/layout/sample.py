"""The first rows of a grid: which are titles, which could be a header, and which are records."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain, pairwise, takewhile, zip_longest

from source_files.errors import UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.layout.rows import (
    Line,
    Merges,
    are_mostly_values,
    is_figure,
    is_period,
    is_time_label,
    is_value,
    is_word,
)
from source_files.tables.layout.stream import RowStream

ROWS_BELOW = 10
DIGITS = re.compile(r"\d")
PROSE_CHARACTERS = 60

_ROWS_OF_SAMPLE = 100
_COMMENT_ROWS = 400
_ROWS_WITH_LINKS = 3
_LINK = re.compile(r"(back|return) to .*(contents|index|menu)|volver al [ií]ndice", re.IGNORECASE)
_MAX_TITLES_OF_LIST = 4
_DIGITS_OF_NAME = 16
_FULL_STOP = re.compile(r"(\b[a-zà-ÿ\d]\w+|[^ -ÿ]|\))\.(\s|$)|。")


def first_lines(stream: RowStream, builder: TableBuilder) -> list[Line]:
    """The rows that show the layout. A few will do if they are a row of names and its records."""
    stream.usual_gap = 0
    if not (lines := stream.peek(ROWS_BELOW + 1)):
        raise UnsupportedFormatError(f"{builder.place}: has no rows")
    names, stated = lines[0].cells, max(builder.options.header_rows or [0]) - lines[0].number
    is_even = all(len(line.cells) == len(names) > 2 and not line.gap for line in lines)
    if stated > 0 or not (is_even and all(map(is_word, names)) and lines[:2][-1].has_figures):
        lines = stream.peek(_ROWS_OF_SAMPLE + max(stated, _COMMENT_ROWS * lines[0].is_comment))
    builder.check_width(max(len(line.cells) for line in lines))
    if len(lines) > 2 and (usual_gap := min(line.gap for line in lines[1:])):
        stream.usual_gap = usual_gap
        lines = stream.peek(len(lines))
    lines[:_ROWS_WITH_LINKS] = map(_without_link, lines[:_ROWS_WITH_LINKS])
    return lines


def _without_link(line: Line) -> Line:
    """Beside a title, a link to the workbook's contents would make the two pass for a header."""
    if line.filled != 2:
        return line
    cells = ["" if _LINK.fullmatch(cell) else cell for cell in line.cells]
    return line._replace(cells=cells) if any(cells) else line


class Sample:
    """Judges a row by the rows under it. An `index` is a position among the `lines`."""

    def __init__(self, lines: Sequence[Line], merges: Merges) -> None:
        self.lines = lines
        self.merges = merges
        self._values_under: dict[int, set[int]] = {}

    @cached_property
    def is_regular(self) -> bool:
        """Whether the first row fills every column, and the others follow it without a gap.

        In such a file, a row is a record unless it says that it is not.
        """
        first, *others = self.lines[: ROWS_BELOW + 1]
        is_full = (
            len(set(first.texts)) == first.last_filled + 1 >= max(n.filled for n in self.lines)
        )
        is_remark = first.cells[0].startswith("# ") or (first.has_key and first.text[-1] != ":")
        is_merged = any((first.number, column) in self.merges for column in range(first.filled))
        is_broken = any(line.gap or (line.is_comment and first.is_comment) for line in others)
        return is_full and not (is_remark or is_merged or is_broken)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the rows are regular, and the first is their header."""
        if not self.is_regular:
            return False
        first = self.lines[0]
        under_words = (self.below(0, n) for n, cell in enumerate(first.cells) if is_word(cell))
        heads_a_value = not first.has_figures and any(map(is_value, chain(*under_words)))
        return heads_a_value or not self.is_data(0)

    def indexes_of(self, numbers: Collection[int]) -> list[int]:
        return [index for index, line in enumerate(self.lines) if line.number in numbers]

    def below(self, index: int, column: int) -> list[str]:
        following = self.lines[index + 1 : index + 1 + ROWS_BELOW]
        return [cell for line in following if (cell := line.cell(column))]

    def _rows_under(self, index: int) -> Sequence[Line]:
        """The next few, down to where footnotes or another table may start."""
        lines = self.lines[index + 1 : index + 1 + ROWS_BELOW]
        for n, line in enumerate(lines[1:], 1):
            if line.gap and (lines[n - 1].has_figures or (n > 1 and lines[n - 2].has_values)):
                return lines[:n]
        return lines

    def values_under(self, index: int) -> set[int]:
        """The columns with more numbers and dates than words."""
        if index not in self._values_under:
            columns = zip_longest(*(line.cells for line in self._rows_under(index)), fillvalue="")
            self._values_under[index] = {
                column for column, cells in enumerate(columns) if are_mostly_values(cells)
            }
        return self._values_under[index]

    def measures_under(self, index: int) -> list[int]:
        """The columns of values, less those that label the rows with a code or a period."""
        columns = sorted(self.values_under(index))
        while len(columns) > 1 and all(map(is_time_label, self.below(index, columns[0]))):
            columns.pop(0)
        return columns[1:] if columns[:1] == [0] else columns

    def heads_values(self, index: int) -> bool:
        """Whether the row has a word above numbers or dates, or a year above other numbers."""
        for column in self.values_under(index):
            cell = self.lines[index].cell(column)
            if is_word(cell):
                return True
            if is_period(cell):
                below = list(filter(is_value, self.below(index, column)))
                if sum(map(is_period, below)) < len(below) / 2:
                    return True
        return False

    def could_head(self, index: int) -> bool:
        line = self.lines[index]
        is_varied = len(set(line.texts)) > line.filled / 2
        return is_varied and not line.has_figures and not self.is_data(index)

    def is_data(self, index: int) -> bool:
        """Whether the row holds values like those below. Years and 1, 2, 3 are often headings."""
        cells = self.lines[index].cells
        values = list(filter(is_value, cells))
        if self.heads_values(index):
            return False
        if not values and all(len(line.cells) == 1 for line in self.lines):
            # A list of codes, or records of fixed width.
            return bool(self.recurring(index)) or len(DIGITS.findall(cells[0])) > _DIGITS_OF_NAME
        if not values:
            return 2 * self.recurring(index) >= self.lines[index].filled > 1
        if 2 < len(values) < len(cells) and all(map(str.isdecimal, values)):
            steps = {int(b) - int(a) for a, b in pairwise(values)}
            return len(steps) > 1 or steps == {0}
        if all(map(is_period, values)):
            columns = (column for column, cell in enumerate(cells) if is_period(cell))
            return any(is_period(cell) for column in columns for cell in self.below(index, column))
        return True

    def recurring(self, index: int) -> int:
        """How many of the row's cells stand again below it, or are codes like those below."""
        line, count = self.lines[index], 0
        others = [other for other in self._rows_under(index) if other.cells != line.cells]
        for column, cell in enumerate(line.cells):
            below = {other.cell(column) for other in others}
            is_one_of_several = cell in below and below - {cell, ""}
            is_constant = len(others) > 1 and below == {cell}
            if cell and (is_one_of_several or is_constant):
                count += 1
            elif len(DIGITS.findall(cell)) > 2:
                count += DIGITS.sub("9", cell) in {DIGITS.sub("9", other) for other in below}
        return count

    def is_short_header(self, index: int) -> bool:
        """Whether the row names only the first columns of the records right under it."""
        line, *following = self.lines[index : index + 2]
        if not following or following[0].gap or not all(map(is_word, line.cells)):
            return False
        cells = following[0].cells
        if not 1 < len(line.cells) < len(cells) or self.heads_values(index + 1):
            return False
        is_spelled_as_names = all(map(str.islower, line.cells)) and not any(map(str.islower, cells))
        return is_spelled_as_names or self.recurring(index + 1) > 0


# Where the table starts


def first_row_of_table(sample: Sample) -> int:
    """The first that is about as wide as most, and no title or comment."""
    lines = sample.lines
    counts = [line.filled for line in lines]
    comments = sum(1 for _ in takewhile(lambda line: line.is_comment, lines))
    if 0 < comments < len(counts) - 1 and counts[comments] > 1 and sample.heads_values(comments):
        return comments
    wide = sorted(count for count in counts if count > 1)
    # One wider row is a list's entry with a comma or a remark, unless it heads `Nil return,,,`.
    is_alone = len(wide) == 1 and counts[-1] == 1
    if not wide or (is_alone and not 2 < wide[0] <= len(lines[-1].cells)):
        return _first_row_of_list(lines) if counts[0] == 1 else 0
    usual = wide[(len(wide) - 1) * 3 // 4]
    for index, count in enumerate(counts):
        cells = lines[index].cells
        lacks_only_a_corner = count == usual - 1 and not cells[0] and cells[-1]
        if 1 < count < usual and _opens_narrow_table(lines[index : index + 4]):
            return index
        if (count > usual / 2 or lacks_only_a_corner) and not _is_preamble(sample, index, usual):
            return index
    return 0


def _first_row_of_list(lines: Sequence[Line]) -> int:
    """In a single column, only a blank row near the top tells titles from the header."""
    gaps = [index for index in range(1, len(lines)) if lines[index].gap]
    if len(gaps) > 1 and gaps[1] - gaps[0] <= gaps[0]:
        return 0  # Titles are fewer than the rows under them, so these are groups of the list.
    is_titled = gaps and gaps[0] <= _MAX_TITLES_OF_LIST < len(lines) - len(gaps)
    return gaps[0] if is_titled and not any(n.has_values for n in lines[: gaps[0] + 1]) else 0


def _opens_narrow_table(lines: Sequence[Line]) -> bool:
    """Whether records follow that fill the same columns, however wide a later table is."""
    header, *records = lines
    columns = [bool(cell) for cell in header.cells[1:]]
    return (
        len(records) == 3
        and not header.has_figures
        and all([bool(cell) for cell in line.cells[1:]] == columns for line in records)
        and all(line.has_figures for line in records)
    )


def _is_preamble(sample: Sample, index: int, usual: int) -> bool:
    """Whether a row such as `Updated:, 2024-05-01` has a full header somewhere below it."""
    lines = sample.lines
    nearby = range(index + 1, min(len(lines), index + ROWS_BELOW))
    full = [n for n in nearby if lines[n].filled >= usual]
    if not full:
        return False
    line = lines[index]
    first, *others = line.texts
    if usual == 2 and (line.has_key or not lines[full[0]].has_values):
        # In a table of two columns, such rows are as wide as the header that follows them.
        before_figures = takewhile(lambda n: not is_figure(lines[n].texts[-1]), full)
        if any(_is_set_off(sample, n, line.has_key) for n in before_figures):
            return True
    later = full[0]
    is_apart = any(n.gap for n in lines[index + 1 : later + 1])
    if line.filled >= usual:
        # Only a sentence, cut up by its commas, is as wide as the table.
        is_sentence = first[0].isupper() and not all(cell[0].isupper() for cell in others)
        return is_apart and is_sentence and sample.could_head(later) and sample.heads_values(later)
    if not sample.could_head(later) or sample.is_short_header(index):
        return False
    ends_early = len(line.cells) < usual or not line.cells[-1]
    if line.has_key or (ends_early and (is_apart or line.has_values)):
        return True
    return (is_apart or ends_early) and sample.heads_values(later)


def _is_set_off(sample: Sample, index: int, is_under_keys: bool) -> bool:
    """Whether the row heads the figures right under it, and is unlike the rows above it."""
    line, following = sample.lines[index], sample.lines[index + 1 : index + 2]
    is_unlike = line.gap or (is_under_keys and not line.has_key)
    return bool(is_unlike) and all(n.has_values for n in following) and sample.heads_values(index)


# Text that is no table


def is_prose(lines: Sequence[Line]) -> bool:
    """A page of notes, or a server's one-line excuse."""
    if len(lines) == 1 and lines[0].filled == 2:
        return any(" " in cell for cell in lines[0].cells)
    if any(line.filled > 1 for line in lines):
        return False
    return len(lines) == 1 or is_wordy(lines)


def is_wordy(lines: Sequence[Line]) -> bool:
    """Whether they are long sentences, and do not stand under a name such as a list would have."""
    texts = [line.text for line in lines]
    are_long = sum(map(len, texts)) > PROSE_CHARACTERS * len(texts)
    return are_long and has_sentences(lines) and (" " in texts[0] or texts[0].endswith(":"))


def has_sentences(lines: Sequence[Line]) -> bool:
    """Names, however long, seldom have a full stop after a word in lower case."""
    return sum(bool(_FULL_STOP.search(line.text)) for line in lines) > len(lines) / 8

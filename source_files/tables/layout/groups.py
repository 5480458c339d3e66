"""Labels that may stand for a group of rows: as a heading above it, or on its first row alone.

They are put on the other rows only if the user asks. Until then, a warning names the option.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile, zip_longest

from source_files.tables.layout.headings import Heading
from source_files.tables.layout.rows import Line
from source_files.tables.notes import Note, NoteKind

_MAX_NESTED = 3
_MAX_LONE_ROWS = 1000


class Sections:
    """Collects the rows that may be headings."""

    def __init__(self, heading: Heading) -> None:
        self._heading = heading
        self.of_blocks: dict[int, str] = {}
        """By line, the titles and corners in which the repeats of the header differ."""
        self.lone_rows: list[tuple[Line, str, bool]] = []
        """Each row of one cell, the next record's label, and whether that follows at once."""

    def add_lone_rows(self, lines: Sequence[Line], record: Line | None) -> None:
        if len(self.lone_rows) < _MAX_LONE_ROWS:
            label = record.texts[0] if record and len(lines) <= _MAX_NESTED else ""
            self.lone_rows += ((line, label, line is lines[-1]) for line in lines)

    def add_block(self, titles: Sequence[Line], header: Sequence[Line]) -> None:
        heading = self._heading
        pairs = [*zip_longest(titles[::-1], heading.titles[::-1])][: len(titles)]
        rows = zip(header, heading.lines, strict=False)
        pairs += (pair for pair in rows if all(n.cell(heading.label_column) for n in pair))
        for line, first in pairs:
            is_same = first and first.texts[0] == line.texts[0].removeprefix("\ufeff")
            if not is_same or first.number in self.of_blocks:
                self.of_blocks |= {n.number: n.texts[0] for n in (first, line) if n}

    def lone_headings(self) -> dict[int, str]:
        """Different lone cells above records with the same label, as `Men` and `Women` are."""
        labels = {line.texts[0] for line in self._heading.records if line.filled > 1}
        lone = [each for each in self.lone_rows if each[1] and each[0].text not in labels]
        innermost = {(line.text, label) for line, label, is_last in lone if is_last}
        openings = Counter(label for _, label in innermost)
        return {line.number: line.text for line, label, _ in lone if openings[label] > 1}

    def warning(self) -> Note | None:
        lone = self.lone_headings()
        if not (headings := dict(sorted((self.of_blocks | lone).items()))):
            return None
        note = NoteKind.SECTIONS.of(*[*headings.values()][:3], line=min(headings))
        # Unless its lines are stated, every row of one cell is taken for a heading.
        rows = {"section_rows": (*headings,)} if len(lone) < len(self.lone_rows) else {}
        return note._replace(lines=(*headings,)).fixed_by(section_column="section", **rows)


def fill_down_warning(records: Sequence[Line], heading: Heading) -> Note | None:
    """For first columns that are often blank, before one that is not."""

    def is_sparse(column: int) -> bool:
        return sum(bool(line.cell(column)) for line in records) < 0.8 * len(records)

    first = heading.label_column
    outer = list(takewhile(is_sparse, range(first, heading.width)[: _MAX_NESTED + 1]))
    if not 0 < len(outer) <= min(_MAX_NESTED, heading.width - first - 1):
        return None
    labeled = [line for line in records if line.cell(first)]
    labels = [line.cell(first) for line in labeled]
    if len(set(labels)) <= max(1, len(labels) / 2) or labeled[0] is not records[0]:
        return None
    if any((line.number, first) in heading.sample.merges for line in labeled):
        return None
    # An inner label is safe to fill down only if it starts anew with each outer one.
    names = tuple(heading.names[n] for n in outer if all(line.cell(n) for line in labeled))
    note = NoteKind.SPARSE_LABELS.of(labels[0], column=names[0], line=records[0].number)
    return note.fixed_by(fill_down=names)

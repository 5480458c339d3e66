"""Blocks and sections stacked in one grid: each row's heading, and each figure's column."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from source_files.tables.builder import TableBuilder
from source_files.tables.layout.cells import is_time_label
from source_files.tables.layout.frame import Frame
from source_files.tables.notes import NoteKind

SECTION_COLUMN = "_section"

_MAX_QUOTED = 3
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")


class _Section(NamedTuple):
    first_row: int
    titles: list[str]
    corner: str
    """The first cell of its block's header."""
    headings: list[str]


class Sections:
    """What tells rows apart that have the same label: titles, and headings among the rows."""

    def __init__(self, titles: list[str], corner: str) -> None:
        self._sections = [_Section(0, titles, corner, [])]
        self._most_titles = 0

    @property
    def has_several(self) -> bool:
        return self._sections[-1].first_row > 0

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

    def add_column(self, builder: TableBuilder, headers: list[str]) -> None:
        """Add a column of headings, if the rows would be misread without it."""
        stated, others = builder.options.section_column, self._sections[1:]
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
                builder.note(NoteKind.UNLABELLED_BLOCKS.of(*corners[:_MAX_QUOTED]))
            return
        runs = dict(zip((section.first_row for section in self._sections), labels, strict=True))
        if len(runs) > 1:
            builder.add_runs(len(headers), list(runs), list(runs.values()))
            headers.append(stated or SECTION_COLUMN)


class Placement:
    """Where the cells of a later block go: under the same header, or else in a new column."""

    def __init__(self, headers: list[str], first: Frame, block: Frame) -> None:
        """`headers` are the whole table's, and grow."""
        measures, own, own_measures = first.measures, block.cells, block.measures
        self._headers, self._own = headers, own
        places = dict(zip(_with_turns(headers), range(len(headers)), strict=True))
        self._places = {
            n: places[key] for n, key in enumerate(_with_turns(own)) if key[0] and key in places
        }
        figures = [own[column] for column in own_measures if column < len(own)]
        self.is_akin = any(c in self._places for c in own_measures) or all(
            map(is_time_label, figures)
        )
        taken = set(self._places.values())
        for column, (header, other) in enumerate(zip(own, headers, strict=False)):
            are_labels = column not in measures and column not in own_measures
            may_be_same_labels = are_labels and (self.is_akin or not header or not other)
            are_alike = may_be_same_labels or not (header or other)
            if are_alike and column not in self._places and column not in taken:
                self._places[column] = column

    @property
    def is_same(self) -> bool:
        return all(self._places.get(column) == column for column in range(len(self._own)))

    def places_of(self, columns: Collection[int]) -> list[int]:
        return [place for column, place in self._places.items() if column in columns]

    def placed(self, cells: Sequence[str]) -> list[str]:
        placed = [""] * len(self._headers)
        for column, cell in enumerate(cells):
            if cell.strip():
                if column not in self._places:
                    self._places[column] = len(self._headers)
                    self._headers.append(self._own[column])
                    placed.append("")
                placed[self._places[column]] = cell
        return placed


def _with_turns(headers: Sequence[str]) -> list[tuple[str, int]]:
    """Each header, with how often it has stood so far."""
    turns: Counter[str] = Counter()
    keys = []
    for header in headers:
        turns[key := " ".join(header.casefold().split())] += 1
        keys.append((key, turns[key]))
    return keys

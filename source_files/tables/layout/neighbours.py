"""Tables that stand side by side in one grid, with an empty column between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from source_files.tables.arrays import offsets_of, size_of
from source_files.tables.builder import Batch
from source_files.tables.column_names import column_names
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import ColumnType, SourceTable

_FIGURES = (ColumnType.BIGINT, ColumnType.NUMERIC)
_ON_NAMES = (NoteKind.REPEATED_HEADER, NoteKind.NAME_REUSED)


def with_neighbours_apart(table: SourceTable, options: ReadOptions) -> list[SourceTable]:
    """Only the user can tell, since empty columns also set off the groups of one table."""
    if options.side_by_side is False or len(groups := _groups(table)) < 2:
        return [table]
    first, *others = groups
    if not options.side_by_side:
        if group := next((g for g in others if _has_own_labels(table, g, first)), None):
            table.notes.append(NoteKind.SIDE_BY_SIDE.of(table.columns[group[0]].header))
        return [table]
    return [
        _narrowed(table, first, options),
        *(
            replace(_narrowed(table, group, options.within(f"table {number}")), set_aside=())
            for number, group in enumerate(others, 2)
        ),
    ]


def _groups(table: SourceTable) -> list[list[int]]:
    """The runs of columns between those that have neither a header nor a value."""
    empty = {n for n, column in enumerate(table.columns) if not column.header}
    for batch in table.batches() if empty else ():
        if not (empty := {n for n in empty if not size_of(batch[n])}):
            break
    runs = groupby(range(len(table.columns)), empty.__contains__)
    return [list(run) for is_empty, run in runs if not is_empty]


def _has_own_labels(table: SourceTable, group: Sequence[int], first: Sequence[int]) -> bool:
    """Whether the group opens as a table does, and not with more figures or a remark."""
    opener, corner = table.columns[group[0]], table.columns[first[0]]
    kinds = [note.kind for note in table.notes if note.column == opener.name]
    if not opener.header or len(first) < 2:
        return False
    if len(group) == 1:
        return NoteKind.MIXED in kinds
    if opener.header.rpartition(" / ")[2] == corner.header.rpartition(" / ")[2]:
        return True
    is_label = opener.type not in _FIGURES and not any(
        kind.leaves_text and kind.setting not in ("", "field_types") for kind in kinds
    )
    left, right = (any(table.columns[n].type in _FIGURES for n in g) for g in (first, group))
    return is_label and left == right


def _narrowed(table: SourceTable, group: Sequence[int], options: ReadOptions) -> SourceTable:
    columns = [table.columns[n] for n in group]
    names, notes = column_names([c.header for c in columns], replace(options, field_names=()))
    renamed = {column.name: name for column, name in zip(columns, names, strict=True)}
    if options.part == table.part:
        renamed[""] = ""  # What is noted of the whole grid stays with its first table.
    notes += (
        note._replace(column=renamed[note.column])
        for note in table.notes
        if note.column in renamed and note.kind not in _ON_NAMES
    )
    batches = partial(_filled_rows, table, group)
    return replace(
        table,
        part=options.part,
        columns=[replace(column, name=renamed[column.name]) for column in columns],
        row_count=sum(len(batch[0]) for batch in batches()),
        notes=notes,
        batches=batches,
    )


def _filled_rows(table: SourceTable, group: Sequence[int]) -> Iterator[Batch]:
    for batch in table.batches():
        is_filled = np.diff(sum(offsets_of(batch[n]) for n in group)) > 0
        if is_filled.any():
            yield [batch[n].filter(is_filled) for n in group]

"""Tables side by side in one grid: after an empty column, or where the header starts again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise

from msgspec.structs import replace

from source_files.tables.arrays import blank_rows, size_of
from source_files.tables.builder import TextBatch
from source_files.tables.column_names import column_names
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import FIGURES, SourceColumn, SourceTable

_ON_NAMES = (NoteKind.REPEATED_HEADER, NoteKind.NAME_REUSED)


def split_side_by_side(table: SourceTable, options: ReadOptions) -> list[SourceTable]:
    """Splits only if the user says so, and otherwise warns: one table's groups look the same."""
    headings = set(map(_lowest_heading, table.columns)) - {""}
    if table.dialect.side_by_side is False or len(headings) == len(table.columns):
        return [table]
    if len(groups := _groups(table)) < 2:
        return [table]
    first, *others = groups
    if not table.dialect.side_by_side:
        if group := next((g for g in others if _has_own_labels(table, g, first)), None):
            opener = table.columns[group[0]]
            note = NoteKind.SIDE_BY_SIDE.of(opener.header or opener.name)
            table.notes.append(note.fixed_by(side_by_side=True))
        return [table]
    bare = replace(table, set_aside=(), front_matter=())
    return [
        _narrowed(table, first, options),
        *(_narrowed(bare, g, options.within(f"table {n}")) for n, g in enumerate(others, 2)),
    ]


def _groups(table: SourceTable) -> list[list[int]]:
    """The runs of columns between those that have neither a header nor a value."""
    empty = {n for n, column in enumerate(table.columns) if not column.header}
    for batch in table.batches() if empty else ():
        if not (empty := {n for n in empty if not size_of(batch[n])}):
            break
    runs = groupby(range(len(table.columns)), empty.__contains__)
    return [g for is_empty, run in runs if not is_empty for g in _cut_at_repeats(table, [*run])]


def _cut_at_repeats(table: SourceTable, run: list[int]) -> list[list[int]]:
    """`town, n, town, n` is two groups. `Men, %, Women, %` and `2019, flag, 2020, flag` are one."""
    names = [_lowest_heading(table.columns[n]) for n in run]
    counts = Counter(names)
    opener = next((name for name in names if counts[name] > 1), None)
    starts = [position for position, name in enumerate(names) if name == opener]
    if not starts or any(stop - start < 2 for start, stop in pairwise([*starts, len(run)])):
        return [run]
    are_followed_alike = len({names[start + 1] for start in starts}) == 1
    are_figures = [table.columns[n].type in FIGURES for n in run[starts[0] : starts[1]]]
    labels_figures = not are_figures[0] and any(are_figures)
    if (opener and starts[0] == 0) or (labels_figures and are_followed_alike):
        return [run[start:stop] for start, stop in pairwise([0, *starts[1:], len(run)])]
    return [run]


def _lowest_heading(column: SourceColumn) -> str:
    return column.header.rpartition(" / ")[2]


def _has_own_labels(table: SourceTable, group: Sequence[int], first: Sequence[int]) -> bool:
    """Whether the group opens as a table does, and not with more figures or a remark."""
    opener = table.columns[group[0]]
    kinds = [note.kind for note in table.notes if note.column == opener.name]
    if len(first) < 2 or not any(size_of(batch[group[0]]) for batch in table.batches()):
        return False
    if len(group) == 1:
        return bool(opener.header) and NoteKind.MIXED in kinds
    twins = [n for n in first if _lowest_heading(table.columns[n]) == _lowest_heading(opener)]
    if twins and (twins[0] == first[0] or opener.type not in FIGURES):
        # A wide table may repeat its labels for the reader's sake.
        return any(batch[group[0]] != batch[twins[0]] for batch in table.batches())
    is_label = opener.type not in FIGURES and not any(
        kind.leaves_text and kind.setting not in ("", "field_types") for kind in kinds
    )
    left, right = (any(table.columns[n].type in FIGURES for n in g) for g in (first, group))
    return bool(opener.header) and is_label and left == right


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


def _filled_rows(table: SourceTable, group: Sequence[int]) -> Iterator[TextBatch]:
    for batch in table.batches():
        is_filled = ~blank_rows(batch[n] for n in group)
        if is_filled.any():
            yield [batch[n].filter(is_filled) for n in group]

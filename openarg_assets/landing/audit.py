"""Comparing a new version with the live one, to catch a broken publication before it goes live."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from source_files.tables.table import FIGURES, ColumnType, SourceColumn, SourceTable

_NUMBERS_AND_DATES = (*FIGURES, ColumnType.DATE, ColumnType.TIMESTAMP, ColumnType.TIMESTAMPTZ)


class TableShape(NamedTuple):
    rows: int
    columns: Sequence[SourceColumn]
    has_final_line_end: bool | None = None
    """None if the table is not from delimited text, or if that was not recorded."""

    @classmethod
    def of(cls, table: SourceTable) -> "TableShape":
        return cls(table.row_count, table.columns, table.has_final_line_end)


def audit(
    live: Mapping[str, TableShape],
    new: Mapping[str, TableShape],
    max_rows_lost: float,
    *,
    may_become_text: bool = False,
) -> str | None:
    """Why a file's tables, given by identity, should not replace the live ones; None if they may.

    The file is also judged as a whole, since its sheets and members can come, go or be renamed.
    """
    if not live:
        return None
    if loss := _loss(_together(live.values()), _together(new.values()), max_rows_lost):
        return f"the download {loss}"
    pairs = {identity: (live[identity], new[identity]) for identity in new if identity in live}
    if len(live) == len(new) == 1:
        pairs = {"the download": (*live.values(), *new.values())}  # type: ignore[dict-item]
    for name, (was, now) in pairs.items():
        retyped = None if may_become_text else _became_text(was, now)
        if fault := _loss(was, now, max_rows_lost) or _cut(was, now) or retyped:
            return f"{name} {fault}"
    return None


def _loss(live: TableShape, new: TableShape, max_rows_lost: float) -> str | None:
    if not _names(live.columns) & _names(new.columns):
        first = ", ".join(column.name for column in new.columns[:3])
        return f"shares no column with the live version (it has {first})"
    if new.rows >= live.rows or (live.rows - new.rows) / live.rows <= max_rows_lost:
        return None
    rows = f"has shrunk to {new.rows:,} rows" if new.rows else "has no rows"
    return (
        f"{rows} where the live version has {live.rows:,}"
        f" (max_rows_lost, under [resources], allows a loss of {max_rows_lost * 100:g}%)"
    )


def _cut(live: TableShape, new: TableShape) -> str | None:
    may_have_lost_its_end = new.has_final_line_end is False and live.has_final_line_end is not False
    if may_have_lost_its_end and new.rows < live.rows:
        return (
            f"looks cut off: it has {new.rows:,} rows where the live version has {live.rows:,},"
            " and its last line has no line end"
        )
    return None


def _became_text(live: TableShape, new: TableShape) -> str | None:
    was = {each.name: each.type for each in live.columns if each.type in _NUMBERS_AND_DATES}
    changed = [
        f"{column.name} (was {was[column.name]})"
        for column in new.columns
        if column.type is ColumnType.TEXT and column.name in was
    ]
    others = f" and {len(changed) - 3:,} other columns" if changed[3:] else ""
    return f"has text in {', '.join(changed[:3])}{others}" if changed else None


def _together(shapes: Collection[TableShape]) -> TableShape:
    columns = [column for shape in shapes for column in shape.columns]
    return TableShape(sum(shape.rows for shape in shapes), columns)


def _names(columns: Iterable[SourceColumn]) -> set[str]:
    return {column.name for column in columns}


def column_changes(old: Iterable[SourceColumn], new: Iterable[SourceColumn]) -> list[str]:
    """A phrase for each column that was added, dropped or retyped, in order of name."""
    was, now = ({column.name: column.type for column in columns} for columns in (old, new))
    changes = []
    for name in sorted(was | now):
        if name not in was:
            changes.append(f"{name} was added")
        elif name not in now:
            changes.append(f"{name} was dropped")
        elif was[name] != now[name]:
            changes.append(f"{name} went from {was[name]} to {now[name]}")
    return changes

"""Comparing a new version with the live one, to catch a broken publication before it goes live."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from source_files.tables.table import SourceColumn


class TableShape(NamedTuple):
    rows: int
    columns: Sequence[SourceColumn]


def audit(
    live: Mapping[str, TableShape], new: Mapping[str, TableShape], *, may_shrink: bool
) -> str | None:
    """Why a file's tables, given by identity, should not replace the live ones; None if they may.

    The file is also judged as a whole, since its sheets and members can come, go or be renamed.
    """
    if not live:
        return None
    if fault := _fault(_together(live.values()), _together(new.values()), may_shrink):
        return f"the download {fault}"
    for identity, shape in new.items():
        if identity in live and (fault := _fault(live[identity], shape, may_shrink)):
            return f"{identity} {fault}"
    return None


def _fault(live: TableShape, new: TableShape, may_shrink: bool) -> str | None:
    if not _names(live.columns) & _names(new.columns):
        first = ", ".join(column.name for column in new.columns[:3])
        return f"shares no column with the live version (it has {first})"
    if may_shrink or 2 * new.rows >= live.rows:
        return None
    rows = f"has shrunk to {new.rows:,} rows" if new.rows else "has no rows"
    return (
        f"{rows} where the live version has {live.rows:,}"
        " (if that is by design, set may_shrink under [resources])"
    )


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

"""Whether data fits a declaration, and the difference where it does not."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cache

from catalog_layout.schema.column_types import widens
from catalog_layout.schema.tables import Column, Table

ZONED_TIMESTAMPS = {"TIMESTAMP WITH TIME ZONE": "TIMESTAMP", "TIMESTAMPTZ_NS": "TIMESTAMP_NS"}
_NULL_TYPES = ('"NULL"', "NULL")
_FAMILIES = {
    "number": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)",
    "text": r"VARCHAR|ENUM\(.*\)",
    "timestamp": r"TIMESTAMP(_S|_MS|_NS)?",
}


def differences(
    table: Table,
    found: Iterable[tuple[str, str]],
    fits: Callable[[str, str], bool],
    given_keys: Collection[str],
    *,
    missing_as_null: bool = False,
) -> list[str]:
    """How columns, each a name and a DuckDB type, differ from the table's.

    Names match in any letter case. Partition keys whose values are given may be left out.
    """
    declared = {column.name: column.type for column in table.all_columns}
    seen: set[str] = set()
    problems = []
    for spelling, found_type in found:
        name = spelling.lower()
        if name in seen:
            problems.append(f"column {name} appears twice")
        elif name not in declared:
            problems.append(f"column {spelling!r} is not declared")
        elif not fits(found_type, declared[name]):
            problems.append(f"column {name} is {found_type}, but is declared {declared[name]}")
        seen.add(name)
    missing = [column for column in table.columns if column.name not in seen]
    if len(missing) == len(table.columns) or (problems and not missing_as_null):
        problems += (f"column {column} is missing" for column in missing)
    elif missing and not missing_as_null:
        lacking = "; ".join(f"column {column} is missing" for column in missing)
        problems.append(f"{lacking} (to leave it empty, give --missing-as-null)")
    unknown_keys = (key for key in table.key_names if key not in seen and key not in given_keys)
    return problems + [f"partition key {key} is no column and has no value" for key in unknown_keys]


def convertible(found: str, declared: str) -> bool:
    """Whether the types are of one kind, so that each value can be tried."""
    found = ZONED_TIMESTAMPS.get(found, found)
    return _element_wise(found, declared, lambda a, b: _family(a) == _family(b))


@cache  # A check of the lake asks this for each column of each file.
def readable(found: str, declared: str) -> bool:
    """Whether a stored column can be read under the declared type, whatever its values."""
    return _element_wise(found, declared, _widens)


def unreadable_columns(stored: Table, declared: Table) -> list[Column]:
    """The columns of `declared` that files written for `stored` cannot give."""
    if stored == declared:
        return []
    if stored.key_names != declared.key_names:
        return list(declared.partition_keys or stored.partition_keys)
    types = {column.name: column.type for column in stored.all_columns}
    return [c for c in declared.all_columns if not readable(types.get(c.name, c.type), c.type)]


def _element_wise(found: str, declared: str, test: Callable[[str, str], bool]) -> bool:
    if found in _NULL_TYPES:
        return True
    listed = re.fullmatch(r"(.*)\[[0-9]*\]", found)
    if listed and declared.endswith("[]"):
        return _element_wise(listed[1], declared[:-2], test)
    return test(found, declared)


def _family(type_name: str) -> str:
    matching = (name for name, pattern in _FAMILIES.items() if re.fullmatch(pattern, type_name))
    return next(matching, type_name)


def _widens(found: str, declared: str) -> bool:
    if _family(found) == "number":
        return widens(found, declared)
    return _family(found) == _family(declared)

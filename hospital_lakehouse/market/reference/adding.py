"""Add reference tables to a lake: recognize each file, read them all, and then store them."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal, NamedTuple

import pyarrow as pa

from catalog_layout.commits.conversion import convert
from catalog_layout.engine import connect
from catalog_layout.lake import Lake
from catalog_layout.writes import Files, commit_files
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.reference.editions import Edition, editions
from hospital_lakehouse.market.reference.kinds import Contents, Family, Row
from hospital_lakehouse.market.reference.sources import Recognized, recognize
from source_files.tables.options import ReadOptions

Status = Literal["added", "replaced", "unchanged"]

_NO_VALUE = (".", "-", "N/A", "n/a", "#N/A")
# What CMS calls the revisions of a rule, earliest first.
_FINAL = "final|fr"
_REVISIONS = ("proposed|nprm", _FINAL, "correction|cn", "correcting|ca", "interim final|ifc")


class Stated(NamedTuple):
    """What a user may say about the files."""

    year: int | None = None
    name: str | None = None
    part: str | None = None
    encoding: str | None = None
    base_rate: Decimal | None = None
    """For a table of weights."""


_NOTHING = Stated()


class Added(NamedTuple):
    editions: list[tuple[Status, Edition]]
    warnings: list[str]


class _Read(NamedTuple):
    origin: Recognized
    contents: Contents


def add_reference(
    lake: Lake, family: Family, sources: Sequence[str | Path], stated: Stated = _NOTHING
) -> Added:
    """Each table replaces any of the same name and year. If one is refused, none is added."""
    warnings: list[str] = []
    with lake.scratch() as scratch:
        options = ReadOptions(scratch=scratch, encoding=stated.encoding, missing_values=_NO_VALUE)
        tables = [
            table
            for source in sources
            for table in recognize(family, str(source), options, stated.part, warnings)
        ]
        chosen = {
            key: _choose(rivals, warnings) for key, rivals in _read(family, tables, stated).items()
        }
        rows = {key: list(read.contents.rows.values()) for key, read in chosen.items()}
        if stated.base_rate:
            _price_weights([row for each in rows.values() for row in each], stated.base_rate)
        statuses = {
            key: _store(lake, chosen[key].origin, key, rows[key], scratch) for key in chosen
        }
    stored = {(each.name, each.year): each for each in editions(lake, family)}
    return Added([(status, stored[key]) for key, status in statuses.items()], warnings)


def _read(
    family: Family, tables: list[Recognized], stated: Stated
) -> dict[tuple[str, int], list[_Read]]:
    """By name and year. Among several kinds, what is stated yields to what a file says itself."""
    is_one_kind = len({table.kind.name for table in tables}) == 1
    read = defaultdict(list)
    for table in tables:
        kind, found = table.kind, table.found
        contents = kind.read(found)
        if not contents.rows:
            why = "".join(f", as {warning.rstrip('.')}" for warning in contents.warnings[-1:])
            raise found.refusal(f"has no row that can be used{why[:300]}")
        name = contents.name or kind.name
        # Only a table that users have files of their own in is read under several names.
        is_shared = not family.kind_of(kind.table, "").page
        if stated.name and is_shared and (is_one_kind or not kind.page):
            name = stated.name
        if other := next(
            (k for k in family.kinds if k.name == name and k.table != kind.table), None
        ):
            raise found.refusal(f"cannot be added as {name}, which is {other.title}")
        year = (stated.year if is_one_kind else None) or found.year or stated.year
        if year is None and family.needs_year:
            raise found.refusal("does not say which year it is for. Give --year")
        read[name, year or datetime.now(UTC).year].append(_Read(table, contents))
    return read


def _choose(rivals: list[_Read], warnings: list[str]) -> _Read:
    """CMS ships a table as text and as a workbook, and at times with its correction."""
    best = max(rivals, key=lambda read: (_revision(read.origin), len(read.contents.rows)))
    found = best.origin.found
    for other in rivals:
        if _is_within(other.contents, best.contents):
            continue
        where = other.origin.found.where
        if _revision(other.origin) == _revision(best.origin):
            raise HospitalError(
                f"{found.where} and {where} are for the same year, but differ. Add one of them "
                "alone, or choose a sheet or member with --part."
            )
        warnings.append(f"{where}: was left out in favor of {found.where}.")
    warnings += (f"{found.where}: {warning}" for warning in best.contents.warnings)
    return best


def _revision(table: Recognized) -> int:
    """The latest that the title or the innermost name speaks of. A user's table has none.

    A workbook or zip may be named for a rule and its correction, and hold both.
    """
    found = table.found
    named = _revisions_in(found.sheet) or _revisions_in(found.file_name)
    stated = named + _revisions_in(found.title) if table.kind.page else []
    return max(stated, default=_REVISIONS.index(_FINAL))


def _revisions_in(text: str) -> list[int]:
    patterns = (rf"(?<![a-z])({words})(?![a-z])" for words in _REVISIONS)
    return [at for at, pattern in enumerate(patterns) if re.search(pattern, text.lower())]


def _is_within(part: Contents, whole: Contents) -> bool:
    return all(
        key in whole.rows and all(map(_agree, row.values(), whole.rows[key].values()))
        for key, row in part.rows.items()
    )


def _agree(one: object, other: object) -> bool:
    """To the cent: a sheet may keep digits that its text rounds away."""
    if isinstance(one, Decimal | float) and isinstance(other, Decimal | float):
        return math.isclose(one, other, abs_tol=0.01)
    return one == other


def _price_weights(rows: list[Row], base_rate: Decimal) -> None:
    weighted = [row for row in rows if row.get("weight")]
    if not weighted:
        raise HospitalError("A table with dollars takes no --base-rate. It is for Table 5.")
    for row in weighted:
        row |= {"amount": round(row["weight"] * base_rate, 4), "base_rate": base_rate}


def _store(
    lake: Lake, origin: Recognized, key: tuple[str, int], rows: list[Row], scratch: Path
) -> Status:
    table, folder = origin.kind.table, Path(mkdtemp(dir=scratch))
    keys = dict(zip(table.key_names, map(str, key), strict=True))
    added = {"source": origin.source, "added_at": datetime.now(UTC).replace(tzinfo=None)}
    data = pa.Table.from_pylist([row | added for row in rows])
    with connect(folder) as connection:
        [converted] = convert(connection, table, keys, data, folder, missing_as_null=True)
    digest = hashlib.sha256(repr(sorted(map(repr, rows))).encode()).hexdigest()
    path = converted.path.rename(folder / f"{digest[:16]}.parquet")
    old = next(iter(lake.catalog.get(table, [converted.values])), None)
    if old and old.files == (path.name,) and lake.storage.size(old.file_keys[0]):
        return "unchanged"
    commit_files(lake, [Files(table, converted.values, [path])])
    return "replaced" if old else "added"

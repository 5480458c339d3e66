"""List and remove the editions of reference tables."""

from datetime import datetime
from typing import NamedTuple

from catalog_layout.engine import connect
from catalog_layout.lake import Lake
from catalog_layout.query.scans import paths_for, scan_sql
from catalog_layout.writes import apply_drop, plan_drop
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.reference.kinds import Family, Kind
from hospital_lakehouse.market.reference.tables import name_of, year_of


class Edition(NamedTuple):
    kind: Kind
    name: str
    year: int
    rows: int
    source: str
    added_at: datetime | None
    """None if an earlier release added it."""
    in_use: bool

    @property
    def is_out_of_date(self) -> bool:
        return self.in_use and self.kind.is_out_of_date(self.year)


def editions(lake: Lake, family: Family) -> list[Edition]:
    in_use = {(p.table.name, name_of(p), year_of(p)) for p in family.in_use(lake)}
    found = []
    with connect(None) as connection:
        for table in family.tables:
            stored = scan_sql(table, lake.catalog.partitions(table), paths_for(lake, connection))
            rows = connection.execute(
                f"SELECT {', '.join(table.key_names)}, count(*), any_value(source), "
                f"any_value(added_at) FROM ({stored}) GROUP BY ALL ORDER BY ALL"
            ).fetchall()
            for name, year, count, source, added_at in rows:
                kind, is_used = family.kind_of(table, name), (table.name, name, year) in in_use
                found.append(Edition(kind, name, year, count, source, added_at, is_used))
    return found


def missing(family: Family, loaded: list[Edition]) -> list[Kind]:
    """The kinds of which nothing has been added."""
    names = {edition.kind.name for edition in loaded}
    return [kind for kind in family.kinds if kind.name not in names]


def remove_editions(
    lake: Lake, family: Family, name: str, year: int | None = None, *, apply: bool = False
) -> list[int]:
    """The years that are removed or, without `apply`, would be."""
    stored = [p for table in family.tables for p in lake.catalog.partitions(table)]
    table = next((p.table for p in stored if name_of(p) == name), None)
    if table is None:
        names = ", ".join(sorted(set(map(name_of, stored)))) or "none"
        raise HospitalError(f"No table has been added as {name!r}. Those that have: {names}.")
    named = dict(zip(table.key_names, [name, str(year)] if year else [name], strict=False))
    with lake.lock(table.name):
        plan = plan_drop(lake, table, named)
        if apply:
            apply_drop(lake, plan)
    return [year_of(partition) for partition in plan.partitions]

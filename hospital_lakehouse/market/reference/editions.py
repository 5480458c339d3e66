"""List and remove the editions of reference tables."""

from datetime import datetime
from typing import NamedTuple

from catalog_layout.engine import connect
from catalog_layout.lake import Lake
from catalog_layout.query.scans import paths_for, scan_sql
from catalog_layout.writes import DropPlan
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


def plan_removal(lake: Lake, family: Family, name: str, year: int | None) -> list[DropPlan]:
    """The editions under a name, or only that year's. Empty if there are none."""
    plans = []
    for table in family.tables:
        stored = lake.catalog.partitions(table)
        if chosen := [p for p in stored if name_of(p) == name and year in (None, year_of(p))]:
            plans.append(DropPlan(table, chosen, False))
    return plans

"""The national rates that comparisons use. Light to import."""

from pathlib import Path

import msgspec

from catalog_layout.engine import connect
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, paths_for
from catalog_layout.schema.partitions import Partition
from hospital_lakehouse.market.medicare.tables import (
    BASE_RATES,
    IMPACT,
    INPATIENT,
    LAB,
    MEDICARE_BASE_RATE,
    MEDICARE_FACTOR,
    MEDICARE_RATE,
    MEDICARE_TABLES,
    OUTPATIENT,
)
from hospital_lakehouse.market.reference.tables import (
    name_of,
    newest,
    query_over,
    version_of,
    year_of,
)

TITLES = {
    OUTPATIENT: "OPPS Addendum B",
    INPATIENT: "IPPS Table 5",
    BASE_RATES: "IPPS Tables 1A to 1E",
    IMPACT: "the IPPS Impact File",
    LAB: "the lab fee schedule",
}


class Rates(msgspec.Struct, frozen=True):
    """The editions of Medicare's tables that are in use."""

    partitions: list[Partition]

    @property
    def version(self) -> str:
        return version_of(self.partitions)

    @property
    def years(self) -> dict[str, int]:
        return {name_of(partition): year_of(partition) for partition in self.partitions}

    @property
    def years_note(self) -> str:
        years = self.years
        named = [f"{title} for {years[name]}" for name, title in TITLES.items() if name in years]
        named += (f"your table {name} for {years[name]}" for name in years if name not in TITLES)
        listed = " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))
        return listed and f"Medicare's rates are from {listed}."

    def sql(self, paths_sql: PathsSql) -> str:
        """The relation `medicare_price`."""
        return self.query(Path(__file__).with_name("medicare_price.sql").read_text(), paths_sql)

    def query(self, sql: str, paths_sql: PathsSql) -> str:
        return query_over(MEDICARE_TABLES, self.partitions, paths_sql, sql)


def current_rates(lake: Lake) -> Rates:
    """The newest year of each table. Base rates are those of Table 5's year, if it has them."""
    schedules = newest(lake, MEDICARE_RATE)
    weights_year = Rates(schedules).years.get(INPATIENT)
    base_rates = sorted(
        lake.catalog.partitions(MEDICARE_BASE_RATE),
        key=lambda partition: (year_of(partition) == weights_year, year_of(partition)),
    )
    return Rates([*schedules, *base_rates[-1:], *newest(lake, MEDICARE_FACTOR)])


def schedule_summaries(lake: Lake) -> dict[tuple[str, int], dict[str, object]]:
    """By schedule and year: its rates, those of them that are per unit, and its base rate."""
    sql = (
        "SELECT schedule, year, {'rates': count(*), 'per_unit': count(*) FILTER (per_unit), "
        "'base_rate': any_value(base_rate)} FROM medicare_rate GROUP BY schedule, year"
    )
    with connect(None) as connection:
        stored = Rates(lake.catalog.partitions(MEDICARE_RATE))
        rows = connection.execute(stored.query(sql, paths_for(lake, connection))).fetchall()
    return {(schedule, year): summary for schedule, year, summary in rows}

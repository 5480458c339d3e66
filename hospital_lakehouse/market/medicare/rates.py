"""The stored benchmarks, and the rates that comparisons use. Light to import."""

import hashlib

import msgspec

from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, scan_sql
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column, Table
from hospital_lakehouse.models.declarations import TRIBUTARY

OUTPATIENT_SCHEDULE, INPATIENT_SCHEDULE = "opps", "ipps"

MEDICARE_RATE = Table(
    TRIBUTARY,
    "result-clean",
    "medicare_rate",
    (
        Column("code_key", "VARCHAR", "The code set and the code, as in `CPT:70551`."),
        Column("setting", "VARCHAR", "`inpatient` or `outpatient`."),
        Column("amount", "DECIMAL(18,4)", "The national rate in dollars, before any adjustment."),
        Column("per_unit", "BOOLEAN", "Paid by the dose or the unit, as drugs and blood are."),
        Column("source", "VARCHAR", "The file that it was read from."),
        Column("base_rate", "DECIMAL(18,4)", "What an MS-DRG's weight was multiplied by."),
    ),
    (
        Column("schedule", "VARCHAR", "`opps`, `ipps`, or the name of a user's own table."),
        Column("year", "INTEGER", "The calendar year for `opps`, and the fiscal year for `ipps`."),
    ),
    "One row per code and setting of each benchmark that was added.",
)


class Rates(msgspec.Struct, frozen=True):
    """The newest year of each schedule."""

    partitions: list[Partition]

    @property
    def version(self) -> str:
        """A file is named for its rows, so this changes whenever a rate does."""
        files = sorted((partition.values, partition.files) for partition in self.partitions)
        return hashlib.sha256(repr(files).encode()).hexdigest()

    def sql(self, paths_sql: PathsSql) -> str:
        """One row per code and setting. The user's own tables take precedence over CMS's.

        A rate per unit is left out: hospitals price the same code by the vial or the pack.
        """
        return f"""
            SELECT code_key, setting, amount AS medicare_amount, year AS medicare_year
            FROM ({scan_sql(MEDICARE_RATE, self.partitions, paths_sql)})
            WHERE NOT per_unit
            QUALIFY 1 = row_number() OVER (
                PARTITION BY code_key, setting
                ORDER BY schedule IN ('{OUTPATIENT_SCHEDULE}', '{INPATIENT_SCHEDULE}'),
                    year DESC, schedule)
        """


def current_rates(lake: Lake) -> Rates:
    by_schedule_and_year = lake.catalog.partitions(MEDICARE_RATE)
    newest = {partition.values[0]: partition for partition in by_schedule_and_year}
    return Rates(list(newest.values()))

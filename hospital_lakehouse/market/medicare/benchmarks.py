"""Add, list and remove the benchmarks of a lake. Each schedule keeps every year."""

import hashlib
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa

from catalog_layout.commits.conversion import convert
from catalog_layout.engine import connect
from catalog_layout.lake import Lake
from catalog_layout.query.scans import paths_for, scan_sql
from catalog_layout.writes import Files, apply_drop, commit_files, plan_drop
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.medicare.rates import MEDICARE_RATE, current_rates
from hospital_lakehouse.market.medicare.schedules import Schedule, read_schedule
from source_files.download.credentials import without_credentials
from source_files.download.request import DownloadPolicy
from source_files.tables.options import ReadOptions
from source_files.unpack import SourceFile, UnpackLimits

MAX_BYTES = 256 << 20
"""CMS's zip of all the OPPS addenda is about a tenth of this."""

AddStatus = Literal["added", "replaced", "unchanged"]


class Benchmark(NamedTuple):
    schedule: str
    year: int
    rates: int
    per_unit: int
    """How many of the rates are for a dose or a unit, and so are not compared."""
    base_rate: Decimal | None
    source: str
    in_use: bool


def add_benchmark(
    lake: Lake,
    source: str,
    *,
    base_rate: Decimal | None = None,
    year: int | None = None,
    name: str | None = None,
    part: str | None = None,
    encoding: str | None = None,
) -> tuple[AddStatus, Benchmark]:
    """Read a path or a URL. It takes the place of any benchmark of the same schedule and year."""
    with lake.scratch() as scratch:
        file = _obtain(source, scratch)
        options = ReadOptions(scratch=scratch, encoding=encoding)
        schedule = read_schedule(file, options, base_rate, part)
        year, name = year or schedule.year, name or schedule.name
        if year is None:
            raise HospitalError(f"{file.name}: does not say which year it is for. Give --year.")
        keys = {"schedule": name, "year": str(year)}
        status = _store(lake, keys, schedule, file.name, scratch)
    [added] = [each for each in benchmarks(lake) if (each.schedule, each.year) == (name, year)]
    return status, added


def benchmarks(lake: Lake) -> list[Benchmark]:
    in_use = {(p.values[0], int(p.values[1])) for p in current_rates(lake).partitions}
    with connect(None) as connection:
        stored = scan_sql(
            MEDICARE_RATE, lake.catalog.partitions(MEDICARE_RATE), paths_for(lake, connection)
        )
        rows = connection.execute(
            "SELECT schedule, year, count(*), count(*) FILTER (per_unit), any_value(base_rate), "
            f"any_value(source) FROM ({stored}) GROUP BY ALL ORDER BY ALL"
        ).fetchall()
    return [Benchmark._make((*row, row[:2] in in_use)) for row in rows]


def remove_benchmarks(
    lake: Lake, schedule: str, year: int | None = None, *, apply: bool = False
) -> list[int]:
    """The years that are removed or, without `apply`, would be."""
    named = {"schedule": schedule} | ({"year": str(year)} if year else {})
    with lake.lock(MEDICARE_RATE.name):
        plan = plan_drop(lake, MEDICARE_RATE, named)
        if apply:
            apply_drop(lake, plan)
    return [int(partition.named_values["year"]) for partition in plan.partitions]


def _obtain(source: str, scratch: Path) -> SourceFile:
    limits = UnpackLimits(max_bytes=MAX_BYTES)
    if "://" not in source:
        return SourceFile(Path(source).expanduser(), without_credentials(Path(source).name), limits)
    from source_files.download.downloader import Downloader

    path = scratch / "download"
    with Downloader(DownloadPolicy(language="en-US,en;q=0.9")) as downloader:
        downloader.download(source, path, max_bytes=MAX_BYTES)
    return SourceFile(path, without_credentials(source), limits)


def _store(
    lake: Lake, keys: dict[str, str], schedule: Schedule, source: str, scratch: Path
) -> AddStatus:
    rows = [
        {"code_key": code_key, "setting": setting, **rate._asdict()}
        for (code_key, setting), rate in sorted(schedule.rates.items())
    ]
    origin = {"source": source, "base_rate": schedule.base_rate}
    data = pa.Table.from_pylist([row | origin for row in rows])
    with connect(scratch) as connection:
        [converted] = convert(connection, MEDICARE_RATE, keys, data, scratch)
    digest = hashlib.sha256(repr(rows).encode()).hexdigest()
    path = converted.path.rename(scratch / f"{digest[:16]}.parquet")
    with lake.lock(MEDICARE_RATE.name):
        old = next(iter(lake.catalog.get(MEDICARE_RATE, [converted.values])), None)
        if old and old.files == (path.name,) and lake.storage.size(old.file_keys[0]):
            return "unchanged"
        commit_files(lake, [Files(MEDICARE_RATE, converted.values, [path])])
    return "replaced" if old else "added"

"""Tables and short cuts that the catalog's tests share."""

import io
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from catalog_layout.reader import open_reader
from catalog_layout.schema.partitions import Partition, partition_location
from catalog_layout.schema.tables import Column, Table
from catalog_layout.writes import write

COUNTS = Table("lab", "input-clean", "counts", (Column("n", "bigint"),), (Column("sample"),))
DAILY = replace(COUNTS, folder="daily", partition_keys=(Column("sample"), Column("day", "date")))
TOTALS = Table("lab", "result-clean", "totals", COUNTS.columns)


def with_columns(table, **types):
    return replace(table, columns=tuple(Column(name, kind) for name, kind in types.items()))


def entry(table, *values, files=("a.parquet",), **options):
    return Partition(table, values, partition_location(table, values), files, **options)


def numbers(*values):
    return pa.table({"n": pa.array(values, pa.int64())})


def write_counts(lake, sample, *values, **options):
    return write(lake, COUNTS, numbers(*values), {"sample": sample}, **options)


def put_parquet(lake, key, rows):
    """Write a file as another tool would."""
    content = io.BytesIO()
    pq.write_table(rows, content)
    lake.storage.write(key, content.getvalue())


def rows_of(lake, table):
    with open_reader(lake) as reader:
        return reader.query(f"FROM {table} ORDER BY ALL").fetchall()


def let_time_pass(monkeypatch, **duration):
    """For the deletion of replaced files."""

    class Later(datetime):
        @classmethod
        def now(cls, tz=UTC):
            return datetime.now(tz) + timedelta(**duration)

    monkeypatch.setattr("catalog_layout.commits.journal.datetime", Later)


def files_of(lake, folder="lab"):
    return {file.key: lake.storage.read(file.key) for file in lake.storage.list(folder)}

"""The columns of a stored Parquet file, read from its footer alone."""

from functools import cache, lru_cache

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from catalog_layout.commits.conversion import data_columns
from catalog_layout.engine import connect
from catalog_layout.schema.fitting import differences, readable
from catalog_layout.schema.partitions import Partition
from catalog_layout.storage.interface import Storage, StoredFile

USUAL_FOOTER_BYTES = 1 << 16
_MAGIC = b"PAR1"
_TRAILER_BYTES = 8  # The footer's length, then the magic.


def schema_problems(storage: Storage, partition: Partition, *, missing_as_null: bool) -> list[str]:
    """How the partition's files differ from its table."""
    table = partition.table
    problems = []
    for key in partition.file_keys:
        try:
            schema = read_footer(storage, storage.stat(key)).schema.to_arrow_schema()
            columns = file_columns(schema.remove_metadata())
            found = differences(
                table, columns, readable, table.key_names, missing_as_null=missing_as_null
            )
        except (pa.ArrowException, OSError, duckdb.Error):
            found = ["it is not a whole Parquet file"]
        if found:
            problems.append(f"{storage.uri(key)}: {'; '.join(found)}")
    return problems


def read_footer(storage: Storage, file: StoredFile) -> pq.FileMetaData:
    def last(length: int) -> bytes:
        start = max(0, file.size - length)
        return storage.read_range(file.key, start, length) if file.size else b""

    tail = last(USUAL_FOOTER_BYTES)
    length = int.from_bytes(tail[-_TRAILER_BYTES : -len(_MAGIC)], "little") + _TRAILER_BYTES
    is_cut = tail.endswith(_MAGIC) and length > len(tail)
    return pq.read_metadata(pa.BufferReader(last(length) if is_cut else tail))


@lru_cache(maxsize=256)
def file_columns(schema: pa.Schema) -> list[tuple[str, str]]:
    with _database().cursor() as connection:
        return data_columns(connection.from_arrow(schema.empty_table()))


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Opening one takes as long as reading a hundred footers."""
    return connect(None, threads=1)

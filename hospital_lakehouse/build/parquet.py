"""One Parquet file for each model, which the workers append to in turn."""

import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from catalog_layout.schema.field_ids import with_field_ids
from hospital_lakehouse.errors import BrokenInvariantError
from hospital_lakehouse.models.contracts import DECLARED_TYPES
from hospital_lakehouse.models.declarations import Model

# A writer holds a row group while it writes it, and the metadata of all groups until it closes.
# So small groups take less memory for most files, and large ones for the largest.
ROW_GROUP_ROWS = 1 << 14
LARGE_ROW_GROUP_ROWS = 1 << 16
LARGE_SOURCE_BYTES = 1 << 30
# A page of long texts is compressed while it is still in the processor's cache.
_RAW_PAGE_ROWS = 512
_PAGE_BYTES = 1 << 18
# Text that hardly repeats, for which building a dictionary is wasted time.
_UNIQUE_SUFFIXES = ("_id", "raw_text", "raw_sha256")


class ModelFile:
    def __init__(
        self, model: Model, folder: Path, constants: Mapping[str, str], source_bytes: int
    ) -> None:
        """`constants` are the columns that have one value in a run: its partition and source."""
        self.path = folder / f"{model.name}.parquet"
        self.rows = 0
        self._model = model
        is_large = source_bytes > LARGE_SOURCE_BYTES
        self._group_rows = LARGE_ROW_GROUP_ROWS if is_large else ROW_GROUP_ROWS
        self._constants = {name: pa.array([value]) for name, value in constants.items()}
        self._writer: pq.ParquetWriter | None = None
        self._lock = threading.Lock()

    def append(self, connection: DuckDBPyConnection) -> None:
        """Write the declared columns of the connection's table or view of the model."""
        columns = self._model.columns
        rows = connection.sql(
            f"SELECT {', '.join(c.name for c in columns)} FROM {self._model.name}"
        )
        wrong = [
            {"column": column.name, "declared": column.type, "found": str(found)}
            for column, found in zip(columns, rows.types, strict=True)
            if column.type != str(found)
        ]
        if wrong:
            raise BrokenInvariantError(self._model.name, DECLARED_TYPES, wrong)
        reader = rows.to_arrow_reader(self._group_rows)
        with self._lock:
            self._writer = self._writer or self._open(reader.schema)
        for batch in reader:
            first = pa.array(np.zeros(len(batch), np.int32))
            constants = [pa.DictionaryArray.from_arrays(first, v) for v in self._constants.values()]
            whole = pa.record_batch([*batch.columns, *constants], schema=self._writer.schema)
            with self._lock:
                self._writer.write_batch(whole)
                self.rows += len(batch)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _open(self, schema: pa.Schema) -> pq.ParquetWriter:
        repeated = [
            column.name
            for column in self._model.columns
            if column.type == "VARCHAR" and not column.name.endswith(_UNIQUE_SUFFIXES)
        ]
        ordered = [c.name for c in self._model.columns if c.type in ("BIGINT", "DATE")]
        constant = pa.dictionary(pa.int32(), pa.string())
        constants = [pa.field(name, constant, False) for name in self._constants]
        return pq.ParquetWriter(
            self.path,
            with_field_ids(pa.schema([*schema, *constants])),
            compression="zstd",
            use_dictionary=[*repeated, *self._constants],
            write_statistics=[*ordered, *self._model.table.key_names],
            write_batch_size=_RAW_PAGE_ROWS if self._model.layer == "raw" else self._group_rows,
            data_page_size=_PAGE_BYTES,
            store_schema=False,  # or Arrow would read the constants back as dictionaries
        )

"""Parquet, and GeoParquet."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from source_files.errors import UnsupportedFormatError
from source_files.tables.formats.columnar import columns
from source_files.tables.formats.maps.geometry import Reproject, to_wgs84

_CHUNK_BYTES = 4 << 20
_BUFFER_BYTES = 1 << 16


def _send_table(path: Path, name: str, _encoding: str | None) -> Iterator[columns.Message]:
    # Buffered, so that a row group is never in memory whole.
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        headers = file.schema_arrow.names
        if not headers:
            raise UnsupportedFormatError(f"{name}: has no columns")
        yield columns.TableStart("", headers)
        geometries = _geometries(file, name)
        for group in range(file.num_row_groups):
            stated = file.metadata.row_group(group)
            fitting = _CHUNK_BYTES * stated.num_rows // max(stated.total_byte_size, 1) + 1
            rows = min(fitting, columns.chunk_rows(len(headers)))
            for batch in file.iter_batches(rows, [group], use_threads=False):
                yield from columns.as_text_columns(batch.columns, geometries)
    yield columns.TABLE_END


def _geometries(file: pq.ParquetFile, name: str) -> dict[int, Reproject | None]:
    geo = json.loads((file.metadata.metadata or {}).get(b"geo", b"{}"))
    return {
        number: _reprojection(stated.get("crs"), name)
        for number, header in enumerate(file.schema_arrow.names)
        if (stated := geo.get("columns", {}).get(header, {})).get("encoding") == "WKB"
    }


def _reprojection(crs: Any, name: str) -> Reproject | None:
    """GeoParquet is in WGS 84 unless it says otherwise."""
    return to_wgs84(crs if isinstance(crs, str) else json.dumps(crs), name) if crs else None


read_parquet = partial(columns.read_columns, _send_table)

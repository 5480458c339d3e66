"""Parquet, with geometry in its own types, as GeoParquet or as GeoArrow."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from source_files.errors import UnsupportedFormatError
from source_files.tables.formats.columnar import columns
from source_files.tables.formats.maps.geometry import to_wgs84, wkb_of
from source_files.tables.notes import NoteKind

_CHUNK_BYTES = 4 << 20
_BUFFER_BYTES = 1 << 16
_UNKNOWN = "EPSG:0"
_ENCODINGS = (
    "wkb",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
)


def _send_table(path: Path, name: str, _encoding: str | None) -> Iterator[columns.Message]:
    # Buffered, so that a row group is never in memory whole.
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        headers = file.schema_arrow.names
        if not headers:
            raise UnsupportedFormatError(f"{name}: has no columns")
        yield columns.TableStart("", headers)
        described = _geometries(file)
        geometries = {
            n: to_wgs84(crs, name) if crs not in ("", _UNKNOWN) else None
            for n, (_, crs) in described.items()
        }
        if any(crs == _UNKNOWN for _, crs in described.values()):
            yield NoteKind.NO_COORDINATE_SYSTEM.of("metadata")
        for group in range(file.num_row_groups):
            stated = file.metadata.row_group(group)
            fitting = _CHUNK_BYTES * stated.num_rows // max(stated.total_byte_size, 1) + 1
            rows = min(fitting, columns.chunk_rows(len(headers)))
            for batch in file.iter_batches(rows, [group], use_threads=False):
                arrays = batch.columns
                for number, (encoding, _) in described.items():
                    if encoding != "wkb":
                        shapes = [wkb_of(encoding, each) for each in arrays[number].to_pylist()]
                        arrays[number] = pa.array(shapes, pa.binary())
                yield from columns.as_text_columns(arrays, geometries)
    yield columns.TABLE_END


def _geometries(file: pq.ParquetFile) -> dict[int, tuple[str, str]]:
    """By column, its encoding and its coordinate system, which is "" for WGS 84."""
    metadata = file.metadata.metadata or {}
    geoparquet = json.loads(metadata.get(b"geo", b"{}")).get("columns", {})
    logical = {column.path: json.loads(column.logical_type.to_json()) for column in file.schema}
    found = {}
    for number, field in enumerate(file.schema_arrow):
        extension = field.metadata or {}
        kind = extension.get(b"ARROW:extension:name", b"").decode()
        if field.name in geoparquet:
            stated = geoparquet[field.name]
        elif logical.get(field.name, {}).get("Type") in ("Geometry", "Geography"):
            stated = logical[field.name] | {"encoding": "wkb"}
        elif kind.startswith("geoarrow."):
            stated = {"crs": _UNKNOWN, "encoding": kind.removeprefix("geoarrow.")}
            stated |= json.loads(extension.get(b"ARROW:extension:metadata") or b"{}")
        else:
            continue
        crs = stated.get("crs") or ""
        crs = crs.replace("srid:", "EPSG:") if isinstance(crs, str) else json.dumps(crs)
        if crs.startswith("projjson:"):  # It names the key of the metadata that has the system.
            crs = metadata.get(crs.removeprefix("projjson:").encode(), crs.encode()).decode()
        if (encoding := str(stated.get("encoding")).lower()) in _ENCODINGS:
            found[number] = encoding, crs
    return found


read_parquet = partial(columns.read_columns, _send_table)

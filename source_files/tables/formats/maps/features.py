"""The features of a shapefile, or the records of a dBase file. This runs in the child process."""

from collections.abc import Iterator

import pyarrow as pa

from source_files.decode import MIXED, decoded
from source_files.tables.formats.columnar.values import Message, TableStart, as_text_columns
from source_files.tables.formats.maps.geometry import to_wgs84
from source_files.tables.notes import NoteKind

_CHUNK_FEATURES = 500
_CHUNK_RECORDS = 4000


def shapefile_columns(path: str, name: str, encoding: str | None) -> Iterator[Message]:
    import pyogrio

    size = _CHUNK_FEATURES if path.endswith(".shp") else _CHUNK_RECORDS
    # GDAL knows no mixed encoding. Through Latin-1 it hands over each byte as it is.
    known = "iso8859-1" if encoding == MIXED else encoding
    opened = pyogrio.open_arrow(path, encoding=known, batch_size=size, use_pyarrow=True)
    with opened as (layer, batches):
        headers = list(layer["fields"])
        geometries = {}
        if layer["geometry_type"]:
            geometries[len(headers)] = to_wgs84(layer["crs"], name) if layer["crs"] else None
            headers.append("feature_geometry" if "geometry" in headers else "geometry")
        yield TableStart("", headers)
        if geometries and not layer["crs"]:
            yield NoteKind.NO_COORDINATE_SYSTEM.of(".prj file")
        for batch in batches:
            columns = batch.columns[: len(headers)]
            yield from as_text_columns(
                list(map(_unmixed, columns)) if encoding == MIXED else columns, geometries
            )


def _unmixed(values: pa.Array) -> pa.Array:
    if not pa.types.is_string(values.type):
        return values
    texts = (text and decoded(text.encode("latin-1"), MIXED) for text in values.to_pylist())
    return pa.array(texts, pa.string())

"""The features of a shapefile, in WGS 84. This runs in the child process."""

from collections.abc import Iterator
from typing import Any

import msgspec

from source_files.tables.formats.maps.geometry import feature_record, to_wgs84
from source_files.tables.notes import Note, NoteKind

_CHUNK_FEATURES = 500


def shapefile_features(path: str, name: str, encoding: str | None) -> Iterator[Note | list[Any]]:
    """Notes, and chunks of records."""
    import pyogrio
    import shapely

    opened = pyogrio.open_arrow(
        path, encoding=encoding, batch_size=_CHUNK_FEATURES, use_pyarrow=True
    )
    with opened as (layer, batches):
        reproject = to_wgs84(layer["crs"], name) if layer["crs"] else None
        geometry_column = layer["geometry_name"] or "wkb_geometry"
        if layer["geometry_type"] and not reproject:
            yield NoteKind.NO_COORDINATE_SYSTEM.of(".prj file")
        for batch in batches:
            records = [{key: _plain(v) for key, v in row.items()} for row in batch.to_pylist()]
            if layer["geometry_type"]:
                shapes = shapely.from_wkb([r.pop(geometry_column) for r in records], "fix")
                if reproject:
                    shapes = shapely.transform(
                        shapes, _keeping_height(reproject), None, interleaved=False
                    )
                records = [
                    feature_record({"properties": r, "geometry": text and msgspec.Raw(text)}, None)
                    for r, text in zip(records, shapely.to_geojson(shapes), strict=True)
                ]
            yield records


def _keeping_height(reproject: Any) -> Any:
    return lambda x, y, *height: (*reproject(x, y), *height)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return value.isoformat() if hasattr(value, "isoformat") else value

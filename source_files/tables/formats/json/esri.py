"""The features of an ArcGIS reply as GeoJSON features."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FEATURE_KEYS = {"attributes", "geometry", "centroid"}
_WGS84 = 4326
_FIRST_ESRI_CODE = 37_000


def is_feature(value: dict[str, Any]) -> bool:
    return isinstance(value.get("attributes"), dict) and value.keys() <= _FEATURE_KEYS


def stated_crs(reply: Mapping[str, Any]) -> str | None:
    """The system of the reply's coordinates, unless it is WGS 84."""
    if not isinstance(system := reply.get("spatialReference"), dict):
        return None
    if not isinstance(code := system.get("latestWkid") or system.get("wkid"), int):
        return system.get("wkt")
    return None if code == _WGS84 else f"{'EPSG' if code < _FIRST_ESRI_CODE else 'ESRI'}:{code}"


def date_fields(reply: Mapping[str, Any]) -> frozenset[str]:
    fields = reply.get("fields")
    described = (f for f in fields if isinstance(f, dict)) if isinstance(fields, list) else ()
    return frozenset(str(f.get("name")) for f in described if f.get("type") == "esriFieldTypeDate")


def as_geojson(feature: dict[str, Any], dates: Collection[str], has_height: bool) -> dict[str, Any]:
    properties = feature["attributes"]
    for name in dates:
        if isinstance(milliseconds := properties.get(name), int):
            properties[name] = (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat()
    if "geometry" not in feature:
        return {"properties": properties}
    return {"properties": properties, "geometry": _geometry(feature["geometry"], 2 + has_height)}


def _geometry(shape: dict[str, Any] | None, size: int) -> dict[str, Any] | None:
    """A point's numbers after the first `size` are measures, for which GeoJSON has no place."""
    if not shape or shape.get("x", 0) in (None, "NaN"):
        return None
    if "x" in shape:
        point = [shape[axis] for axis in "xyz" if shape.get(axis) is not None]
        return {"type": "Point", "coordinates": point}
    if "points" in shape:
        return {"type": "MultiPoint", "coordinates": [point[:size] for point in shape["points"]]}
    lines = [[p[:size] for p in line] for line in shape["paths" if "paths" in shape else "rings"]]
    kind, parts = ("LineString", lines) if "paths" in shape else ("Polygon", _polygons(lines))
    if len(parts) == 1:
        return {"type": kind, "coordinates": parts[0]}
    return {"type": f"Multi{kind}", "coordinates": parts}


def _polygons(rings: list[Any]) -> list[Any]:
    """Esri lists all rings together: outlines clockwise, and holes the other way round."""
    if len(rings) == 1:
        return [rings]
    import shapely

    areas = [shapely.Polygon([(float(x), float(y)) for x, y, *_ in ring]) for ring in rings]
    outlines = [n for n, area in enumerate(areas) if not area.exterior.is_ccw]
    tree = shapely.STRtree([areas[n] for n in outlines])
    polygons = {n: [rings[n]] for n in outlines}
    for hole in sorted(set(range(len(rings))) - set(outlines)):
        around = [outlines[n] for n in tree.query(areas[hole], "covered_by")]
        smallest = min(around, key=lambda n: areas[n].area, default=hole)
        polygons.setdefault(smallest, []).append(rings[hole])
    return list(polygons.values())

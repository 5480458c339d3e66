"""Map features as records: their properties, and a GeoJSON geometry in WGS 84."""

import math
import re
from collections.abc import Callable
from typing import Any

from source_files.errors import SourceError

Reproject = Callable[[Any, Any], tuple[Any, Any]]

_WGS84 = re.compile(r"CRS:?84|EPSG:+4326$", re.IGNORECASE)


def stated_crs(member: Any) -> str | None:
    """The system that a GeoJSON `crs` member names, unless it is WGS 84."""
    properties = member.get("properties") if isinstance(member, dict) else None
    if not isinstance(properties, dict):
        return None
    name = str(properties.get("name") or f"EPSG:{properties.get('code')}")
    return None if _WGS84.search(name) else name


def to_wgs84(crs: str, place: str) -> Reproject:
    import pyproj

    try:
        transformer = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise SourceError(f"{place}: its coordinate system is unknown: {crs:.100}") from None

    def reproject(x: Any, y: Any) -> tuple[Any, Any]:
        try:
            return transformer.transform(x, y, errcheck=True)
        except (pyproj.exceptions.ProjError, TypeError) as error:
            raise SourceError(f"{place}: a point cannot be put in WGS 84: {error}") from None

    return reproject


def geojson_of(wkb: list[bytes | None], reproject: Reproject | None) -> tuple[list[Any], bool]:
    """Each geometry as GeoJSON text, and whether all could be. Those that cannot keep their WKB."""
    import shapely

    try:
        shapes = shapely.from_wkb(wkb, "fix")
        if reproject:
            shapes = shapely.transform(
                shapes, lambda x, y, *height: (*reproject(x, y), *height), None, interleaved=False
            )
        texts = shapely.to_geojson(shapes).tolist()
    except (shapely.errors.ShapelyError, NotImplementedError):  # GeoJSON has no curves.
        if len(wkb) > 1:
            texts = [geojson_of([each], reproject) for each in wkb]
            return [text for (text,), _ in texts], all(is_whole for _, is_whole in texts)
        texts = [None]
    unread = {n: blob for n, blob in enumerate(wkb) if blob and texts[n] is None}
    for number, blob in unread.items():
        texts[number] = f'{{"wkb":"{blob.hex()}"}}'
    return texts, not unread


def wkb_of(kind: str, nested: Any) -> bytes | None:
    """A GeoArrow geometry: lists of positions, each of which is a list or has x, y and z."""
    from shapely.geometry import shape

    def coordinates(node: Any) -> list[Any]:
        if isinstance(node, dict):
            return [node[axis] for axis in "xyz" if axis in node]
        return [coordinates(item) if isinstance(item, list | dict) else item for item in node]

    found = coordinates(nested or [])
    if not found or (kind == "point" and math.isnan(found[0])):  # That is an empty point.
        return None
    return shape({"type": kind, "coordinates": found}).wkb


def feature_record(feature: dict[str, Any], reproject: Reproject | None) -> dict[str, Any]:
    members = {key: value for key, value in feature.items() if key != "type"}
    record = members.pop("properties") if isinstance(feature.get("properties"), dict) else {}
    if reproject:
        members.pop("bbox", None)
        members["geometry"] = _reprojected(members.get("geometry"), reproject)
    for key, value in members.items():
        if value is not None or key == "geometry":
            while key in record:
                key = f"feature_{key}"
            record[key] = value
    return record


def _reprojected(node: Any, reproject: Reproject) -> Any:
    if isinstance(node, dict):
        return {key: _reprojected(value, reproject) for key, value in node.items() if key != "bbox"}
    if not isinstance(node, list):
        return node
    if len(node) > 1 and not isinstance(node[0], list | dict):
        return [*reproject(node[0], node[1]), *node[2:]]
    return [_reprojected(item, reproject) for item in node]

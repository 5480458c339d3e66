"""KML's placemarks as one table. A network link is never followed."""

import re
from collections.abc import Iterator
from typing import Any

from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.maps.geometry import feature_record
from source_files.tables.formats.markup.parsing import Element, GrowingTree, local_name, text_of
from source_files.tables.formats.typed_records import Fields, read_records
from source_files.tables.notes import NoteKind
from source_files.tables.options import MAX_REPEATED_BYTES, ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

Geometry = dict[str, Any]

_TAGS = ("{*}Placemark", "{*}Style", "{*}StyleMap", "{*}NetworkLink")
_FIELDS = ("name", "description", "address", "phoneNumber")
_PERIODS = ("TimeStamp", "TimeSpan")
_SPACED_COMMA = re.compile(r"\s*,\s*")


def read_kml(file: SourceFile, options: ReadOptions) -> Iterator[SourceTable]:
    builder = TableBuilder(file.name, options)
    table = read_records(_placemarks(GrowingTree(file, options, _TAGS), builder), builder)
    if not table.row_count:
        raise UnsupportedFormatError(f"{file.name}: is KML without placemarks of its own")
    yield table


def _placemarks(tree: GrowingTree, builder: TableBuilder) -> Iterator[Fields]:
    parent, folder = None, ""
    for ended in tree:
        for element in ended:
            if (kind := local_name(element.tag)) == "NetworkLink":
                builder.note(NoteKind.LINKS_NOT_FOLLOWED.of())
            elif kind == "Placemark":
                if element.getparent() is not parent:
                    parent, folder = element.getparent(), _folder_of(element)
                if len(folder) > MAX_REPEATED_BYTES:
                    raise LimitError(
                        f"{builder.place}: a folder's name is over {MAX_REPEATED_BYTES:,} bytes"
                    )
                try:
                    yield _record(element, folder)
                except ValueError as error:
                    place = f"{builder.place}, line {element.sourceline:,}"
                    raise SourceError(f"{place}: a placemark's coordinates: {error}") from None
            tree.prune(element)


def _folder_of(placemark: Element) -> str:
    names = [folder.findtext("{*}name", "") for folder in placemark.iterancestors("{*}Folder")]
    return " / ".join(name.strip() for name in reversed(names))


def _record(placemark: Element, folder: str) -> Fields:
    """The publisher's own fields keep their names, and KML's give way to them."""
    data: Fields = {}
    members: Fields = {"id": placemark.get("id"), "folder": folder or None}
    geometry = None
    for child in placemark:
        if (kind := local_name(child.tag)) in _FIELDS:
            members[kind] = text_of(child) or None
        elif kind in _PERIODS:
            members |= {local_name(each.tag): text_of(each) for each in child}
        elif kind == "ExtendedData":
            data.update(_extended_data(child))
        elif len(child):
            geometry = _geometry(child) or geometry
    taken = {key.lower() for key in data}
    members = {f"feature_{key}" if key in taken else key: value for key, value in members.items()}
    return feature_record({"properties": data, **members, "geometry": geometry}, None)


def _extended_data(element: Element) -> Iterator[tuple[str, Any]]:
    for child in element:
        if (kind := local_name(child.tag)) == "SchemaData":
            yield from _extended_data(child)
        elif kind == "Data":
            yield child.get("name", ""), child.findtext("{*}value")
        elif kind == "SimpleArrayData":
            yield child.get("name", ""), list(map(text_of, child))
        elif kind:
            yield child.get("name", kind), text_of(child)


def _geometry(element: Element) -> Geometry | None:
    """As GeoJSON. Both are in WGS 84, with the longitude first."""
    match local_name(element.tag):
        case "Point":
            return _shape("Point", next(iter(_positions(element)), []))
        case "LineString" | "LinearRing":
            return _shape("LineString", _positions(element))
        case "Polygon":
            sides = ("outer", "inner")
            rings = (r for side in sides for r in element.iterfind(f"{{*}}{side}BoundaryIs/*"))
            return _shape("Polygon", list(filter(None, map(_positions, rings))))
        case "Track":
            points = (text_of(each).split() for each in element.iterfind("{*}coord"))
            return _shape("LineString", [list(map(float, point)) for point in points if point])
        case "Model":
            axes = (element.findtext(f"{{*}}Location/{{*}}{a}") for a in ("longitude", "latitude"))
            return _shape("Point", [float(axis) for axis in axes if axis])
        case "MultiGeometry" | "MultiTrack":
            return _collection(list(filter(None, map(_geometry, element))))
    return None


def _collection(parts: list[Geometry]) -> Geometry | None:
    kinds = {part["type"] for part in parts}
    if len(kinds) == 1 and kinds <= {"Point", "LineString", "Polygon"}:
        return _shape(f"Multi{kinds.pop()}", [part["coordinates"] for part in parts])
    return {"type": "GeometryCollection", "geometries": parts} if parts else None


def _shape(kind: str, coordinates: list[Any]) -> Geometry | None:
    return {"type": kind, "coordinates": coordinates} if coordinates else None


def _positions(element: Element) -> list[list[float]]:
    text = _SPACED_COMMA.sub(",", element.findtext("{*}coordinates", ""))
    positions = [list(map(float, each.rstrip(",").split(","))) for each in text.split()]
    if any(not 2 <= len(position) <= 3 for position in positions):
        raise ValueError(f"{text.strip()[:60]!r} is not longitude,latitude")
    return positions

"""The tables in JSON, JSON Lines and GeoJSON: every list of records that is not inside another."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, NamedTuple

from source_files.decode import detect_encoding, utf8_blocks
from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.cubes import is_json_stat, read_json_stat
from source_files.tables.formats.json import esri
from source_files.tables.formats.json.cursor import JsonCursor
from source_files.tables.formats.json.pages import require_whole
from source_files.tables.formats.maps.geometry import feature_record, stated_crs, to_wgs84
from source_files.tables.formats.typed_records import Fields, cells_of, read_records
from source_files.tables.layout.grid import Grid, read_grid
from source_files.tables.notes import NoteKind
from source_files.tables.options import MAX_TABLES, ReadOptions
from source_files.tables.table import GridRow, SourceTable
from source_files.unpack import SourceFile

_MAX_KEY_DEPTH = 4
_MAX_WALKED_KEYS = 100
_COLUMN_LISTS = ("fields", "columns")
_REPLY_KEYS = {"error", "errors", "message", "detail", "success", "status"}
_ENVELOPE_KEYS = ("type", "crs", "spatialReference", "geometryType", *_COLUMN_LISTS)
_SOCRATA_METADATA = ("meta", "view")
_NOTHING = object()


def read_json(file: SourceFile, options: ReadOptions) -> list[SourceTable]:
    try:
        document = _Document(file, options)
        if cubes := _cubes(document.loose, file.name, options):
            return cubes
        # What describes the features may follow them, so those that need it are read twice.
        if (hints := _MapHints.of(document.loose)) != _MapHints():
            document = _Document(file, options, hints)
        elif document.tables and document.is_keyed_by_id():
            document = _Document(file, options, finds_lists=False)
        document.check_is_whole()
        return document.tables or [document.table_of_loose_values()]
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise SourceError(f"{file.name}: not valid JSON: {half} is half of a character") from None


def _cubes(members: Fields, name: str, options: ReadOptions) -> list[SourceTable]:
    """A document of JSON-stat is one dataset or, in its first version, several by key."""
    return [
        read_json_stat(value, TableBuilder(name, options.within(key)))
        for key, value in [("", members), *members.items()]
        if is_json_stat(value)
    ]


class _MapHints(NamedTuple):
    crs: str | None = None
    date_fields: frozenset[str] = frozenset()
    has_height: bool = False

    @classmethod
    def of(cls, members: Fields) -> "_MapHints":
        crs = stated_crs(members.get("crs")) or esri.stated_crs(members)
        return cls(crs, esri.date_fields(members), members.get("hasZ") is True)


class _Document:
    def __init__(
        self,
        file: SourceFile,
        options: ReadOptions,
        hints: _MapHints = _MapHints(),  # noqa: B008
        finds_lists: bool = True,
    ) -> None:
        self.tables: list[SourceTable] = []
        self.loose: Fields = {}
        """The members of the outermost object that are in no table."""
        self._name, self._options = file.name, options
        self._finds_lists = finds_lists
        self._hints = hints
        self._reproject = to_wgs84(hints.crs, file.name) if hints.crs else None
        self._paths: list[list[str]] = []
        self._has_esri_geometry = False
        with closing(utf8_blocks(file, detect_encoding(file, options.encoding))) as blocks:
            cursor = self._cursor = JsonCursor(file.name, blocks)
            if cursor.is_one_of_many():
                self._read_list([], cursor.sequence())
            elif cursor.peek() == "[":
                self._read_list([], self._without_paging(cursor.elements()))
            elif cursor.peek() == "{":
                self.loose = self._read_object([])
            else:
                raise cursor.error("a comment or code stands before the data")
            if cursor.peek():
                raise cursor.error("there is more after the end of the document")
        if skipped := [key for key in self.loose if key not in _ENVELOPE_KEYS]:
            for table in self.tables:
                table.notes.append(NoteKind.KEYS_SKIPPED.of(*skipped[:20]))

    def _read_object(self, path: list[str]) -> Fields:
        """Make a table of each list of records in the object, and return its other members."""
        cursor, loose = self._cursor, dict[str, Any]()
        for key in cursor.keys():  # noqa: SIM118
            # Objects and lists among very many keys are the records of a table keyed by id.
            opener = cursor.peek() if self._finds_lists and len(loose) < _MAX_WALKED_KEYS else ""
            is_one_value = key == "geometry" or (*path, key) == _SOCRATA_METADATA
            if opener == "{" and len(path) < _MAX_KEY_DEPTH and not is_one_value:
                loose[key] = self._read_object([*path, key])
            elif opener == "[" and key not in (*_COLUMN_LISTS, "errors"):
                elements = cursor.elements()
                first = next(elements, _NOTHING)
                elements = elements if first is _NOTHING else chain([first], elements)
                is_links = isinstance(first, dict) and {"rel", "href"} <= first.keys()
                if isinstance(first, dict | list) and not (is_links and key == "links"):
                    self._read_list([*path, key], elements, _column_list(loose))
                else:
                    loose[key] = list(elements)
            else:
                loose[key] = cursor.value()
        return loose

    def _read_list(
        self, path: list[str], values: Iterator[Any], names: list[str] | None = None
    ) -> None:
        if len(self.tables) >= MAX_TABLES:
            raise LimitError(f"{self._name}: has more than {MAX_TABLES:,} lists of records")
        first = next(values, _NOTHING)
        if first is _NOTHING:
            return
        values = chain([first], values)
        part = "" if path == ["features"] and not isinstance(first, list) else ".".join(path)
        place = f"{self._name}: {part}" if part else self._name
        builder = TableBuilder(place, self._options.within(part))
        tables: list[SourceTable | SourceError]
        if not isinstance(first, list):
            tables = [read_records(map(self._record, values), builder)]
        elif names and len(names) == len(first) and len(set(names)) == len(names):
            tables = [read_records((_named(names, value) for value in values), builder)]
        else:
            lists = (value if isinstance(value, list) else [value] for value in values)
            rows = (GridRow(n, cells_of(cells, builder)) for n, cells in enumerate(lists, 1))
            tables = list(read_grid(Grid(rows, builder)))
        for table in tables:
            if isinstance(table, SourceTable) and table.columns:
                self.tables.append(table)
                self._paths.append(path)
            elif isinstance(table, SourceError) and not isinstance(table, UnsupportedFormatError):
                raise table

    def _record(self, value: Any) -> Fields:
        if not isinstance(value, dict):
            return {"value": value}
        if value.get("type") == "Feature" and ("geometry" in value or "properties" in value):
            return feature_record(value, self._reproject)
        return self._esri_record(value) if esri.is_feature(value) else value

    def _esri_record(self, value: Fields) -> Fields:
        try:
            feature = esri.as_geojson(value, self._hints.date_fields, self._hints.has_height)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            raise SourceError(f"{self._name}: is not an Esri feature: {value!r:.200}") from None
        self._has_esri_geometry |= bool(feature.get("geometry"))
        return feature_record(feature, self._reproject)

    def _without_paging(self, values: Iterator[Any]) -> Iterator[Any]:
        """The World Bank's replies are a list of two: an object about paging, and the records."""
        head = list(islice(values, 3))
        if list(map(type, head)) == [dict, list] and "page" in head[0]:
            self.loose = head[0]
            return iter(head[1])
        return chain(head, values)

    def check_is_whole(self) -> None:
        if not self.tables:
            return
        table, path = max(zip(self.tables, self._paths, strict=True), key=lambda t: t[0].row_count)
        if self._has_esri_geometry and "spatialReference" not in self.loose:
            table.notes.append(NoteKind.NO_COORDINATE_SYSTEM.of("spatialReference"))
        rows = sum(each.row_count + len(each.set_aside) for each in self.tables)
        table.notes.extend(require_whole(self.loose, path, rows, self._name, self._options))

    def is_keyed_by_id(self) -> bool:
        """Whether the document is itself a set of like records, whose lists belong to them."""
        records = list(self.loose.values())
        if len(records) < 2 or not all(isinstance(record, dict) for record in records):
            return False
        return bool(records[0]) and records[0].keys() == records[1].keys()

    def table_of_loose_values(self) -> SourceTable:
        """An object without lists of records: columns by name, records by id, or one record."""
        loose, values = self.loose, self.loose.values()
        if not any(values) or _REPLY_KEYS & loose.keys() or loose.get("features") == []:
            raise UnsupportedFormatError(f"{self._name}: is JSON without records: {loose!r:.200}")
        if all(isinstance(v, list) for v in values) and len(set(map(len, values))) == 1:
            records = (_named([*loose], list(row)) for row in zip(*values, strict=True))
        elif all(isinstance(value, dict) for value in values):
            records = ({"_key": key} | value for key, value in loose.items())
        elif [] in values:
            raise UnsupportedFormatError(f"{self._name}: its list is empty: {loose!r:.200}")
        else:
            records = (self._record(value) for value in [loose])
        return read_records(records, TableBuilder(self._name, self._options))


def _column_list(members: Fields) -> list[str] | None:
    """Column names stated before rows that are arrays, as CKAN, Socrata and pandas do."""
    view = members.get("meta")
    view = view.get("view") if isinstance(view, dict) else None
    holder = view if isinstance(view, dict) else members
    for key in _COLUMN_LISTS:
        if isinstance(columns := holder.get(key), list):
            names = [str(c.get("name", c.get("id")) if isinstance(c, dict) else c) for c in columns]
            # Socrata puts its own `id` and `position` first, and a dataset may have those too.
            is_own = [isinstance(c, dict) and c.get("dataTypeName") == "meta_data" for c in columns]
            return [
                f"socrata {name}" if own and names.count(name) > 1 else name
                for name, own in zip(names, is_own, strict=True)
            ]
    return None


def _named(names: list[str], row: Any) -> Fields:
    cells = row if isinstance(row, list) else [row]
    return {names[n] if n < len(names) else f"column_{n + 1}": c for n, c in enumerate(cells)}

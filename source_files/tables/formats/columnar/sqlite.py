"""SQLite databases, and GeoPackages, which are such.

Only stored tables are read. A view is a query that the file's author wrote, and a virtual table may
stand for another file.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from source_files.decode import decoded
from source_files.errors import SourceError, UnsupportedFormatError
from source_files.tables.formats.columnar import columns
from source_files.tables.formats.maps.geometry import Reproject, to_wgs84
from source_files.tables.notes import NoteKind

_FIRST_CHUNK_ROWS = 16
_CHUNK_BYTES = 2 << 20
# What SQLite, GeoPackage, SpatiaLite and QGIS keep for themselves.
_INTERNAL = re.compile(
    r"(sqlite|gpkg|gpkgext|rtree|spatialite|qgis)_.*|spatial_ref_sys.*|.*geometry_columns.*"
    r"|sql_statements_log|layer_styles|data_licenses|android_metadata",
    re.IGNORECASE,
)
_SHADOWS = ("node", "parent", "rowid", "data", "idx", "content", "docsize", "config", "stat")
_SHADOWS_OF_FTS4 = ("segments", "segdir")
_TILES = ["id", "zoom_level", "tile_column", "tile_row", "tile_data"]
_GEOPACKAGE_GEOMETRIES = """
    SELECT table_name, column_name, CASE
        WHEN upper(organization) = 'EPSG' THEN 'EPSG:' || organization_coordsys_id
        WHEN srs_id > 0 AND definition <> 'undefined' AND definition NOT LIKE 'LOCAL_CS%'
            THEN definition
    END
    FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id)
"""
_GDAL_GEOMETRIES = """
    SELECT f_table_name, f_geometry_column, srtext
    FROM geometry_columns LEFT JOIN spatial_ref_sys USING (srid)
"""
_ENVELOPE_BYTES = (0, 32, 48, 48, 64, 0, 0, 0)


def _send_tables(path: Path, name: str, encoding: str | None) -> Iterator[columns.Message]:
    log = path.with_name(f"{path.name}-wal")
    if log.exists() and log.stat().st_size:
        raise SourceError(f"{name}: its latest changes are in {log.name}; close its program first")
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as db:
        db.execute("PRAGMA trusted_schema = OFF")
        db.execute("PRAGMA cell_size_check = ON")
        if encoding:
            db.text_factory = lambda text: decoded(text, encoding)
        tables, left_out = _tables(db)
        if not tables:
            raise UnsupportedFormatError(f"{name}: is a database without stored tables")
        systems = _coordinate_systems(db)
        for table in tables:
            yield from _table(db, table, systems, name)
            if left_out:
                yield NoteKind.VIEWS_SKIPPED.of(*left_out[:20])
            yield columns.TABLE_END


def _tables(db: sqlite3.Connection) -> tuple[list[str], list[str]]:
    """The user's stored tables, and their views and virtual tables."""
    query = "SELECT name, rootpage > 0 FROM sqlite_master WHERE type IN ('table', 'view')"
    listed = [entry for entry in db.execute(query) if not _INTERNAL.fullmatch(entry[0])]
    unstored = [table for table, is_stored in listed if not is_stored]
    shadows = {f"{table}_{end}" for table in unstored for end in (*_SHADOWS, *_SHADOWS_OF_FTS4)}
    stored = [table for table, is_stored in listed if is_stored and table not in shadows]
    return [table for table in stored if list(_declared_types(db, table)) != _TILES], unstored


def _declared_types(db: sqlite3.Connection, table: str) -> dict[str, str]:
    return dict(db.execute("SELECT name, upper(type) FROM pragma_table_xinfo(?)", [table]))


def _coordinate_systems(db: sqlite3.Connection) -> dict[tuple[str, str], str | None]:
    """By table and column, for each column of geometries."""
    for query in _GEOPACKAGE_GEOMETRIES, _GDAL_GEOMETRIES:
        with suppress(sqlite3.OperationalError):  # It has no such tables.
            return {(t.lower(), column.lower()): crs for t, column, crs in db.execute(query)}
    return {}


def _table(
    db: sqlite3.Connection, table: str, systems: dict[tuple[str, str], str | None], name: str
) -> Iterator[columns.Message]:
    declared = _declared_types(db, table)
    [(query,)] = db.execute("""SELECT printf('SELECT * FROM "%w"', ?)""", [table])  # %w quotes it
    cursor = db.execute(query)
    headers = [column[0] for column in cursor.description]
    yield columns.TableStart(table, headers)
    geometries: dict[int, Reproject | None] = {}
    for number, header in enumerate(headers):
        if (key := (table.lower(), header.lower())) in systems:
            crs = systems[key]
            geometries[number] = to_wgs84(crs, name) if crs else None
            if not crs:
                yield NoteKind.NO_COORDINATE_SYSTEM.of("table")
    wanted = _FIRST_CHUNK_ROWS
    while rows := cursor.fetchmany(wanted):
        by_column = enumerate(zip(*rows, strict=True))
        arrays = [
            _geometry(values) if n in geometries else _array(values, declared.get(headers[n], ""))
            for n, values in by_column
        ]
        yield from columns.as_text_columns(arrays, geometries)
        fitting = _CHUNK_BYTES * len(rows) // (sum(values.nbytes for values in arrays) + 1) + 1
        wanted = min(fitting, 2 * wanted, columns.chunk_rows(len(headers)))


def _array(values: Sequence[Any], declared: str) -> pa.Array:
    """SQLite lets any column hold any type, and has no booleans."""
    kinds = set(map(type, values)) - {type(None)}
    if declared == "BOOLEAN" and set(values) <= {0, 1, None}:
        return pa.array(values, pa.int8()).cast(pa.bool_())
    if len(kinds) <= 1:
        return pa.array(values)
    by_kind = (
        columns.as_text(pa.array([v if type(v) is kind else None for v in values]))
        for kind in kinds
    )
    return pc.coalesce(*by_kind)


def _geometry(blobs: Sequence[Any]) -> pa.Array:
    return pa.array(map(_without_header, blobs), pa.binary())


def _without_header(blob: bytes | None) -> bytes | None:
    """In a GeoPackage, WKB follows eight bytes and an envelope, whose size is in the flags."""
    if not blob or blob[:2] != b"GP":
        return blob
    return blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


read_sqlite = partial(columns.read_columns, _send_tables)

"""Parquet, SQLite, GeoPackage and dBase."""

import io
import json
import sqlite3
import struct
import uuid
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio.raw
import pyproj
import pytest
import shapely

from source_files.errors import LimitError, SourceError
from source_files.tables.options import ReadOptions
from source_files.tables.read import read_tables
from source_files.unpack import SourceFile, UnpackLimits
from tests.archives import zipped
from tests.source_files.tables.reading import names_of, notes_of, rows_of, tables_in, types_of

LIGHT_LANE = {"memory_bytes": 400 << 20}
IN_MERCATOR = shapely.to_wkb(shapely.Point(-6501058.26, -4109654.64))
IN_WGS84 = pytest.approx([-58.4, -34.6], abs=1e-4)


def parquet(columns, metadata=None):
    pq.write_table(pa.table(columns, metadata=metadata), saved := io.BytesIO())
    return saved.getvalue()


def database(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    return path


def dbase(fields, records, code_page=0):
    """Each field is 12 bytes wide."""
    sizes = (len(records), 33 + 32 * len(fields), 1 + 12 * len(fields))
    header = struct.pack("<4BIHH17xB2x", 3, 126, 1, 1, *sizes, code_page)
    listed = (struct.pack("<11sc4xBB14x", n, t, 12, 3 * (t == b"N")) for n, t in fields.items())
    rows = (flag + b"".join(value.ljust(12) for value in values) for flag, *values in records)
    return b"".join([header, *listed, b"\r", *rows, b"\x1a"])


def test_parquet_keeps_each_value_and_is_typed_like_any_other_file(read):
    moment = datetime(2026, 3, 25, 10, 30)
    expected = {
        "Año": ([2**53 + 1, None], "bigint", "9007199254740993"),
        "share": ([1.613, float("nan")], "numeric", "1.613"),
        "single": (pa.array([0.1, None], pa.float32()), "numeric", "0.1"),
        "price": ([Decimal("1.200"), None], "numeric", "1.200"),
        "postcode": (pa.array(["02124", None]).dictionary_encode(), "text", "02124"),
        "written": (["25/03/2026", None], "date", "2026-03-25"),
        "day": ([date(2026, 3, 25), None], "date", "2026-03-25"),
        "at": (pa.array([moment, None], pa.timestamp("ns")), "timestamp", "2026-03-25 10:30:00"),
        "zoned": (
            pa.array([moment.replace(tzinfo=UTC), None], pa.timestamp("ms", "Asia/Tokyo")),
            "timestamptz",
            "2026-03-25 10:30:00Z",
        ),
        "open": ([True, None], "boolean", "true"),
        "tags": ([{"a": [1, 2], "b": "x\0"}, None], "jsonb", '{"a":[1,2],"b":"x"}'),
        "raw": ([b"\xff\0", None], "text", "\\xff00"),
        "old_text": (["é".encode(), None], "text", "é"),
        "wait": ([timedelta(seconds=2), None], "text", "2000000 us"),
        "key": (pa.array([bytes(16), None], pa.uuid()), "text", str(uuid.UUID(int=0))),
        "nothing": ([None, None], "text", ""),
    }
    table = read(parquet({name: case[0] for name, case in expected.items()}), **LIGHT_LANE)
    first, second = rows_of(table)
    assert list(zip(types_of(table), first, strict=True)) == [c[1:] for c in expected.values()]
    assert (names_of(table)[0], set(second)) == ("ano", {""})


def test_geoparquet_has_geojson_in_wgs84(read):
    geo = {"columns": {"geom": {"encoding": "WKB", "crs": pyproj.CRS(3857).to_json_dict()}}}
    table = read(zipped({"a": parquet({"geom": [IN_MERCATOR]}, {"geo": json.dumps(geo)})}))
    assert json.loads(rows_of(table)[0][0])["coordinates"] == IN_WGS84


class WellKnownBinary(pa.ExtensionType):
    """Arrow writes this as Parquet's own type for geometry."""

    def __init__(self):
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return b'{"crs": "EPSG:3857"}'

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls()


def test_parquets_own_geometry_and_geoarrow_are_geojson_in_wgs84(read):
    point = dict(zip("xy", shapely.from_wkb(IN_MERCATOR).coords[0], strict=True))
    extension = {"ARROW:extension:name": "geoarrow.point"}
    extension["ARROW:extension:metadata"] = '{"crs": "EPSG:3857"}'
    table = pa.table({
        "own": pa.ExtensionArray.from_storage(WellKnownBinary(), pa.array([IN_MERCATOR, None])),
        "line": [[point, point], []],
    })  # fmt: skip
    points = pa.array([point, dict.fromkeys("xy", float("nan"))])
    table = table.append_column(pa.field("point", points.type, metadata=extension), points)
    geo = {"columns": {"line": {"encoding": "linestring", "crs": pyproj.CRS(3857).to_json_dict()}}}
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), saved := io.BytesIO())
    first, empty = rows_of(read(saved.getvalue()))
    assert [json.loads(cell)["coordinates"] for cell in first] == [
        IN_WGS84,
        [IN_WGS84] * 2,
        IN_WGS84,
    ]
    assert empty == ["", "", ""]


def test_parquet_that_is_cut_off_or_unpacks_without_end_is_refused(read, tmp_path):
    content = parquet({"a": pa.array(["x" * 1000]).take(np.zeros(5000, int))})
    with pytest.raises(SourceError, match="download: is damaged"):
        read(content[:-20])
    (path := tmp_path / "large").write_bytes(content)
    with pytest.raises(LimitError, match="unpacks to more"):
        list(read_tables(SourceFile(path, limits=UnpackLimits(max_bytes=10**6)), ReadOptions()))


def test_sqlite_gives_its_stored_tables_and_runs_no_view(tmp_path):
    script = '''
        CREATE TABLE "a ""b""" (id INTEGER PRIMARY KEY AUTOINCREMENT, n INTEGER, x REAL, ok BOOLEAN);
        INSERT INTO "a ""b""" VALUES (1, 7, 1.613, 1), (2, 'seven', 2, 0), (3, x'ff', NULL, NULL);
        CREATE TABLE empty (a);
        CREATE VIEW endless AS WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n;
        CREATE VIRTUAL TABLE words USING fts5(text);
    '''  # noqa: E501
    table, empty = tables_in(database(tmp_path / "a?b#.db", script), **LIGHT_LANE)
    assert (table.part, empty.part, empty.row_count) == ('a "b"', "empty", 0)
    assert types_of(table) == ["bigint", "text", "numeric", "boolean"]
    assert rows_of(table) == [
        ["1", "7", "1.613", "true"],
        ["2", "seven", "2", "false"],
        ["3", "\\xff", "", ""],
    ]
    assert "not read: 'endless', 'words'" in notes_of(table)


def test_sqlite_that_is_in_use_or_cut_off_is_refused(tmp_path, read):
    path = database(tmp_path / "a.db", "CREATE TABLE t AS SELECT hex(zeroblob(9000)) AS a")
    with pytest.raises(SourceError, match="is damaged"):
        read(path.read_bytes()[:-4096])
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = WAL; INSERT INTO t VALUES (1)")
        with pytest.raises(SourceError, match=r"latest changes are in a\.db-wal"):
            tables_in(path)


@pytest.mark.parametrize("driver", ["GPKG", "SQLite"])
def test_each_layer_of_a_geopackage_is_a_table_in_wgs84(tmp_path, driver):
    path = tmp_path / f"map.{driver.lower()}"
    for layer in "wells", "parks":
        pyogrio.raw.write(
            str(path), np.array([IN_MERCATOR, None], object), [np.array(["Núñez", "x"], object)],
            ["name"], layer=layer, driver=driver, geometry_type="Point", crs="EPSG:3857",
        )  # fmt: skip
    wells, parks = tables_in(path, **LIGHT_LANE)
    assert (wells.part, parks.part) == ("wells", "parks")
    assert types_of(wells) == ["bigint", "jsonb", "text"]
    (_, geometry, name), without_geometry = rows_of(wells)
    assert (json.loads(geometry)["coordinates"], name) == (IN_WGS84, "Núñez")
    assert without_geometry == ["2", "", "x"]


def test_a_curve_keeps_its_bytes_and_costs_no_other_geometry(read):
    arc = struct.pack("<BII6d", 1, 8, 3, 0, 0, 1, 1, 2, 0)
    geo = json.dumps({"columns": {"geom": {"encoding": "WKB"}}})
    table = read(parquet({"geom": [arc, IN_MERCATOR]}, {"geo": geo}))
    curve, point = (json.loads(text) for (text,) in rows_of(table))
    assert (curve, point["type"]) == ({"wkb": arc.hex()}, "Point")
    assert "such as curves" in notes_of(table)


@pytest.mark.parametrize(("encoding", "code_page"), [("utf-8", 0x57), ("cp1252", 0), ("cp850", 2)])
def test_a_bare_dbf_lands_without_its_deleted_records(read, encoding, code_page):
    records = [(b" ", "Núñez".encode(encoding), b"1.613"), (b"*", b"gone", b"1"), (b" ", b"x", b"")]
    table = read(dbase({b"NAME": b"C", b"AREA": b"N"}, records, code_page))
    assert (types_of(table), rows_of(table)) == (
        ["text", "numeric"],
        [["Núñez", "1.613"], ["x", ""]],
    )


def test_a_dbf_whose_text_would_be_garbled_names_the_way_in(read):
    content = dbase({b"NAME": b"C"}, [(b" ", "Núñez".encode()), (b" ", b"Pe\xf1a")])
    with pytest.raises(SourceError, match=r"utf-8\+cp1252"):
        read(content)
    assert rows_of(read(content, encoding="utf-8+cp1252")) == [["Núñez"], ["Peña"]]


def test_foxpros_own_types_are_not_taken_for_text(read):
    with pytest.raises(SourceError, match="field N is of FoxPro's type 'I'"):
        read(dbase({b"N": b"I"}, [(b" ", b"\1\0\0\0")]))
    assert "memo fields 'NOTE'" in notes_of(read(dbase({b"NOTE": b"M"}, [(b" ", b"1")])))


def test_a_member_cannot_send_gdal_to_another_file(read, tmp_path):
    (other := tmp_path / "other.csv").write_text("a,b\n1,2\n")
    layer = f'<OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>'
    with pytest.raises(SourceError, match=r"is an XML document, not a \.dbf file"):
        read(zipped({"a.dbf": f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"}))


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("bare.dbf", 8, None),
        ("table.parquet", 2, ["1", "english"]),
        ("records.xml", 2, ["A", "1"]),
        ("html-table.xls", 1, ["A", "1"]),
    ],
)
def test_the_corpus(corpus, name, rows, first):
    [table] = tables_in(corpus / "awkward" / name)
    assert table.row_count == rows
    assert first in (None, rows_of(table)[0])

"""Workbooks, archives and shapefiles, in which each sheet or member stands for itself."""

import gzip
import json
from datetime import date, datetime, time, timedelta

import numpy as np
import pyogrio.raw
import pytest
import shapely

from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.tables.options import ReadOptions
from source_files.tables.read import read_tables
from source_files.unpack import SourceFile
from tests.archives import zipped
from tests.source_files.tables.reading import (
    edited,
    names_of,
    ods_cell,
    opendocument,
    rows_of,
    types_of,
    workbook,
)

SHEET = [["a", "b"], [1, "x"]]
CSV = "a,b\n1,x\n"


def test_cells_keep_their_values(read):
    cells = {
        "code": ("02", "text", "02"),
        "whole": (2.0, "bigint", "2"),
        "real": (1.613, "numeric", "1.613"),
        "typed": ("1.613", "text", "1.613"),
        "day": (date(2024, 1, 2), "date", "2024-01-02"),
        "moment": (datetime(2024, 1, 2, 3, 4), "timestamp", "2024-01-02 03:04:00"),
        "hour": (time(3, 4), "text", "03:04:00"),
        "span": (timedelta(hours=26, minutes=5), "text", "26:05:00"),
        "flag": (True, "boolean", "true"),
        "error": ("#REF!", "text", "#REF!"),
    }
    stored, types, landed = map(list, zip(*cells.values(), strict=True))
    table = read(workbook(Data=[[], [None, "Title"], [], [None, *cells], [None, *stored]]))
    assert (names_of(table), types_of(table), rows_of(table)) == (list(cells), types, [landed])
    assert str(table.notes[0]).startswith("line 2: 'Title' is a title")


def test_typed_commas_among_real_numbers_are_not_guessed(read):
    assert types_of(read(workbook(Data=[["a", "b"], [1, 2.5], [2, "1,234"]])))[1] == "text"


def test_a_sheet_keeps_its_name_when_one_sheet_becomes_several(read_all):
    skipped = []
    before = read_all(workbook(Data=SHEET))
    after = read_all(
        workbook(New=SHEET, Blank=[], Notes=[["About this file"]], Data=SHEET), skipped=skipped
    )
    assert ([t.part for t in before], [t.part for t in after]) == (["Data"], ["New", "Data"])
    assert [reason.split("'")[1] for reason in skipped] == ["Blank", "Notes"]


def test_a_sheet_whose_size_is_stated_in_rows_alone(read):
    book = edited(workbook(Data=SHEET), "xl/worksheets/sheet1.xml", b'"A1:B2"', b'"1:2"')
    assert rows_of(read(book)) == [["1", "x"]]


def test_a_monstrous_sheet_is_refused_by_the_memory_cap(read):
    far = b'<row r="1000000"><c r="CA1000000"><v>1</v></c></row></sheetData>'
    book = edited(workbook(Data=SHEET), "xl/worksheets/sheet1.xml", b"</sheetData>", far)
    with pytest.raises(LimitError, match="download: needs more than 200 MB of memory"):
        read(book, memory_bytes=200 << 20)


def test_a_damaged_workbook_is_refused(read):
    with pytest.raises(SourceError, match="download: is damaged"):
        read(b"\xd0\xcf\x11\xe0" + bytes(1000))


def test_opendocument(read):
    a, b, text = (ods_cell('office:value-type="string"', word) for word in ("a", "b", "año"))
    number = ods_cell('office:value-type="float" office:value="1.613"', "1,6")
    table = read(opendocument([a + b, number + text]))
    assert (table.part, types_of(table)) == ("Hoja", ["numeric", "text"])
    assert rows_of(table) == [["1.613", "año"]]


def test_members_of_an_archive(read_all, tmp_path):
    skipped = []
    members = {
        "2024/a.csv": CSV,
        "b.csv.gz": gzip.compress(CSV.encode()),
        "book.dat": workbook(Data=SHEET),
        "inner.zip": zipped({"c.json": '[{"a": 1, "b": "x"}]'}),
        "LEEME.txt": "Hola, mundo\nGracias, totales\n",
        "manual.pdf": "%PDF-1.4",
        "manual.doc": b"\xd0\xcf\x11\xe0" + bytes(1000),
        "__MACOSX/._a.csv": "x",
    }
    (scratch := tmp_path / "scratch").mkdir()
    tables = read_all(zipped(members), skipped=skipped, scratch=scratch)
    parts = ["2024/a.csv", "b.csv.gz", "book.dat/Data", "inner.zip/c.json"]
    assert {t.part: rows_of(t) for t in tables} == {part: [["1", "x"]] for part in parts}
    assert [reason.split(": ")[1] for reason in skipped] == [
        "LEEME.txt",
        "manual.pdf",
        "manual.doc",
    ]
    assert not any(scratch.iterdir())


def test_gzip_does_not_change_a_tables_identity(read):
    assert read(gzip.compress(CSV.encode())).part == read(CSV).part == ""


def test_a_broken_member_fails_after_its_siblings_are_read(tmp_path):
    (path := tmp_path / "all.zip").write_bytes(zipped({"bad.json": '[{"a": ', "good.csv": CSV}))
    tables = read_tables(SourceFile(path), ReadOptions())
    assert next(tables).part == "good.csv"
    with pytest.raises(SourceError, match=r"all\.zip: bad\.json, line 1"):
        next(tables)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"%PDF-1.7", "is a PDF document"),
        (b"\n<!DOCTYPE html><form>Log in</form>", "is a web page"),
        (zipped({}), "holds no table"),
        (zipped({"a.pdf": "%PDF-", "b.xml": "<?xml?>"}), r"holds no table; .*a\.pdf: is a PDF"),
    ],
    ids=["empty", "pdf", "page", "empty zip", "zip"],
)
def test_files_without_tables_are_refused(read, content, message):
    with pytest.raises(UnsupportedFormatError, match=f"^download: {message}"):
        read(content)


@pytest.fixture
def shapefile(tmp_path):
    """The members of a Windows-1252 shapefile in Web Mercator, with no .cpg."""
    points = shapely.to_wkb([shapely.Point(-6501058.26, -4109654.64, 25), None])
    fields = [np.array(["NUÑEZ", "x"], object), np.array([1.613, np.nan])]
    pyogrio.raw.write(
        str(tmp_path / "map.shp"), points, fields, ["name", "area"],
        geometry_type="Point Z", crs="EPSG:3857", encoding="cp1252",
    )  # fmt: skip
    return {f"map.{s}": (tmp_path / f"map.{s}").read_bytes() for s in ("shp", "shx", "dbf", "prj")}


def test_a_shapefile_is_one_table_in_wgs84(read, shapefile):
    table = read(zipped(shapefile), memory_bytes=400 << 20)
    assert (table.part, types_of(table)) == ("map.shp", ["text", "numeric", "jsonb"])
    (name, area, geometry), without_geometry = rows_of(table)
    assert (name, area, without_geometry) == ("NUÑEZ", "1.613", ["x", "", ""])
    assert json.loads(geometry)["coordinates"] == pytest.approx([-58.4, -34.6, 25], abs=1e-4)


def test_a_shapefile_with_parts_missing(read, shapefile):
    assert names_of(read(zipped({"map.dbf": shapefile["map.dbf"]}))) == ["name", "area"]
    del shapefile["map.prj"]
    assert "no .prj file" in str(read(zipped(shapefile)).notes[0])
    del shapefile["map.shx"]
    with pytest.raises(SourceError, match=r"map\.shp: its \.shx file is missing"):
        read(zipped(shapefile))


def test_a_shapefile_that_is_cut_off_is_refused(read, shapefile):
    for member in ("map.shp", "map.dbf"):
        with pytest.raises(SourceError, match=f"{member}: is cut off"):
            read(zipped(shapefile | {member: shapefile[member][:-10]}))

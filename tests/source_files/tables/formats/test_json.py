"""JSON, JSON Lines and GeoJSON."""

import json

import pytest

from source_files import decode, streams
from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.tables import builder
from source_files.tables.formats.json import cursor
from tests.source_files.tables.reading import names_of, rows_of, types_of


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ('[{"a": 1, "b": "x"}, {"b": "y", "a": 2}]', ""),
        ('{"a": 1, "b": "x"}\r\n\n{"a": 2, "b": "y"}\n', ""),
        ('{"a": 1, "b": "x"},\n{"a": 2, "b": "y"},', ""),
        ('{"a": 1, "b": "x"}\n, {"a": 2, "b": "y"}', ""),
        ('{"n": 2, "rows": [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}], "tags": ["t"]}', "rows"),
        ('{"ok": true, "r": {"rows": [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]}}', "r.rows"),
        ('[["a", "b"], [1, "x"], [2, "y"]]', ""),
        ('{"fields": [{"id": "a"}, {"id": "b"}], "records": [[1, "x"], [2, "y"]]}', "records"),
        ('{"a": [1, 2], "b": ["x", "y"]}', ""),
    ],
)
def test_shapes_of_document(read, text, part):
    table = read(text)
    assert (table.part, names_of(table)) == (part, ["a", "b"])
    assert rows_of(table) == [["1", "x"], ["2", "y"]]


@pytest.mark.parametrize("count", [3, 300])
def test_records_keyed_by_id(read, count):
    records = {f"k{n}": {"a": n, "parts": [{"b": 1}]} for n in range(count)}
    table = read(json.dumps(records))
    assert (table.row_count, rows_of(table)[2]) == (count, ["k2", "2", '[{"b":1}]'])


def test_each_list_is_a_table(read_all):
    tables = read_all('{"schools": [{"a": 1}], "towns": [{"b": 2}], "none": []}')
    assert [table.part for table in tables] == ["schools", "towns"]


def test_values_keep_their_digits_and_their_kind(read):
    table = read(
        '[{"n": 1.613, "big": 0.12345678901234567890123, "code": "02", "s": "1.613", "s": true,'
        ' "o": {"x": [1.10, "\\u0000\\\\u0000"]}, "mixed": 1}, {"mixed": [1], "late": null}]'
    )
    assert " ".join(types_of(table)) == "numeric numeric text text boolean jsonb text text"
    assert rows_of(table)[0] == [
        *("1.613", "0.12345678901234567890123", "02", "1.613", "true"),
        *('{"x":[1.10,"\\\\u0000"]}', "1", ""),
    ]


def test_a_document_in_many_blocks_with_a_key_that_comes_last(read, monkeypatch):
    monkeypatch.setattr(decode, "blocks_of", lambda stream: streams.blocks_of(stream, 7))
    records = [{"n": n * 1001, "text": "é" * n} for n in range(1, 200)] + [{"late": False}]
    table = read(json.dumps({"rows": records}, ensure_ascii=False, indent=1))
    expected = [[str(n * 1001), "é" * n, ""] for n in range(1, 200)] + [["", "", "false"]]
    assert rows_of(table) == expected


def test_json_lines_whose_padding_runs_into_the_next_block(read):
    lines = (json.dumps({"n": n}).ljust(255) + "\n" for n in range(10_000))
    assert rows_of(read("".join(lines))) == [[str(n)] for n in range(10_000)]


def collection(coordinates, **members):
    geometry = {"type": "Point", "coordinates": coordinates}
    feature = {"type": "Feature", "id": 7, "properties": {"id": "a"}, "geometry": geometry}
    return json.dumps({"type": "FeatureCollection", "features": [feature], **members})


def test_geojson(read):
    table = read(collection([-58.4, -34.6]))
    assert (table.part, names_of(table)) == ("", ["id", "feature_id", "geometry"])
    assert rows_of(table) == [["a", "7", '{"type":"Point","coordinates":[-58.4,-34.6]}']]


def test_geojson_in_another_system_is_put_in_wgs84(read):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    table = read(collection([-6501058.26, -4109654.64, 25], crs=crs))
    point = json.loads(rows_of(table)[0][2])["coordinates"]
    assert point == pytest.approx([-58.4, -34.6, 25], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ('[{"a": 1},\n{"a": 2', SourceError, "line 2: not valid JSON: the file is cut off"),
        ('[{"a": 1},\n', SourceError, "the file is cut off"),
        ('{"a": 1}\n{"a": 2}\n{a: 3}\n', SourceError, "line 3: not valid JSON"),
        ('[{"a": 1}] x', SourceError, "more after the end"),
        ('// saved\n[{"a": 1}]', SourceError, "line 1: not valid JSON: a comment"),
        ('[{"a": "\\ud83d"}]', SourceError, "half of a character"),
        ("[" * 100_000, LimitError, "nested too deeply"),
        ("[]", UnsupportedFormatError, "without records"),
        ('{"rows": [], "count": 0}', UnsupportedFormatError, "without records"),
        ('{"success": false, "error": {"message": "No"}}', UnsupportedFormatError, "No"),
        ('{"errors": [{"message": "No"}]}', UnsupportedFormatError, "No"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(read, text, error, message):
    with pytest.raises(error, match=message):
        read(text)


def test_a_record_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(cursor, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(LimitError, match="one record is longer"):
        read(json.dumps([{"a": "x" * (9 << 20)}]))


def test_records_that_share_no_keys_are_refused(read, monkeypatch):
    monkeypatch.setattr(builder, "SPARSENESS_APPLIES_ABOVE_CELLS", 10_000)
    with pytest.raises(LimitError, match="too sparse"):
        read(json.dumps([{f"key {n}": 1} for n in range(500)]))


RECORDS = [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(
    "reply",
    [
        {"result": {"records": RECORDS, "total": 3}},
        {"total_count": "3", "results": RECORDS},
        {"count": 2, "next": "/x?page=2", "results": RECORDS},
        {"value": RECORDS, "@odata.nextLink": "/x?skip=2"},
        {"data": RECORDS, "meta": {"pagination": {"total_pages": 2}}},
        {"data": RECORDS, "links": [{"rel": "next", "href": "/x"}]},
        {"features": RECORDS, "properties": {"exceededTransferLimit": True}},
        [{"page": 1, "pages": 2}, RECORDS],
    ],
    ids=str,
)
def test_one_page_of_more_is_refused_unless_allowed(read, reply):
    with pytest.raises(SourceError, match=r"download: is one page .* set allow_partial"):
        read(json.dumps(reply))
    assert rows_of(read(json.dumps(reply), allow_partial=True)) == [["1"], ["2"]]


@pytest.mark.parametrize(
    "reply",
    [
        {"result": {"records": RECORDS, "total": 2, "_links": {"next": "/x?offset=100"}}},
        {"count": 2, "next": None, "results": RECORDS, "exceededTransferLimit": False},
        {"budget": {"total": 5000}, "lines": RECORDS},
        [{"page": 1, "pages": 1, "total": 2}, RECORDS],
    ],
    ids=str,
)
def test_a_whole_reply_lands(read, reply):
    assert rows_of(read(json.dumps(reply))) == [["1"], ["2"]]


def test_esri_features(read):
    feature = {
        "attributes": {"Built": 86_400_000},
        "geometry": {"x": -6501058.26, "y": -4109654.64},
    }
    reply = {
        "features": [feature, {"attributes": {"Built": None}}],
        "fields": [{"name": "Built", "type": "esriFieldTypeDate"}],
        "spatialReference": {"wkid": 102100},
    }
    table = read(json.dumps(reply))
    (built, point), blank = rows_of(table)
    assert (table.part, types_of(table), blank) == ("", ["timestamptz", "jsonb"], ["", ""])
    assert built == "1970-01-02T00:00:00+00:00"
    assert json.loads(point)["coordinates"] == pytest.approx([-58.4, -34.6], abs=1e-4)


def square(low, high):
    return [[low, low], [low, high], [high, high], [high, low], [low, low]]


@pytest.mark.parametrize(
    ("shape", "kind", "coordinates"),
    [
        ({"points": [[1, 2, 77]]}, "MultiPoint", [[1, 2]]),
        ({"paths": [[[1, 2], [3, 4]]]}, "LineString", [[1, 2], [3, 4]]),
        (
            {"rings": [square(0, 5), square(7, 9), square(1, 2)[::-1]]},
            "MultiPolygon",
            [[square(0, 5), square(1, 2)[::-1]], [square(7, 9)]],
        ),
    ],
)
def test_esri_shapes(read, shape, kind, coordinates):
    table = read(json.dumps({"features": [{"attributes": {"a": 1}, "geometry": shape}]}))
    assert json.loads(rows_of(table)[0][1]) == {"type": kind, "coordinates": coordinates}


def test_socratas_export_is_one_table(read):
    columns = [{"name": "id", "dataTypeName": "meta_data"}, {"name": "id"}, {"name": "n"}]
    view = {
        "approvals": [{"state": "approved"}],
        "columns": columns,
        "grants": [{"type": "viewer"}],
    }
    table = read(json.dumps({"meta": {"view": view}, "data": [["row-1", "7", "5"]]}))
    assert list(table.records()) == [{"socrata_id": "row-1", "id": "7", "n": "5"}]

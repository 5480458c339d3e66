"""Record XML, KML, and the HTML and XML that programs save as `.xls`."""

import json

import pytest

from source_files.errors import LimitError, MemoryLimitError, SourceError, UnsupportedFormatError
from source_files.tables.formats.markup import parsing, xml_tables
from tests.archives import zipped
from tests.source_files.tables.reading import names_of, notes_of, rows_of, types_of
from tests.web_server import WebServer

TOWNS = [["Córdoba", "1"], ["Salta", "2"]]


def each_town(template):
    return "".join(template.format(*town) for town in TOWNS)


ROWS = each_town("<row><town>{}</town><n>{}</n></row>")
CELLS = each_town("<tr><td>{}</td><td>{}</td></tr>")
HEADINGS = "<tr><th>town</th><th>n</th></tr>"


@pytest.fixture
def small_feeds(monkeypatch):
    """Make a few kilobytes take the way of a large file."""
    monkeypatch.setattr(parsing, "_FEED_BYTES", 37)
    monkeypatch.setattr(xml_tables, "_LOOKAHEAD_BYTES", 600)


@pytest.mark.parametrize(
    "document",
    [
        f"<rows>{ROWS}</rows>",
        f"\n<response><!-- x --><info><title>Towns</title></info><row>{ROWS}</row></response>",
        f'<a:rows xmlns:a="urn:a" xmlns="urn:b">{ROWS}</a:rows>',
        "<table>" + each_town('<row town="{}" n="{}"/>') + "</table>",
        "<data>"
        + each_town('<record><field name="town">{}</field><field name="n">{}</field></record>')
        + "</data>",
        '<Set><xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:e name="a"/>'
        f'<xs:e name="b"/></xs:schema>{ROWS}</Set>',
        "<rows>"
        + each_town("<row>\n <town><![CDATA[{}]]></town>\n <n> {} </n>\n</row>")
        + "</rows>",
    ],
)
def test_records_are_found_however_they_are_wrapped(read, document):
    table = read(document)
    assert (names_of(table), types_of(table)) == (["town", "n"], ["text", "bigint"])
    assert rows_of(table) == TOWNS


@pytest.mark.parametrize(
    ("declared", "actual"),
    [
        *[(name, name) for name in ("ISO-8859-1", "UTF-16", "cp850")],
        ("UTF-8", "cp1252"),
        ("UTF-16", "utf-8-sig"),
        ("nonsense", "utf-8"),
    ],
)
def test_a_declared_encoding_counts_unless_it_is_plainly_wrong(read, declared, actual):
    xml = f'<?xml version="1.0" encoding="{declared}"?><rows>{ROWS}</rows>'
    html = f'<meta charset="{declared}"><table>{HEADINGS}{CELLS}</table>'
    assert rows_of(read(xml.encode(actual))) == rows_of(read(html.encode(actual))) == TOWNS


def test_what_is_inside_a_record_is_kept(read):
    table = read(
        '<rows><row id="1"><area unit="ha">5</area><tag>a</tag><tag>b</tag><at><x>1</x></at>'
        '<p>An <b>old</b> well</p></row><row id="2"><tag>c</tag><at/></row></rows>'
    )
    assert names_of(table) == ["id", "area", "area_unit", "tag", "at", "p"]
    assert types_of(table)[3:5] == ["jsonb", "jsonb"]
    assert rows_of(table) == [
        ["1", "5", "ha", '["a","b"]', '{"x":"1"}', "An old well"],
        ["2", "", "", '["c"]', "", ""],
    ]


def test_a_lone_record_has_the_part_that_many_would(read):
    table = read("<response><rows><row><town>A</town><n>1</n></row></rows></response>")
    assert (table.part, rows_of(table)) == ("rows.row", [["A", "1"]])
    assert read(f"<response><rows>{ROWS}</rows></response>").part == table.part


@pytest.mark.parametrize("padding", range(0, 37, 6))
def test_a_large_document_loses_no_record_of_any_run(read_all, small_feeds, padding):
    wells, parks = ("".join(f"<{t}><n>{n}</n></{t}>\n" for n in range(200)) for t in "wp")
    document = (
        f"<all>{' ' * padding}<wells>{wells}</wells><made>x</made><parks>{parks}</parks></all>"
    )
    tables = read_all(document)
    assert [table.part for table in tables] == ["wells.w", "parks.p"]
    assert [rows_of(table) for table in tables] == [[[str(n)] for n in range(200)]] * 2
    assert "'made'" in notes_of(tables[0])


def test_a_first_record_too_large_to_recognize_is_refused(read, small_feeds):
    series = '<series name="a">' + '<obs n="1"/>' * 200 + "</series>"
    with pytest.raises(LimitError, match="the first <series>"):
        read(f"<all>{series * 2}</all>")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("<Error><Code>AccessDenied</Code></Error>", "without records.*AccessDenied"),
        ("<response><error><code>5</code><text>Down</text></error></response>", "without records"),
        ('<errors><error code="1"/><error code="2"/></errors>', "without records"),
        ('<metadata><attr n="a"/><attr n="b"/></metadata>', "XML of <metadata>"),
        (f"<rows>{ROWS}<row><town>", "line 1: not valid XML"),
        (f"<rows>{ROWS}\n<row><town>A & B</town></row></rows>", "line 2: not valid XML"),
        (f"<rows>{ROWS}</rows><rows>{ROWS}</rows>", "not valid XML"),
        (f'<rows page="1" total="90">{ROWS}</rows>', "one page of a longer reply"),
        ("<a>" * 3000, "XML"),
        (f"<rows>{ROWS}<row>{'<a>' * 1500}{'</a>' * 1500}</row></rows>", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_xml_that_is_no_whole_table_is_refused(read, document, message):
    with pytest.raises(SourceError, match=f"^download.*{message}"):
        read(document)


def test_no_entity_is_expanded_and_no_other_file_or_address_opened(read, tmp_path):
    (secret := tmp_path / "secret").write_text("s3cret")
    body = '<rows><row a="1"><b>&e;</b></row><row a="2"/></rows>'
    nested = "".join(f'<!ENTITY e{n} "{f"&e{n + 1};" * 9}">' for n in range(12))
    with WebServer() as server:
        dtd = server.serve("/a.dtd", b'<!ENTITY e "s3cret">')
        for doctype in (
            '[<!ENTITY e "s3cret">]',
            f'[<!ENTITY e SYSTEM "{secret.as_uri()}">]',
            f'[<!ENTITY % p SYSTEM "{dtd}"> %p;]',
            f'[{nested}<!ENTITY e12 "x"><!ENTITY e "&e0;">]',
            f'SYSTEM "{dtd}"',
        ):
            with pytest.raises(SourceError, match=r"(?i)entit") as caught:
                read(f"<!DOCTYPE rows {doctype}>{body}")
            assert "s3cret" not in str(caught.value)
        assert rows_of(read(f'<!DOCTYPE rows SYSTEM "{dtd}"><rows>{ROWS}</rows>')) == TOWNS
        link = f"<NetworkLink><Link><href>{dtd}</href></Link></NetworkLink>"
        with pytest.raises(UnsupportedFormatError, match="without placemarks"):
            read(f"<kml>{link}</kml>")
    assert server.connections == 0


def test_a_record_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(LimitError, match="has a record of more"):
        read(f"<rows><row>{'x' * 2000}</row></rows>")


KML = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document xsi:schemaLocation="undeclared">
<Style id="s"><LineStyle/></Style>
<Folder><name>Wells</name>
  <Placemark><name>Núñez</name><description><![CDATA[<table><tr><td>x]]></description>
    <ExtendedData><Data name="depth"><value>12</value></Data></ExtendedData>
    <Point><coordinates>-58.4, -34.6,25</coordinates></Point></Placemark>
  <Folder><name>Dry</name><Placemark>
    <ExtendedData><SchemaData><SimpleData name="depth">7</SimpleData></SchemaData></ExtendedData>
    <MultiGeometry><Polygon>
      <outerBoundaryIs><LinearRing><coordinates>0,0 4,0
        4,4 0,0</coordinates></LinearRing></outerBoundaryIs>
      <innerBoundaryIs><LinearRing><coordinates>2,1 3,1 3,2 2,1</coordinates></LinearRing>
      </innerBoundaryIs></Polygon></MultiGeometry></Placemark></Folder>
  <Placemark><name>Nowhere</name></Placemark>
</Folder></Document></kml>"""


@pytest.mark.parametrize("pack", [str, lambda kml: zipped({"doc.kml": kml, "a.png": b"\x89PNG"})])
def test_kml_and_kmz_are_one_table_of_placemarks(read, small_feeds, pack):
    table = read(pack(KML))
    point, area, nowhere = (dict(zip(names_of(table), r, strict=True)) for r in rows_of(table))
    assert (point["name"], point["depth"], area["depth"]) == ("Núñez", "12", "7")
    assert [each["folder"] for each in (point, area, nowhere)] == ["Wells", "Wells / Dry", "Wells"]
    assert json.loads(point["geometry"]) == {"type": "Point", "coordinates": [-58.4, -34.6, 25]}
    rings = [[[0, 0], [4, 0], [4, 4], [0, 0]], [[2, 1], [3, 1], [3, 2], [2, 1]]]
    assert json.loads(area["geometry"]) == {"type": "MultiPolygon", "coordinates": [rings]}
    assert nowhere["geometry"] == ""


def test_broken_kml_is_refused_with_its_line(read):
    with pytest.raises(SourceError, match="line 5: a placemark's coordinates"):
        read(KML.replace("-58.4, -34.6,25", "-58,4,-34,6"))
    with pytest.raises(SourceError, match="not valid XML"):
        read(KML[:-60])


@pytest.mark.parametrize(
    "page",
    [
        f"<table>{HEADINGS}{CELLS}</table>",
        f"<TABLE border=1><TR><TD>town<TD>n{CELLS.replace('</td>', '')}</TABLE>",
        f"<style>td {{}}</style><div><h1>Towns</h1><table><thead>{HEADINGS}</thead>{CELLS}</table>",
        f"<html><body><table><tr><td><table>{HEADINGS}{CELLS}</table></td></tr></table>",
        f'<form><input type="hidden"><table><tr><td>Towns</table><table>{HEADINGS}{CELLS}</table>',
        f"<table>{HEADINGS}<tr><td><span style='display:none'>9</span><b>Cór</b>doba&nbsp;</td>"
        "<td><table><tr><td>1</td></tr></table></td></tr><tr><td>Salta</td><td>2</td></tr></table>",
    ],
)
def test_html_tables_land(read, small_feeds, page):
    table = read(page)
    assert (table.part, names_of(table), rows_of(table)) == ("", ["town", "n"], TOWNS)


def test_html_spans_and_marks_are_read_as_a_sheets_would_be(read):
    table = read(
        "<table><tr><th rowspan=2>Area<th rowspan=2>Kind<th colspan=2>Cases"
        "<tr><th>Men<th>Women"
        "<tr><td rowspan=2>North<td>a<br>b<td>1<td>12<sup>1</sup><tr><td>c<td>3<td>4</table>"
    )
    assert names_of(table) == ["area", "kind", "cases_men", "cases_women"]
    assert rows_of(table) == [["North", "a b", "1", "12¹"], ["North", "c", "3", "4"]]


@pytest.mark.parametrize(
    "page",
    [
        "<html><title>503</title><h1>Service Unavailable</h1></html>",
        "<html><h1>Oops</h1><table><tr><td>Status<td>503<tr><td>Message<td>Unavailable</table>",
        f"<html><title>En mantenimiento</title><table>{HEADINGS}{CELLS}</table>",
        "<table><tr><td>User<td><input name=u><tr><td>Key<td><input type=password></table>",
        f"<html>{'<a href=/x>Datasets</a>' * 5}<table>{HEADINGS}{CELLS * 30}</table>",
        f"<html><p>{'About this dataset. ' * 30}</p><table>{HEADINGS}{CELLS}</table>",
        f"<html><title>Index of /data</title><table>{HEADINGS}{CELLS * 30}</table>",
        "<br /><b>Warning</b>: mysql_connect() failed",
    ],
    ids=lambda page: page[:40],
)
def test_error_pages_and_other_pages_are_still_refused(read, page):
    with pytest.raises(UnsupportedFormatError, match="is a web page"):
        read(page)


def test_excel_2003_xml_lands_as_a_workbook(read):
    def cell(kind, text, attributes=""):
        return f'<Cell {attributes}><Data ss:Type="{kind}">{text}</Data></Cell>'

    namespace = "urn:schemas-microsoft-com:office:spreadsheet"
    rows = [
        cell("String", "town") + cell("String", "day") + cell("String", "area"),
        cell("String", "A") + cell("DateTime", "2026-03-25T00:00:00.000") + cell("Number", "1.613"),
        cell("String", "B") + cell("Number", "2", 'ss:Index="3"'),
    ]
    table = read(
        f'<?xml version="1.0"?><Workbook xmlns="{namespace}" xmlns:ss="{namespace}">'
        f'<Worksheet ss:Name="Data"><Table><Row>{"</Row><Row>".join(rows)}</Row></Table>'
        "</Worksheet></Workbook>"
    )
    assert (table.part, types_of(table)) == ("Data", ["text", "date", "numeric"])
    assert rows_of(table) == [["A", "2026-03-25", "1.613"], ["B", "", "2"]]


def test_documentation_in_a_zip_is_not_taken_for_data(read):
    page, xml = f"<table>{HEADINGS}{CELLS}</table>", f"<rows>{ROWS}</rows>"
    members = {"a.xls": page, "help.html": page, "a.shp.xml": xml, "odd.xml": "<a><b></a>"}
    assert read(zipped(members)).part == "a.xls"


def test_a_long_document_is_read_under_the_memory_cap(read):
    def kmz(coordinates, padding=""):
        line = f"<LineString><coordinates>{coordinates}</coordinates></LineString>"
        return zipped({"doc.kml": f"<kml><Placemark>{line}</Placemark>{padding}</kml>"})

    cap = 400 << 20
    assert rows_of(read(kmz("1,2 3,4", " " * 3_000_000), memory_bytes=cap)) == rows_of(
        read(kmz("1,2 3,4"))
    )
    with pytest.raises(MemoryLimitError, match="needs more than 400 MB"):
        read(kmz("0,0 " * 4_000_000), memory_bytes=cap)

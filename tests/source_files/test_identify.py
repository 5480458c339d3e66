"""Formats and separators, told by content."""

import codecs
import gzip
import io

import pytest

from source_files.identify import Format, identify
from source_files.separator import Separator, find_separator
from tests.archives import zipped
from tests.source_files.tables.reading import workbook

TEXTS = {
    "": Format.EMPTY,
    " \r\n": Format.EMPTY,
    "\n <!DOCTYPE HTML>": Format.WEB_PAGE,
    '<?xml version="1.0"?>\n<!-- x --><html lang="es">': Format.WEB_PAGE,
    '<?xml version="1.0"?><kml><description><table>': Format.KML,
    "<books><book><title>": Format.XML,
    "PAR1,PAR2\n1,2": Format.DELIMITED,
    "<rows><row/></rows>": Format.XML,
    ' {\n"a": 1}': Format.JSON,
    "[\n{": Format.JSON,
    "[1, 2]": Format.JSON,
    "[id],[name]\n1,x": Format.DELIMITED,
    "[1],[2]\n1,x": Format.DELIMITED,
    "<5 years,>5 years\n1,2": Format.DELIMITED,
    "<TICKER>,<DATE>\nx,2": Format.DELIMITED,
    "año;b\n<html>;2": Format.DELIMITED,
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_text_in_any_encoding(encoding):
    assert {text: identify(io.BytesIO(text.encode(encoding))) for text in TEXTS} == TEXTS


def test_binary_formats():
    contents = [
        (gzip.compress(b"a,b"), Format.GZIP),
        (zipped({"book.xlsx": workbook(Data=[])}), Format.ZIP),
        (zipped({"a.csv": "a,b"})[:-10], Format.ZIP),
        (workbook(Data=[]), Format.XLSX),
        (zipped({"content.xml": "", "mimetype": "opendocument.spreadsheet"}), Format.ODS),
        (zipped({"word/document.xml": ""}), Format.BINARY),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", Format.XLS),
        (codecs.BOM_UTF8 + b"\n%PDF-1.4", Format.PDF),
        (bytes(range(256)), Format.BINARY),
        (b"data.csv".ljust(512, b"\0") + b"a,b\n", Format.BINARY),
    ]
    assert [identify(io.BytesIO(content)) for content, _ in contents] == [f for _, f in contents]


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("a,b\n1,2\n", ","),
        ("a;b\n1,5;2,5\n3,5;4,5\n", ";"),
        ("1,5;2,5\n3,5;4,5\n", ";"),
        ("a\tb\nx, y, z\t2\n", "\t"),
        ("a|b\r1,5|2\r", "|"),
        ('"a;b;c",d\n"1;\n2;3",4\n', ","),
        ("Title, with, commas\n\na;b\n1;2\n", ";"),
        ("a,b,c;;;\n1,2,3;;;\n", ","),
        ("name,license|CA\nA|B,1\ndescription,code|1,code|1|type,charge|gross\nx,1,CPT,5\n", ","),
        ("name,license|CA\nA|B,1\n" + "charge|payer|plan|dollar," * 3000, ","),
        ("name\nx\n", ","),
    ],
)
def test_separator(text, separator):
    assert find_separator(text.encode()) == Separator(separator)


def test_a_stated_separator_wins():
    assert find_separator(b"sep=|\r\na,b,c|d\r\n") == Separator("|", skip_bytes=7)

"""What a file is, told by its content. Names and media types are too often wrong to be asked."""

import re
import zipfile
from enum import StrEnum
from typing import BinaryIO

HEAD_BYTES = 4096

# What `zipfile` raises on damaged directories, besides its own error.
BROKEN_ZIP = (zipfile.BadZipFile, NotImplementedError, ValueError, OSError)


class Format(StrEnum):
    EMPTY = "empty", "empty"
    GZIP = "gzip", "a gzip archive"
    ZIP = "zip", "a zip archive"
    XLSX = "xlsx", "an Excel workbook"
    XLS = "xls", "an Excel 97-2003 workbook"
    ODS = "ods", "an OpenDocument spreadsheet"
    PDF = "pdf", "a PDF document"
    WEB_PAGE = "html", "a web page"
    XML = "xml", "an XML document"
    KML = "kml", "a KML map"
    EXCEL_XML = "excel_xml", "an Excel 2003 XML workbook"
    PARQUET = "parquet", "a Parquet file"
    SQLITE = "sqlite", "a SQLite database"
    DBF = "dbf", "a dBase table"
    PC_AXIS = "px", "a PC-Axis cube"
    JSON = "json", "JSON"
    DELIMITED = "csv", "delimited text"
    BINARY = "binary", "a binary file of an unsupported kind"

    description: str
    """The words that finish "the file is ..." in a message."""

    def __new__(cls, value: str, description: str = "") -> "Format":
        member = str.__new__(cls, value)
        member._value_, member.description = value, description
        return member


_SIGNATURES = {
    b"\x1f\x8b": Format.GZIP,
    b"PK\x03\x04": Format.ZIP,
    b"PK\x05\x06": Format.ZIP,
    b"PK\x07\x08": Format.ZIP,
    b"\xd0\xcf\x11\xe0": Format.XLS,
    b"PAR1\x15": Format.PARQUET,
    b"SQLite format 3\0": Format.SQLITE,
    b"Rar!": Format.BINARY,
    b"7z\xbc\xaf": Format.BINARY,
    b"\x89PNG": Format.BINARY,
    b"\xff\xd8\xff": Format.BINARY,
    b"{\\rtf": Format.BINARY,
}
_MARK = re.compile(rb"\A(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)+")
_CONTROL_BYTES = bytes([*range(1, 9), *range(14, 26), *range(28, 31)])
_MAX_CONTROL_SHARE = 0.02
_WEB_PAGE = re.compile(
    rb"<(!doctype\s+html|html|head|body|script|meta|table|div|title|h1|br|p)[\s>/]", re.IGNORECASE
)
# A version, a date, the counts, and then the end of the header or its first field's type.
_DBF = re.compile(
    rb"[\x02-\x05\x30-\x32\x83\x8b\xf5].[\0-\x0c][\0-\x1f].{28}(\r|[^\0].{10}[A-Z@+])", re.S
)
_ROOT = re.compile(
    rb"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^[>]*(?:\[.*?\]\s*)?>)*+<([^\s/>!]+)", re.S
)
_HTML_ROOT = re.compile(
    r"html|head|body|script|style|meta|link|div|span|title|h\d|br|hr|p|b|font|center|pre|form",
    re.IGNORECASE,
)
_HTML_ROW = re.compile(rb"<!doctype\s+html|<tr[\s>]", re.IGNORECASE)
_XML = re.compile(rb"<(\?xml|!|[A-Za-z][\w:.-]*(\s+[\w:.-]+=|/?>(?![,;\t|])))")
# Stricter than a first bracket, which may also open a header such as `[id],[name]`.
_JSON = re.compile(
    rb'\x1e?(\{\s*("|\}|\Z)|\[\s*([\[{"]|\]|\Z|(-?\d[\d.eE+-]*|true|false|null)\s*(,|\]\s*\Z)))'
)
_PC_AXIS = re.compile(rb'(CHARSET|AXIS-VERSION|CODEPAGE|MATRIX) ?= ?"[^"]*";\s*[A-Z-]+ ?=')
_JSON_IN_CODE = re.compile(rb'((//|```|#).*\n\s*|(var|let|const) \w+ ?= ?)[\s\[]*\{\s*"')


def identify(stream: BinaryIO) -> Format:
    """The format of a seekable stream. Only a zip is read beyond its head, for its directory."""
    found = identify_head(stream.read(HEAD_BYTES))
    return _kind_of_zip(stream) if found is Format.ZIP else found


def identify_head(head: bytes) -> Format:
    """The format of a file that starts with `head`. XLSX and ODS are `ZIP` at this distance."""
    for signature, found in _SIGNATURES.items():
        if head.startswith(signature):
            return found
    if _DBF.match(head):
        return Format.DBF
    head = head[:HEAD_BYTES]
    # Without its mark and its NULs, UTF-16 shows the same ASCII as any other text.
    text = _MARK.sub(b"", head).replace(b"\0", b"").strip()
    if not text and len(head) < HEAD_BYTES:
        return Format.EMPTY
    if text.startswith(b"%PDF-"):
        return Format.PDF
    if _PC_AXIS.match(text):
        return Format.PC_AXIS
    if _XML.match(text) or (text.startswith(b"<") and _WEB_PAGE.search(text)):
        return _kind_of_markup(text)
    if _JSON.match(text) or _JSON_IN_CODE.match(text):
        return Format.JSON
    controls = len(text) - len(text.translate(None, _CONTROL_BYTES))
    if not _MARK.match(head) and (controls > 1 + _MAX_CONTROL_SHARE * len(text) or _padded(head)):
        return Format.BINARY
    return Format.DELIMITED


def root_name(head: bytes) -> str:
    """The first element of XML or HTML, without its prefix."""
    root = _ROOT.match(head)
    return root[1].decode(errors="replace").rpartition(":")[2] if root else "*"


def _kind_of_markup(text: bytes) -> Format:
    """By its root, since KML and records often hold HTML, or elements called `title`."""
    root = root_name(text)
    if root == "kml" or (root in ("Document", "Folder") and b"/kml/" in text):
        return Format.KML
    if root == "Workbook" and b"office:spreadsheet" in text:
        return Format.EXCEL_XML
    is_rows = root.lower() in ("table", "*") and _HTML_ROW.search(text)
    is_page = _HTML_ROOT.fullmatch(root) or is_rows or not _XML.match(text)
    return Format.WEB_PAGE if is_page else Format.XML


def _padded(head: bytes) -> bool:
    """Binary headers (tar, dBase, SQLite) have runs of NULs before any line has ended."""
    before, nuls, _ = head.partition(b"\0" * 8)
    return bool(nuls) and b"\r" not in before and b"\n" not in before


def _kind_of_zip(stream: BinaryIO) -> Format:
    try:
        with zipfile.ZipFile(stream) as archive:
            names = {name.replace("\\", "/").lower() for name in archive.namelist()}
            if names & {"xl/workbook.xml", "xl/workbook.bin"}:
                return Format.XLSX
            if {"mimetype", "content.xml"} <= names:
                with archive.open("mimetype") as media_type:
                    return Format.ODS if b"spreadsheet" in media_type.read(100) else Format.BINARY
    except (*BROKEN_ZIP, KeyError, RuntimeError, EOFError):
        return Format.ZIP  # listing its members says what is wrong with it
    is_document = bool(names & {"word/document.xml", "ppt/presentation.xml"})
    return Format.BINARY if is_document else Format.ZIP

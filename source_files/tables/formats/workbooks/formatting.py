"""What a workbook shows and calamine does not give. This runs in the child process.

That is zeros before a code, footnote marks in superscript, formulas that were never computed, and
the merged cells of XLSX and ODS. A workbook is searched for each, and parsed only where it has one.
"""

import html
import posixpath
import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import msgspec
from msgspec.structs import replace

from source_files.identify import Format
from source_files.unpack import SourceFile

_BLOCK_BYTES = 1 << 20
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_CODE_FORMAT = re.compile(
    r"(?:\[<=(?P<limit>\d+)\](?P<short>[-0]+);)?(?P<digits>0[-0#]*[0#])(;.*)?"
)
_CELL_NAME = re.compile(rb' r="([A-Z]{1,3})(\d+)"')
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+):([A-Z]+\d+)"')
_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c( [^>]*[^/])><(?:\w+:)?f\b(?:[^>]*/>|[^<]*</(?:\w+:)?f>)(?:<(?:\w+:)?v>([^<]*))?"
)
# In XLS, a FORMAT record that opens with zeros, and a FONT record that is raised.
_XLS_CODE_FORMAT = re.compile(rb'\x1e\x04.\0...\0[\0\1](?:\[\0?<|"\0?0|0\0?[0#])', re.DOTALL)
_XLS_RAISED_FONT = re.compile(rb"\x31\0.\0.{6}(?:\x90\x01|\xbc\x02)\x01\0", re.DOTALL)
_ODS_TABLE = re.compile(rb'<table:table [^>]*?table:name="([^"]*)"')
_ODS_ROW = re.compile(rb"<table:table-row\b([^>]*)>")
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b([^>]*)>(?:<text:p>(0[-\d]+)</text:p>)?")
_ODS_ODDITY = re.compile(rb"-spanned=|<text:p>0\d")


class SheetFormatting(msgspec.Struct):
    """Rows and columns count from 0."""

    code_formats: defaultdict[int, dict[int, str]] = msgspec.field(
        default_factory=lambda: defaultdict(dict)
    )
    """By column and row, number formats such as `00000`."""
    raised: dict[str, str] = {}
    """`Texas⁶` for `Texas6`."""
    unsaved: dict[tuple[int, int], str] = {}
    """By position, the names of cells whose formula has no result."""
    merges: list[tuple[tuple[int, int], tuple[int, int]]] = []


def is_xml(path: Path) -> bool:
    """Whether the workbook is XLSX or ODS, whose merged cells are in its XML."""
    if SourceFile(path).format is Format.XLS:
        return False
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.bin" not in archive.namelist()


def formatting_of(path: Path) -> defaultdict[str, SheetFormatting]:
    """By the sheet's name."""
    sheets: defaultdict[str, SheetFormatting] = defaultdict(SheetFormatting)
    if SourceFile(path).format is Format.XLS:
        sheets.update(_xls_formatting(path.read_bytes()))
        return sheets
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if "content.xml" in names:
            sheets.update(_ods_formatting(archive.read("content.xml")))
        elif {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(names):
            sheets.update(_xlsx_formatting(archive))
    return sheets


def as_shown(number: str, number_format: str) -> str:
    """A whole number in a format for codes: 2124 in `00000` is 02124."""
    if not (number.isdecimal() and (match := _code_format(number_format))):
        return number
    if zeros := re.match(r'(?:"(0+)"|\\(0))[#0]', number_format):
        number = (zeros[1] or zeros[2]) + number
    pattern = (
        match["short"] if match["limit"] and int(number) <= int(match["limit"]) else match["digits"]
    )
    digits = list(number.zfill(len(pattern.replace("-", ""))))
    shown = [digits.pop() if place != "-" else place for place in reversed(pattern)]
    return "".join([*digits, *reversed(shown)])


def position_of(cell: str) -> tuple[int, int]:
    """The row and column of a cell such as `B7`."""
    letters, column = cell.rstrip("0123456789"), 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(cell.removeprefix(letters)) - 1, column - 1


def _code_format(number_format: str) -> re.Match[str] | None:
    return _CODE_FORMAT.fullmatch(re.sub(r'["\\]', "", number_format))


def _xlsx_formatting(archive: zipfile.ZipFile) -> Iterator[tuple[str, SheetFormatting]]:
    def part(name: str) -> ElementTree.Element:
        exists = name in archive.namelist()
        return ElementTree.fromstring(archive.read(name) if exists else "<none/>")

    book, styles = part("xl/workbook.xml"), part("xl/styles.xml")
    targets = {
        link.get("Id"): link.get("Target", "") for link in part("xl/_rels/workbook.xml.rels")
    }
    formats = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/*")}
    by_style = (formats.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/*"))
    code_styles = {b"%d" % n: code for n, code in enumerate(by_style) if _code_format(code)}
    # Programs that cannot compute write 0 for each result, and ask whoever opens the file to do it.
    is_uncomputed = any(
        c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr")
    )
    raised: dict[str, str] = {}
    for text in _blocks(archive, "xl/sharedStrings.xml", b"si>"):
        raised |= _raised_texts(text)
    for sheet in book.iterfind("{*}sheets/*"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
        member = posixpath.normpath(posixpath.join("/xl", targets.get(link, "")))[1:]
        formatting = SheetFormatting(raised=raised)
        results: dict[str, bytes] = {}
        for text in _blocks(archive, member, b"row>"):
            _scan_rows(text, code_styles, formatting, results)
        are_zeros = is_uncomputed and set(results.values()) <= {b"0", b""}
        formatting.unsaved = {
            position_of(c): c for c, result in results.items() if are_zeros or not result
        }
        yield sheet.get("name", ""), formatting


def _blocks(archive: zipfile.ZipFile, member: str, closer: bytes) -> Iterator[bytes]:
    """A member's text in blocks that each end with a closing tag."""
    if member not in archive.namelist():
        return
    closing, pending = re.compile(rb".*</(?:\w+:)?" + closer, re.DOTALL), b""
    # Our own unpacking is three times as fast as `zipfile`'s.
    container = SourceFile(Path(str(archive.filename)))
    with replace(container, container=container, entry=archive.getinfo(member)).open() as stream:
        while block := stream.read(max(_BLOCK_BYTES, len(pending))):
            pending += block
            if whole := closing.match(pending):
                yield whole[0]
                pending = pending[whole.end() :]
    yield pending


def _scan_rows(
    text: bytes,
    code_styles: dict[bytes, str],
    formatting: SheetFormatting,
    results: dict[str, bytes],
) -> None:
    if not text.endswith(b"row>"):  # Merged ranges are listed after the rows.
        for first, last in _MERGED_RANGE.findall(text):
            formatting.merges.append((position_of(first.decode()), position_of(last.decode())))
    formatting.raised |= _raised_texts(text)
    if any(b' s="%s"' % style in text for style in code_styles):
        for cell in re.finditer(
            rb'<(?:\w+:)?c( [^>]*?\bs="(%s)"[^>]*(?<!/))>' % b"|".join(code_styles), text
        ):
            if (name := _name_in(cell[1])) and not re.search(rb' t="(?!n")', cell[1]):
                row, column = position_of(name)
                formatting.code_formats[column][row] = code_styles[cell[2]]
    if b"f>" in text:
        for attributes, result in _FORMULA_CELL.findall(text):
            # A result that is empty text has been saved.
            if (name := _name_in(attributes)) and (result or b' t="str"' not in attributes):
                results[name if result in (b"", b"0") else ""] = result


def _name_in(attributes: bytes) -> str:
    name = _CELL_NAME.search(attributes)
    return (name[1] + name[2]).decode() if name else ""


def _raised_texts(text: bytes) -> dict[str, str]:
    if b'"superscript"' not in text:
        return {}
    texts: dict[str, str] = {}
    for _, item in re.findall(r"<(si|is)>(.*?)</\1>", text.decode(errors="replace"), re.DOTALL):
        if '"superscript"' in item:
            runs = re.findall(r"(?:<rPr>(.*?)</rPr>)?<t\b[^>]*>([^<]*)</t>", item, re.DOTALL)
            texts |= _with_raised(
                [(html.unescape(run), '"superscript"' in font) for font, run in runs]
            )
    return texts


def _with_raised(runs: list[tuple[str, bool]]) -> dict[str, str]:
    shown = "".join(text.translate(RAISED) if is_raised else text for text, is_raised in runs)
    return {"".join(text for text, _ in runs).strip(): shown}


def _xls_formatting(content: bytes) -> Iterator[tuple[str, SheetFormatting]]:
    if not (_XLS_CODE_FORMAT.search(content) or _XLS_RAISED_FONT.search(content)):
        return
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content,
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=sys.stderr,
    )
    known = {key: entry.format_str for key, entry in book.format_map.items() if entry.format_str}
    formats = [known.get(style.format_key, "") for style in book.xf_list]
    code_styles = {style: code for style, code in enumerate(formats) if _code_format(code)}
    for name in book.sheet_names():
        sheet, formatting = book.sheet_by_name(name), SheetFormatting()
        for row in range(sheet.nrows if code_styles else 0):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype == xlrd.XL_CELL_NUMBER and cell.xf_index in code_styles:
                    formatting.code_formats[column][row] = code_styles[cell.xf_index]
        for position, fonts in sheet.rich_text_runlist_map.items():
            formatting.raised |= _with_raised(_xls_runs(book, sheet.cell(*position), fonts))
        book.unload_sheet(name)
        yield name, formatting


def _xls_runs(book: Any, cell: Any, fonts: list[tuple[int, int]]) -> list[tuple[str, bool]]:
    fonts = [(0, book.xf_list[cell.xf_index].font_index), *fonts]
    ends = [*(start for start, _ in fonts[1:]), None]
    return [
        (str(cell.value)[start:end], book.font_list[font].escapement == 1)
        for (start, font), end in zip(fonts, ends, strict=True)
    ]


def _ods_formatting(content: bytes) -> Iterator[tuple[str, SheetFormatting]]:
    _, *pieces = _ODS_TABLE.split(content)
    for name, table in zip(pieces[::2], pieces[1::2], strict=True):
        formatting, row = SheetFormatting(), 0
        _, *rows = _ODS_ROW.split(table) if _ODS_ODDITY.search(table) else [b""]
        for attributes, cells in zip(rows[::2], rows[1::2], strict=True):
            repeats, column = _count(attributes, b"rows-repeated"), 0
            for cell, code in _ODS_CELL.findall(cells) if _ODS_ODDITY.search(cells) else ():
                if b"-spanned=" in cell:
                    height, width = (_count(cell, b"%s-spanned" % n) for n in (b"rows", b"columns"))
                    formatting.merges.append(
                        ((row, column), (row + height - 1, column + width - 1))
                    )
                end = column + _count(cell, b"columns-repeated")
                if code and b'value-type="float"' in cell:
                    pattern = re.sub(r"\d", "0", code.decode())
                    by_row = dict.fromkeys(range(row, row + repeats), pattern)
                    for each in range(column, end):
                        formatting.code_formats[each] |= by_row
                column = end
            row += repeats
        yield html.unescape(name.decode()), formatting


def _count(attributes: bytes, name: bytes) -> int:
    stated = re.search(rb'number-%s="(\d+)"' % name, attributes)
    return int(stated[1]) if stated else 1

"""Find the price file in what a publisher supplied, and the reader for its layout."""

import codecs
import re
from pathlib import Path

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.readers.batches import LayoutReader
from hospital_lakehouse.readers.csv.reader import Connect, CsvReader
from hospital_lakehouse.readers.json.reader import JsonReader
from hospital_lakehouse.readers.limits import MAX_FILE_BYTES, MAX_UNPACK_RATIO
from source_files.decode import detect_encoding
from source_files.identify import Format
from source_files.unpack import SourceFile, UnpackLimits

HEAD_BYTES = 1 << 16

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_HOSPITAL_FIELD = re.compile(rb"hospital_name|standard_charge|last_updated_on", re.IGNORECASE)
_INSURER_FIELD = re.compile(
    rb'"(reporting_entity_name|reporting_structure|in_network|provider_references)"\s*:'
)
# Among commas, `license_number|DE` has become `license_number`, a tab and `DE`.
_SPLIT_AT_BARS = re.compile(rb"\A.*,\W*license_number *\t\W*[a-z]{2}\W*,", re.IGNORECASE)
_ADVICE = {
    Format.WEB_PAGE: " The link may lead to a download page or a login: look there for the file's "
    "own address.",
    Format.EMPTY: " Download it again.",
    **dict.fromkeys(
        (Format.XLSX, Format.XLS, Format.ODS), " If it follows CMS's template, save it as CSV."
    ),
}


def find_price_file(path: Path, name: str) -> SourceFile:
    """The file itself, or the one price file inside its gzip or zip."""
    contents = SourceFile(path, name, UnpackLimits(MAX_FILE_BYTES, MAX_UNPACK_RATIO)).contents()
    if len(contents) != 1:
        contents = [_only_price_file(name, contents)]
    [file] = contents
    if file.format not in (Format.JSON, Format.DELIMITED):
        raise UnreadableFileError(
            f"{file.name}, line 1: the file is {file.format.description}, not a CMS price file in "
            f"JSON or CSV.{_ADVICE.get(file.format, '')}"
        )
    if _INSURER_FIELD.search(head := _head(file)) and b'"hospital_name"' not in head:
        raise UnreadableFileError(
            f"{file.name} is an insurer's Transparency in Coverage file, not a hospital's price "
            "file. A hospital names its own file in cms-hpt.txt, at the root of its web site."
        )
    if file.format is Format.DELIMITED and _SPLIT_AT_BARS.search(head):
        raise UnreadableFileError(
            f"{file.name}, row 1: a spreadsheet split the file at its | signs and saved it with "
            "tabs, so its cells cannot be told apart. Load the file as it was published."
        )
    return file


def encoding_of(file: SourceFile, stated: str | None, inspection: Inspection) -> str:
    encoding = detect_encoding(file, stated)
    if _head(file).startswith(_MARKS):
        inspection.note("byte_order_mark", [(0, "byte 0")])
    if encoding != "utf-8":
        inspection.note("not_utf8", [(0, "the whole file")], detail=encoding)
    return encoding


def reader_for(
    file: SourceFile, encoding: str, inspection: Inspection, connect: Connect, scratch: Path
) -> LayoutReader:
    if file.format is Format.JSON:
        return JsonReader(file, encoding, inspection)
    return CsvReader(file, encoding, inspection, connect, scratch)


def _only_price_file(name: str, contents: list[SourceFile]) -> SourceFile:
    """Archives also hold read-me files and the like, which are passed over."""
    found = [
        file
        for file in contents
        if file.format in (Format.JSON, Format.DELIMITED) and _HOSPITAL_FIELD.search(_head(file))
    ]
    if len(found) == 1:
        return found[0]
    names = ", ".join(file.member for file in (found or contents)[:10]) or "nothing"
    if found:
        raise UnreadableFileError(
            f"{name} is a zip of several price files ({len(found)}): {names}. Unpack it, and load "
            "each one under a publisher of its own."
        )
    raise UnreadableFileError(f"{name} is a zip with no CMS price file in it. It holds {names}.")


def _head(file: SourceFile) -> bytes:
    """Without its zero bytes, UTF-16 shows the same field names as the other encodings."""
    with file.open() as stream:
        return stream.read(HEAD_BYTES).replace(b"\0", b"")

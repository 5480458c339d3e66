"""A shapefile is several members of a zip that share a name: .shp, .dbf, .shx, .prj, .cpg.

Its .dbf is a dBase table, which may also come alone.
"""

import shutil
import struct
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from source_files.decode import detect_encoding, utf8_blocks
from source_files.errors import SourceError, UnsupportedFormatError
from source_files.identify import Format
from source_files.tables.formats.columnar.tables import read_columns
from source_files.tables.formats.maps.features import shapefile_columns
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

PARTS = (".shp", ".dbf", ".shx", ".prj", ".cpg")

_SHP_SIGNATURE = b"\0\0\x27\x0a"
_DBF_HEADER = struct.Struct("<4xIHH17xB2x")
_DBF_FIELD = struct.Struct("<11sc20x")
_TEXT_FIELDS = (b"C", b"N", b"F", b"D", b"L")
_MEMO = b"M"
# Programs write these for a file's code page whatever it holds.
_UNTRUSTED_CODE_PAGES = (0x00, 0x03, 0x57)


def read_shapefile(
    parts: Mapping[str, SourceFile], folder: Path, options: ReadOptions
) -> SourceTable:
    """`parts` are its members by suffix. A .dbf with no .shp is a table without geometry."""
    suffix = ".shp" if ".shp" in parts else ".dbf"
    main = parts[suffix]
    if suffix == ".shp" and ".shx" not in parts:
        raise SourceError(f"{main.name}: its .shx file is missing from the zip")
    for part_suffix, file in parts.items():
        file.save(path := folder / f"layer{part_suffix}")
        if part_suffix in (".shp", ".dbf"):
            _require_whole(file, path)
    encoding, memos = options.encoding, []
    if dbf := parts.get(".dbf"):
        memos = _memo_fields(dbf)
        if encoding or ".cpg" not in parts:
            encoding = _encoding_of_records(dbf, folder, encoding)
    path = folder / f"layer{suffix}"
    [table] = read_columns(main, options, shapefile_columns, str(path), main.name, encoding)
    if not table.row_count:
        raise UnsupportedFormatError(f"{main.name}: has no features")
    if memos:
        table.notes.append(NoteKind.MEMO_FIELDS.of(*memos))
    return table


def _require_whole(file: SourceFile, path: Path) -> None:
    """GDAL would read the missing end of a file as features without geometry.

    It also goes by content, and would take some other kinds for a list of files to open.
    """
    with path.open("rb") as stream:
        header = stream.read(_DBF_HEADER.size).ljust(_DBF_HEADER.size, b"\0")
    if path.suffix == ".dbf":
        records, header_size, record_size, _ = _DBF_HEADER.unpack(header)
        is_right_kind, size = file.format is Format.DBF, header_size + records * record_size
    else:
        is_right_kind = header.startswith(_SHP_SIGNATURE)
        size = 2 * int.from_bytes(header[24:28], "big")
    if not is_right_kind:
        raise SourceError(f"{file.name}: is {file.format.description}, not a {path.suffix} file")
    if path.stat().st_size < size:
        raise SourceError(f"{file.name}: is cut off: it is shorter than its header says")


def _memo_fields(dbf: SourceFile) -> list[str]:
    """Refuses FoxPro's binary numbers and dates, which GDAL would read as text."""
    memos = []
    with dbf.open() as stream:
        _, header_size, _, _ = _DBF_HEADER.unpack(stream.read(_DBF_HEADER.size))
        for _ in range(header_size // _DBF_FIELD.size - 1):
            padded, kind = _DBF_FIELD.unpack(stream.read(_DBF_FIELD.size))
            if padded.startswith(b"\r"):
                break
            name = padded.partition(b"\0")[0].decode("latin-1")
            if kind == _MEMO:
                memos.append(name)
            elif kind not in _TEXT_FIELDS:
                raise SourceError(
                    f"{dbf.name}: field {name} is of FoxPro's type {kind.decode('latin-1')!r}, "
                    "which is not read; save the table as CSV or as dBase III"
                )
    return memos


def _encoding_of_records(dbf: SourceFile, folder: Path, stated: str | None) -> str | None:
    """None if the header names the code page, which GDAL then heeds."""
    with dbf.open() as stream, (folder / "records").open("wb") as out:
        _, header_size, _, code_page = _DBF_HEADER.unpack(stream.read(_DBF_HEADER.size))
        stream.seek(header_size)
        shutil.copyfileobj(stream, out)
    records = SourceFile(folder / "records", dbf.name)
    encoding = detect_encoding(records, stated)
    if not stated and encoding != "utf-8" and code_page not in _UNTRUSTED_CODE_PAGES:
        return None
    deque(utf8_blocks(records, encoding), maxlen=0)  # Raises if the text would be garbled.
    return encoding

"""A shapefile is several members of a zip that share a name: .shp, .dbf, .shx, .prj, .cpg.

Its .dbf is a dBase table, which may also come alone.
"""

import shutil
import struct
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from msgspec.structs import replace

from source_files.decode import MIXED, decoded, detect_encoding, utf8_blocks
from source_files.errors import SourceError, UnsupportedFormatError
from source_files.identify import Format
from source_files.tables.formats.columnar import columns
from source_files.tables.formats.maps.geometry import to_wgs84
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

_CHUNK_FEATURES = 500
_CHUNK_RECORDS = 4000
_SHP_SIGNATURE = b"\0\0\x27\x0a"
_DBF_HEADER = struct.Struct("<4xIHH17xB2x")
_DBF_FIELD = struct.Struct("<11sc20x")
_TEXT_FIELDS = (b"C", b"N", b"F", b"D", b"L")
_MEMO = b"M"
# Programs write these for a file's code page whatever it holds.
_UNTRUSTED_CODE_PAGES = (0x00, 0x03, 0x57)


def read_shapefile(
    main: SourceFile, options: ReadOptions, parts: Mapping[str, SourceFile] | None = None
) -> list[SourceTable]:
    """`parts` are its members by suffix. A .dbf with no .shp is a table without geometry."""
    parts = parts or {".dbf": main}
    if ".shp" in parts and ".shx" not in parts:
        raise SourceError(f"{main.name}: its .shx file is missing from the zip")
    with TemporaryDirectory(prefix="unpacked-", dir=options.scratch) as folder:
        for suffix, file in parts.items():
            file.save(path := Path(folder, f"layer{suffix}"))
            if suffix in (".shp", ".dbf"):
                _require_whole(file, path)
        encoding, memos = options.encoding, []
        if dbf := parts.get(".dbf"):
            memos = _memo_fields(dbf)
            if encoding or ".cpg" not in parts:
                encoding = _encoding_of_records(dbf, Path(folder), encoding)
        layer = Path(folder, "layer.shp" if ".shp" in parts else "layer.dbf")
        copy = SourceFile(layer, main.name, main.limits)
        [table] = columns.read_columns(_send_features, copy, replace(options, encoding=encoding))
    if not table.row_count:
        raise UnsupportedFormatError(f"{main.name}: has no features")
    if memos:
        table.notes.append(NoteKind.MEMO_FIELDS.of(*memos))
    return [table]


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
    """Their names. FoxPro's binary numbers and dates are refused: GDAL would read them as text."""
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


def _send_features(path: Path, name: str, encoding: str | None) -> Iterator[columns.Message]:
    import pyogrio

    size = _CHUNK_FEATURES if path.suffix == ".shp" else _CHUNK_RECORDS
    # GDAL knows no mixed encoding. Through Latin-1 it hands over each byte as it is.
    known = "iso8859-1" if encoding == MIXED else encoding
    opened = pyogrio.open_arrow(path, encoding=known, batch_size=size, use_pyarrow=True)
    with opened as (layer, batches):
        headers = list(layer["fields"])
        geometries = {}
        if layer["geometry_type"]:
            geometries[len(headers)] = to_wgs84(layer["crs"], name) if layer["crs"] else None
            headers.append("feature_geometry" if "geometry" in headers else "geometry")
        yield columns.TableStart("", headers)
        if geometries and not layer["crs"]:
            yield NoteKind.NO_COORDINATE_SYSTEM.of(".prj file")
        for batch in batches:
            arrays = batch.columns[: len(headers)]
            yield from columns.as_text_columns(
                list(map(_unmixed, arrays)) if encoding == MIXED else arrays, geometries
            )
    yield columns.TABLE_END


def _unmixed(values: pa.Array) -> pa.Array:
    if not pa.types.is_string(values.type):
        return values
    texts = (text and decoded(text.encode("latin-1"), MIXED) for text in values.to_pylist())
    return pa.array(texts, pa.string())

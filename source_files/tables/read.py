"""Every table in a file, whatever its format and however it is packed."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.identify import Format
from source_files.tables.formats.columnar.tables import read_columns
from source_files.tables.formats.cubes import read_pc_axis
from source_files.tables.formats.delimited import read_delimited
from source_files.tables.formats.json.documents import read_json
from source_files.tables.formats.maps import shapefiles
from source_files.tables.formats.workbooks.sheets import read_workbook
from source_files.tables.layout.neighbours import with_neighbours_apart
from source_files.tables.limits import MAX_TABLES
from source_files.tables.options import ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

_WORKBOOKS = (Format.XLSX, Format.XLS, Format.ODS)
_MARKUP = (Format.XML, Format.KML, Format.WEB_PAGE, Format.EXCEL_XML)
_TEXTS = (Format.DELIMITED, Format.XML, Format.WEB_PAGE)
# Text that comes along in a zip. By content alone it would pass for a table of one column.
_COMPANION = re.compile(
    r"(^|/)(readme|l[eé]e?a?me|licen[cs]\w*)(\.txt)?$|\.(md|prj|qpj|cpg|cst|css|js|sql|py|r|do|sps)$"
    r"|\.(html?|xsd|xslt?|qmd|qml|sld|(shp|dbf|aux|iso)\.xml)$",
    re.IGNORECASE,
)


def read_tables(
    file: SourceFile, options: ReadOptions, skipped: list[str] | None = None
) -> Iterator[SourceTable]:
    """Yield each table once it is read and typed; its rows wait in scratch files.

    Sheets and members that hold no table are reported in `skipped`. One that is broken raises its
    error after the others have been yielded.
    """
    parts: Counter[str] = Counter()
    refusals: list[SourceError] = []
    for outcome in _read_contents(file, options):
        if isinstance(outcome, LimitError):
            raise outcome
        if isinstance(outcome, SourceError):
            refusals.append(outcome)
            continue
        parts[part := outcome.part] += 1
        if parts.total() > MAX_TABLES:
            raise LimitError(f"{file.name}: holds more than {MAX_TABLES:,} tables")
        yield outcome if parts[part] == 1 else replace(outcome, part=f"{part} ({parts[part]})")
    for refusal in refusals:
        if not isinstance(refusal, UnsupportedFormatError):
            raise refusal
    if not parts:
        raise _no_table(file, refusals)
    if skipped is not None:
        skipped += map(str, refusals)


def _no_table(file: SourceFile, refusals: list[SourceError]) -> SourceError:
    if len(refusals) == 1:
        return refusals[0]
    reasons = "".join(f"; {refusal}" for refusal in refusals[:3])
    return UnsupportedFormatError(f"{file.name}: holds no table{reasons}")


def _read_contents(file: SourceFile, options: ReadOptions) -> Iterator[SourceTable | SourceError]:
    contents = file.contents()
    layers: defaultdict[str, dict[str, SourceFile]] = defaultdict(dict)
    for member in contents:
        stem, suffix = _stem_and_suffix(member)
        if suffix in shapefiles.PARTS:
            layers[stem][suffix] = member
    for member in contents:
        stem, suffix = _stem_and_suffix(member)
        layer = layers.get(stem, {})
        is_main = member is layer.get(".shp", layer.get(".dbf"))
        if suffix in layer and not is_main and layer.keys() & {".shp", ".dbf"}:
            continue
        try:
            own_options = options.within(_member_path(member))
            for outcome in _read_member(member, layer if is_main else None, own_options):
                if isinstance(outcome, SourceError):
                    yield outcome
                else:
                    name = outcome.part.removeprefix(own_options.part).removeprefix("/")
                    yield from with_neighbours_apart(outcome, own_options.within(name))
        except SourceError as error:
            yield error


def _read_member(
    file: SourceFile, layer: dict[str, SourceFile] | None, options: ReadOptions
) -> Iterator[SourceTable | SourceError]:
    if layer or file.format is Format.DBF:
        with _folder(options) as folder:
            table = shapefiles.read_shapefile(layer or {".dbf": file}, folder, options)
        yield table
    elif file.format in _TEXTS and _COMPANION.search(file.member):
        raise UnsupportedFormatError(f"{file.name}: is documentation or code, not a table")
    elif file.format is Format.DELIMITED:
        yield read_delimited(file, options)
    elif file.format is Format.JSON:
        yield from read_json(file, options)
    elif file.format is Format.PC_AXIS:
        yield read_pc_axis(file, options)
    elif file.format in _WORKBOOKS:
        with _on_disk(file, options) as path:
            yield from read_workbook(path, file.name, options)
    else:
        yield from _read_rarer_format(file, options)


def _read_rarer_format(
    file: SourceFile, options: ReadOptions
) -> Iterator[SourceTable | SourceError]:
    """Their libraries are loaded only when they are needed."""
    if file.format is Format.PARQUET:
        from source_files.tables.formats.columnar.parquet import parquet_columns

        with _on_disk(file, options) as path:
            yield from read_columns(file, options, parquet_columns, path, file.name)
    elif file.format is Format.SQLITE:
        from source_files.tables.formats.columnar.sqlite import sqlite_columns

        with _on_disk(file, options) as path:
            yield from read_columns(
                file, options, sqlite_columns, path, file.name, options.encoding
            )
    elif file.format in _MARKUP:
        from source_files.tables.formats.markup import kml, records, sheets

        readers = {
            Format.XML: records.read_xml,
            Format.KML: kml.read_kml,
            Format.WEB_PAGE: sheets.read_html,
            Format.EXCEL_XML: sheets.read_excel_xml,
        }
        try:
            yield from readers[file.format](file, options)
        except RecursionError:
            raise LimitError(f"{file.name}: its elements are nested too deeply") from None
    else:
        raise UnsupportedFormatError(f"{file.name}: is {file.format.description}, not a table")


def _member_path(file: SourceFile | None) -> str:
    """The way to a file through the zips that hold it."""
    return "/".join(filter(None, (_member_path(file.container), file.member))) if file else ""


def _stem_and_suffix(file: SourceFile) -> tuple[str, str]:
    path = _member_path(file).lower()
    suffix = PurePosixPath(path).suffix
    return path.removesuffix(suffix), suffix


@contextmanager
def _on_disk(file: SourceFile, options: ReadOptions) -> Iterator[Path]:
    if file.container is None:
        yield file.path
        return
    with _folder(options) as folder:
        file.save(folder / "member")
        yield folder / "member"


@contextmanager
def _folder(options: ReadOptions) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="unpacked-", dir=options.scratch) as folder:
        yield Path(folder)

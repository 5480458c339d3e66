"""Every table in a file, whatever its format and however it is packed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from pkgutil import resolve_name
from posixpath import splitext

import msgspec
from msgspec.structs import replace

from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.identify import Format
from source_files.tables.formats.capped import MEMORY_PER_BYTE, Reader, read_capped
from source_files.tables.layout.side_by_side import split_side_by_side
from source_files.tables.notes import Note, NoteKind, Setting, settings_of
from source_files.tables.options import MAX_TABLES, ReadOptions, is_part
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

# Each takes a file and its options. A reader is imported when it is needed, with its libraries.
_READERS = {
    Format.DELIMITED: "delimited:read_delimited",
    Format.JSON: "json.documents:read_json",
    Format.PC_AXIS: "cubes:read_pc_axis",
    **dict.fromkeys((Format.XLSX, Format.XLS, Format.ODS), "workbooks.sheets:read_workbook"),
    Format.PARQUET: "columnar.parquet:read_parquet",
    Format.SQLITE: "columnar.sqlite:read_sqlite",
    Format.DBF: "maps.shapefiles:read_shapefile",
    Format.XML: "markup.xml_tables:read_xml",
    Format.KML: "markup.kml:read_kml",
    Format.WEB_PAGE: "markup.exports:read_html",
    Format.EXCEL_XML: "markup.exports:read_excel_xml",
}
_SHAPEFILE_PARTS = (".shp", ".dbf", ".shx", ".prj", ".cpg")
_LISTS_THAT_GROW = ("comment_rows", "comment_labels", "missing_values", "zero_values")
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
    tables = _tables(file, options, skipped)
    return _noting_unused(options.parts, tables) if options.parts else tables


def _noting_unused(patterns: Iterable[str], tables: Iterator[SourceTable]) -> Iterator[SourceTable]:
    """The last table has a warning of the patterns under `parts` that applied to none."""
    last = next(tables)
    parts = [last.part]
    for table in tables:
        yield last
        parts.append((last := table).part)
    paths = {path for part in parts for path in accumulate(part.split("/"), "{}/{}".format)} - {""}
    if unused := [each for each in patterns if not any(is_part(each, path) for path in paths)]:
        found = ", ".join(map(repr, filter(None, parts))) or "none"
        last.notes.append(NoteKind.NO_SUCH_PART.of(", ".join(map(repr, unused)), found))
    yield last


def _tables(
    file: SourceFile, options: ReadOptions, skipped: list[str] | None
) -> Iterator[SourceTable]:
    parts: Counter[str] = Counter()
    refusals: list[SourceError] = []
    for outcome in _read_contents(file, options):
        if isinstance(outcome, LimitError):
            raise outcome
        if isinstance(outcome, SourceError):
            refusals.append(outcome)
            continue
        part = outcome.part
        parts[part] += 1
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
    for member, layer in _with_layers(file.contents()):
        try:
            own_options = options.within(_member_path(member))
            for outcome in _read_member(member, layer, own_options):
                if isinstance(outcome, SourceError):
                    yield outcome
                else:
                    name = outcome.part.removeprefix(own_options.part).removeprefix("/")
                    for table in split_side_by_side(outcome, own_options.within(name)):
                        notes = [_placed(note, outcome) for note in table.notes]
                        yield replace(table, notes=notes)
        except SourceError as error:
            yield error
        except RecursionError:
            raise LimitError(f"{member.name}: is nested too deeply") from None


def _placed(note: Note, table: SourceTable) -> Note:
    """The note, with a fix that applies to this part alone and keeps what its lists have."""
    if not note.fix:
        return note
    stated = dict(settings_of(msgspec.to_builtins(table.dialect.stated())))
    fix = []
    for path, value in note.fix:
        if path[-1] in _LISTS_THAT_GROW:
            value = tuple(dict.fromkeys((*stated.get(path, ()), *value)))
        fix.append(Setting(("parts", table.part, *path) if table.part else path, value))
    return note._replace(fix=tuple(fix))


def _with_layers(members: list[SourceFile]) -> Iterator[tuple[SourceFile, dict[str, SourceFile]]]:
    """Each member. A shapefile comes once, as its main member with all its parts by suffix."""
    paths = [splitext(_member_path(member).lower()) for member in members]
    layers: defaultdict[str, dict[str, SourceFile]] = defaultdict(dict)
    for member, (stem, suffix) in zip(members, paths, strict=True):
        if suffix in _SHAPEFILE_PARTS:
            layers[stem][suffix] = member
    for member, (stem, suffix) in zip(members, paths, strict=True):
        main = layers[stem].get(".shp", layers[stem].get(".dbf"))
        if member is main:
            yield member, layers[stem]
        elif not main or suffix not in _SHAPEFILE_PARTS:
            yield member, {}


def _read_member(
    file: SourceFile, layer: dict[str, SourceFile], options: ReadOptions
) -> Iterable[SourceTable | SourceError]:
    if layer:
        return _reader_of(Format.DBF)(file, options, layer)
    if file.format in _TEXTS and _COMPANION.search(file.member):
        raise UnsupportedFormatError(f"{file.name}: is documentation or code, not a table")
    if file.format not in _READERS:
        raise UnsupportedFormatError(f"{file.name}: is {file.format.description}, not a table")
    if file.format in MEMORY_PER_BYTE:
        return read_capped(_reader_of(file.format), file, options)
    return _reader_of(file.format)(file, options)


@cache
def _reader_of(found: Format) -> Reader:
    return resolve_name(f"source_files.tables.formats.{_READERS[found]}")


def _member_path(file: SourceFile | None) -> str:
    """The way to a file through the zips that hold it."""
    return "/".join(filter(None, (_member_path(file.container), file.member))) if file else ""

"""A shapefile is several members of a zip that share a name: .shp, .dbf, .shx, .prj, .cpg."""

import shutil
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from source_files.decode import detect_encoding
from source_files.errors import SourceError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.child import in_child
from source_files.tables.formats.maps.features import shapefile_features
from source_files.tables.formats.typed_records import Record, read_records
from source_files.tables.notes import Note
from source_files.tables.options import ReadOptions
from source_files.tables.table import Table
from source_files.unpack import SourceFile

PARTS = (".shp", ".dbf", ".shx", ".prj", ".cpg")


def read_shapefile(parts: Mapping[str, SourceFile], folder: Path, options: ReadOptions) -> Table:
    """`parts` are its members by suffix. A .dbf with no .shp is a table without geometry."""
    suffix = ".shp" if ".shp" in parts else ".dbf"
    name = parts[suffix].name
    if suffix == ".shp" and ".shx" not in parts:
        raise SourceError(f"{name}: its .shx file is missing from the zip")
    for part_suffix, file in parts.items():
        file.save(path := folder / f"layer{part_suffix}")
        if path.stat().st_size < _stated_size(path):
            raise SourceError(f"{file.name}: is cut off: it is shorter than its header says")
    encoding = options.encoding
    if not encoding and ".dbf" in parts and ".cpg" not in parts:
        encoding = _encoding_of_records(parts[".dbf"], folder)
    builder = TableBuilder(name, options)
    arguments = (str(folder / f"layer{suffix}"), name, encoding)
    with closing(in_child(name, options.memory_bytes, shapefile_features, *arguments)) as messages:
        table = read_records(_records(messages, builder), builder)
    if not table.columns:
        raise UnsupportedFormatError(f"{name}: has no features")
    return table


def _stated_size(path: Path) -> int:
    """GDAL would read the missing end of a file as features without geometry."""
    with path.open("rb") as file:
        header = file.read(28).ljust(28, b"\0")
    if path.suffix == ".dbf":
        records, header_size, record_size = struct.unpack_from("<IHH", header, 4)
        return int(header_size + records * record_size)
    return 2 * int.from_bytes(header[24:], "big") if path.suffix == ".shp" else 0


def _encoding_of_records(dbf: SourceFile, folder: Path) -> str:
    """A .dbf opens with a binary header, whose length is in its bytes 8 and 9."""
    with dbf.open() as stream, (folder / "records").open("wb") as records:
        stream.seek(int.from_bytes(stream.read(10)[8:], "little"))
        shutil.copyfileobj(stream, records)
    return detect_encoding(SourceFile(folder / "records", dbf.name))


def _records(messages: Iterable[Any], builder: TableBuilder) -> Iterator[Record]:
    for message in messages:
        if isinstance(message, Note):
            builder.note(message)
        else:
            yield from message

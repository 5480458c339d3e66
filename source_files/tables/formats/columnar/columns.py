"""A child process sends typed columns as text, which is then typed like any other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.formats.child import in_child
from source_files.tables.formats.maps.geometry import Reproject, geojson_of
from source_files.tables.notes import Note, NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

CHUNK_CELLS = 100_000

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class TableStart(NamedTuple):
    """Opens a table. Its notes and chunks follow, and then `TABLE_END`."""

    part: str
    headers: list[str]


class TextChunk(NamedTuple):
    columns: list[pa.StringArray]
    fractions: set[int]
    """The columns that hold a number with decimals, stored as a number."""
    nested: set[int]
    """The columns that hold JSON."""


TABLE_END = None
Message = TableStart | Note | TextChunk | None


def read_columns(
    sender: Callable[..., Iterator[Message]], file: SourceFile, options: ReadOptions
) -> Iterator[SourceTable]:
    """The tables that `sender(path, name, encoding)` sends from a child process."""
    # Not at the top: the child imports this module too, and its memory is capped.
    from source_files.tables.arrays import size_of
    from source_files.tables.builder import TableBuilder

    size, cap = 0, options.memory_bytes
    with (
        file.on_disk(options.scratch) as path,
        closing(in_child(file.name, cap, sender, path, file.name, options.encoding)) as messages,
    ):
        for start in messages:
            place = f"{file.name}, table {start.part!r}" if start.part else file.name
            builder = TableBuilder(place, options.within(start.part))
            builder.check_width(len(start.headers))
            for message in iter(messages.__next__, TABLE_END):
                if isinstance(message, Note):
                    builder.note(message)
                    continue
                # A few bytes of Parquet can stand for billions of rows, even of empty ones.
                size += sum(size_of(values) + len(values) for values in message.columns)
                file.check_unpacked_size(size)
                builder.add(list(map(builder.tidy, message.columns)))
                builder.fractions |= message.fractions
                builder.nested |= message.nested
            yield builder.finish([header.strip() for header in start.headers])


def chunk_rows(width: int) -> int:
    return min(CHUNK_CELLS // max(width, 1) + 1, 8192)


def as_text_columns(
    columns: Sequence[pa.Array], geometries: Mapping[int, Reproject | None]
) -> Iterator[Note | TextChunk]:
    """`geometries` are the columns of WKB, each with what puts it in WGS 84."""
    chunk = TextChunk([], set(), set(geometries))
    for number, values in enumerate(map(_plain, columns)):
        if number in geometries:
            shapes, is_whole = geojson_of(values.to_pylist(), geometries[number])
            if not is_whole:
                yield NoteKind.UNREAD_GEOMETRY.of()
            values = pa.array(shapes, pa.string())
        elif pa.types.is_nested(values.type):
            chunk.nested.add(number)
        elif _has_fraction(values):
            chunk.fractions.add(number)
        chunk.columns.append(pc.fill_null(as_text(values), ""))
    yield chunk


def as_text(values: pa.Array) -> pa.StringArray:
    kind = values.type
    if pa.types.is_nested(kind):
        nodes = values.to_pylist(maps_as_pydicts="lossy")
        texts = (None if node is None else _encode(node).decode() for node in nodes)
        # Postgres's jsonb cannot hold a NUL.
        return pc.replace_substring_regex(pa.array(texts, pa.string()), r"(\\\\)|\\u0000", r"\1")
    if pa.types.is_floating(kind):
        values = pc.if_else(pc.is_nan(values), None, values)
    elif pa.types.is_timestamp(kind) and kind.tz:
        values = values.cast(pa.timestamp(kind.unit, "UTC"))
    elif pa.types.is_duration(kind):
        return pc.binary_join_element_wise(
            values.cast(pa.int64()).cast(pa.string()), kind.unit, " "
        )
    elif kind == pa.uuid():
        return _spelled_one_by_one(values)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        texts = values.cast(pa.string())
        texts.validate(full=True)
        if pa.types.is_timestamp(kind):
            return pc.replace_substring_regex(texts, r"\.0+(Z?)$|(\.\d{6})000(Z?)$", r"\1\2\3")
        if not (_is_binary(kind) and pc.any(pc.match_substring(texts, "\0")).as_py()):
            return texts
    return _spelled_one_by_one(values)


def _plain(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_float16(values.type):
        return values.cast(pa.float32())
    is_wrapped = isinstance(values, pa.ExtensionArray) and values.type != pa.uuid()
    return values.storage if is_wrapped else values


def _is_binary(kind: pa.DataType) -> bool:
    tests = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
    return any(test(kind) for test in tests)


def _has_fraction(values: pa.Array) -> bool:
    if pa.types.is_floating(values.type):
        return bool(pc.any(pc.less(pc.floor(values), values)).as_py())
    return pa.types.is_decimal(values.type) and values.type.scale > 0


def _spelled_one_by_one(values: pa.Array) -> pa.StringArray:
    """Bytes that are no text are spelled as Postgres spells them."""
    texts = (
        None if value is None else f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)
        for value in values.to_pylist()
    )
    return pa.array(texts, pa.string())

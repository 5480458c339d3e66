"""CSV and its kin. Arrow parses the blocks that are regular, and Python all the others."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from msgspec.structs import replace

from source_files.decode import detect_encoding, open_utf8
from source_files.errors import LimitError, SourceError
from source_files.separator import SAMPLE_BYTES, SEPARATORS, find_separator
from source_files.streams import blocks_of
from source_files.tables.arrays import bytes_of, one_ahead
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.csv_rows import Punctuation, has_text_formulas, parse_rows
from source_files.tables.layout.grid import Grid, read_grid
from source_files.tables.layout.stream import Item, RowBatch
from source_files.tables.notes import NoteKind
from source_files.tables.options import MAX_COLUMNS, MAX_RECORD_BYTES, MAX_TABLES, ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

BLOCK_BYTES = 2 << 20
# Titles and footnotes are at the edges of a file, so these are always read row by row.
HEAD_LINES = 150
TAIL_LINES = 250
TAIL_BYTES = 32 << 10
# For less text than this, Arrow would not repay its setting up.
MIN_BLOCK_BYTES = 16 << 10

_PUNCTUATION_BYTES = 16 << 10
_LINE_ENDS = re.compile(rb"[\r\n]+")
_IN_BLANK_ROWS = "".join(SEPARATORS).encode() + b'" \r\n'
_DOS_END_OF_FILE = b"\x1a"


def read_delimited(file: SourceFile, options: ReadOptions) -> list[SourceTable | SourceError]:
    builder = TableBuilder(file.name, options)
    encoding = detect_encoding(file, options.encoding)
    if encoding != "utf-8":
        builder.note(NoteKind.ENCODING.of(encoding))
    ending = bytearray()
    with open_utf8(file, encoding) as stream:
        head = stream.read(SAMPLE_BYTES)
        separator = find_separator(head)
        marks = _punctuation(head, options.delimiter or separator.character, builder)
        builder.detected = {"encoding": encoding, "delimiter": marks.separator}
        builder.detected |= {"quote_char": marks.quote, "escape_char": marks.escape or None}
        has_more = len(head) == SAMPLE_BYTES
        rest = blocks_of(stream, BLOCK_BYTES) if has_more else ()
        blocks = _watching_end(chain([head[separator.skip_bytes :]], rest), ending)
        pieces = _pieces(blocks, file.name, marks)
        first_line = 2 if separator.skip_bytes else 1
        items = _items(one_ahead(pieces) if has_more else pieces, first_line, marks, builder)
        tables = list(islice(read_grid(Grid(items, builder, {}, marks.separator)), MAX_TABLES + 1))
    for number, table in enumerate(tables):
        if isinstance(table, SourceTable):
            if (
                len(table.columns) == 1
                and not options.delimiter
                and (other := _other_separator(head))
            ):
                table.notes.append(NoteKind.OTHER_DELIMITER.of(other).fixed_by(delimiter=other))
            tables[number] = replace(table, has_final_line_end=ending in (b"\n", b"\r"))
    return tables


def _watching_end(blocks: Iterator[bytes], last_byte: bytearray) -> Iterator[bytes]:
    for block in blocks:
        last_byte[:] = block[-2:].removesuffix(_DOS_END_OF_FILE)[-1:] or last_byte
        yield block


def _punctuation(head: bytes, separator: str, builder: TableBuilder) -> Punctuation:
    """What is stated, or else what the first lines show."""
    quote, escape = builder.options.quote_char, builder.options.escape_char
    text, mark = head[:_PUNCTUATION_BYTES].decode(errors="ignore"), re.escape(separator)
    if quote is None and "'" in text and not re.search(f'(?<![^{mark}\r\n])"', text):
        opened = re.findall(f"(?<![^{mark}\r\n])'([^\r\n]*?'(?![^{mark}\r\n]))?", text)
        closed = len(opened) - opened.count("")
        if closed >= max(2, len(opened) - 1, len(text.splitlines()) / 2):
            builder.note(NoteKind.PUNCTUATION.of("quoted with '"))
            quote = "'"
    marks = Punctuation(separator, '"' if quote is None else quote, escape or "")
    if _unexpected_escape(text, marks):
        builder.note(NoteKind.PUNCTUATION.of("escaped with a backslash"))
        return marks._replace(escape="\\")
    return marks


def _unexpected_escape(text: str, marks: Punctuation) -> str | None:
    """The start of a quoted cell that has a backslash and a quote, and then goes on."""
    if marks.escape or not marks.quote or "\\" + marks.quote not in text:
        return None
    mark, q = re.escape(marks.separator), re.escape(marks.quote)
    cell = re.search(rf"(?<![^{mark}\r\n]){q}(?!{mark})[^{q}\r\n]*\\{q} *[^{q}{mark}\s]", text)
    return cell and cell[0]


def _other_separator(head: bytes) -> str | None:
    """A rare separator that cuts each of the first lines into as many cells."""
    lines = [line.strip() for line in head[:_PUNCTUATION_BYTES].splitlines()[:40] if line.strip()]
    lines = lines[len(lines) // 20 * 10 : 30]  # Past any titles, and short of a line that is cut.
    for mark, pattern in {"~": b"~", "^": rb"\^", ":": b":", "#": b"#", " ": b" +"}.items():
        counts = {len(re.findall(pattern, line)) for line in lines}
        if len(counts) == 1 and counts.pop() > (mark == " ") and len(lines) > 2:
            return mark
    return None


class _Piece(NamedTuple):
    """Text that ends with a line, and its columns if Arrow could parse it."""

    text: bytes
    columns: list[pa.StringArray] | None = None
    is_last: bool = False


def _pieces(reads: Iterator[bytes], name: str, marks: Punctuation) -> Iterator[_Piece]:
    pending, has_head = b"", False
    last_row_end = partial(_last_row_end, quote=marks.quote.encode() or b'"')
    for block in reads:
        pending += block
        if len(pending) < MIN_BLOCK_BYTES or (tail := _start_of_tail(pending)) < MIN_BLOCK_BYTES:
            continue
        if not has_head and (cut := last_row_end(pending, min(tail, _end_of_head(pending)))):
            yield _Piece(pending[:cut])
            pending, tail, has_head = pending[cut:], tail - cut, True
        if cut := last_row_end(pending, tail):
            text, pending = pending[:cut], pending[cut:]
            yield _Piece(text, _regular_columns(text, marks) if has_head else None)
            has_head = True
        elif len(pending) > MAX_RECORD_BYTES:
            raise LimitError(f"{name}: has a line of more than {MAX_RECORD_BYTES:,} bytes")
    yield _Piece(pending.removesuffix(_DOS_END_OF_FILE), is_last=True)


def _end_of_head(text: bytes) -> int:
    return max((end.end() for end in islice(_LINE_ENDS.finditer(text), HEAD_LINES)), default=0)


def _start_of_tail(text: bytes) -> int:
    start = max(0, len(text) - TAIL_BYTES)
    before, *lines = text[start:].rstrip(_IN_BLANK_ROWS).rsplit(b"\n", TAIL_LINES)
    return start + len(before) if len(lines) == TAIL_LINES else start


def _last_row_end(text: bytes, limit: int, quote: bytes) -> int:
    """The end of the last line before `limit`: one outside quotes, if there is one nearby."""
    if limit <= 0:
        return 0
    newline = b"\n" if b"\n" in text else b"\r"
    last = end = text.rfind(newline, 0, limit) + 1
    quotes = np.count_nonzero(np.frombuffer(text, np.uint8, end) == ord(quote))
    while quotes % 2 and last - end < TAIL_BYTES:
        previous = text.rfind(newline, 0, end - 1) + 1
        quotes -= text.count(quote, previous, end)
        end = previous
    return end if end and not quotes % 2 else last


def _items(
    parsed: Iterator[_Piece], line: int, marks: Punctuation, builder: TableBuilder
) -> Iterator[Item]:
    open_row, may_warn = b"", True
    for text, columns, is_last in parsed:
        starts = _starts_of_rows(columns, line, marks) if columns and not open_row else None
        if columns and starts is not None:
            yield RowBatch(
                columns, starts[:-1], partial(parse_rows, text, line, marks, builder.note)
            )
            line = int(starts[-1])
        else:
            is_complete = is_last or len(open_row) > MAX_RECORD_BYTES
            rows = open_row + text
            if may_warn and (cell := _unexpected_escape(rows.decode(), marks)):
                builder.note(NoteKind.BACKSLASH_QUOTES.of(cell).fixed_by(escape_char="\\"))
                may_warn = False
            open_row, line = yield from parse_rows(rows, line, marks, builder.note, is_complete)


def _starts_of_rows(
    columns: list[pa.StringArray], line: int, marks: Punctuation
) -> Sequence[int] | None:
    """The line of each row, and the one after the last. None if a cell may have swallowed rows."""
    broken = [values for values in columns if _has_line_end(values)]
    if not broken:
        return range(line, line + len(columns[0]) + 1)

    def count(text: str) -> Any:
        return sum(pc.count_substring(values, text).to_numpy() for values in broken)

    ends = count("\n") + count("\r") - count("\r\n")
    separators = count(marks.separator) - count(marks.separator + " ")
    if np.any((ends > 0) & (2 * separators >= ends * len(columns))):
        return None
    return [line, *(line + np.cumsum(ends + 1)).tolist()]


def _has_line_end(values: pa.StringArray) -> bool:
    if np.frombuffer(values.buffers()[2], np.uint8).min(initial=255) > ord("\r"):
        return False
    text = bytes_of(values)
    return b"\n" in text or b"\r" in text


def _regular_columns(text: bytes, marks: Punctuation) -> list[pa.StringArray] | None:
    """The columns of `text`, if its quoting is strict and its rows are of one length."""
    if marks.separator == " " or not _is_strictly_quoted(text, marks):
        return None
    if has_text_formulas(text, marks):
        return None
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    try:
        width = len(next(filter(None, csv.reader(lines, **marks.for_csv_module)), []))
        if not 0 < width <= MAX_COLUMNS:
            return None
        names = list(map(str, range(width)))
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=marks.separator,
                quote_char=marks.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except (pa.ArrowInvalid, csv.Error):
        return None
    return [column.chunk(0) for column in table.combine_chunks().columns]


def _is_strictly_quoted(text: bytes, marks: Punctuation) -> bool:
    """Arrow would quietly drop or misread a quote anywhere but around a whole cell."""
    if marks.escape and marks.escape.encode() in text:
        return False
    if not marks.quote or marks.quote.encode() not in text:
        return True
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == ord(marks.quote))
    borders = np.zeros(256, bool)
    borders[list(f"{marks.quote}{marks.separator}\r\n".encode())] = True
    # A piece ends with a line end, which thus also stands before a quote at position 0.
    return (
        len(quotes) % 2 == 0
        and bool(borders[data[quotes[::2] - 1]].all())
        and bool(borders[data[quotes[1::2] + 1]].all())
    )

"""Runs a parser of JSON or markup under the memory cap, if its text is long enough to need one.

These parsers hold a whole record, and some documents are one record.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from source_files.errors import LimitError, SourceError
from source_files.identify import Format
from source_files.streams import blocks_of
from source_files.tables.formats.child import in_child
from source_files.tables.options import ReadOptions
from source_files.tables.spool import Spool
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

Reader = Callable[..., Iterable[SourceTable | SourceError]]

MEMORY_PER_BYTE = {
    **dict.fromkeys((Format.JSON, Format.PC_AXIS), 40),
    **dict.fromkeys((Format.XML, Format.KML, Format.WEB_PAGE, Format.EXCEL_XML), 200),
}
"""The most that a format's parser takes for each byte of text."""
_END = None


def read_capped(
    reader: Reader, file: SourceFile, options: ReadOptions
) -> Iterator[SourceTable | SourceError]:
    if not _is_longer(file, options.memory_bytes // MEMORY_PER_BYTE[file.format]):
        yield from reader(file, options)
        return
    with closing(in_child(file.name, options.memory_bytes, _send, reader, file, options)) as sent:
        for [outcome] in sent:
            if isinstance(outcome, SourceTable):
                set_aside, batches = _received(sent, options), _received(sent, options)
                outcome = replace(outcome, set_aside=set_aside, batches=batches.__iter__)
            yield outcome


def _is_longer(file: SourceFile, size: int) -> bool:
    with file.open() as stream:
        return any((size := size - len(block)) < 0 for block in blocks_of(stream))


def _send(reader: Reader, file: SourceFile, options: ReadOptions) -> Iterator[Any]:
    """An outcome goes in a list, as `in_child` would raise a sheet's error and stop there."""
    try:
        for outcome in reader(file, options):
            if isinstance(outcome, SourceError):
                yield [outcome]
                continue
            yield [replace(outcome, set_aside=(), batches=tuple)]
            yield from ((row, sum(map(len, row.cells)) + 1) for row in outcome.set_aside)
            yield _END
            yield from ((batch, sum(each.nbytes for each in batch)) for batch in outcome.batches())
            yield _END
    except RecursionError:
        raise LimitError(f"{file.name}: is nested too deeply") from None


def _received(sent: Iterator[Any], options: ReadOptions) -> Spool[Any]:
    items: Spool[Any] = Spool(options.scratch)
    for item, size in iter(sent.__next__, _END):
        items.append(item, size)
    return items

"""What a layout's reader gives the build: an envelope, and batches of what the file states.

A batch fills its scope's `stated_*` tables. These hold trimmed text and ordinals, with NULL for
blank, and have the same columns in every layout. Typing and checking are left to the models.
"""

from binascii import hexlify
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from hashlib import sha256
from itertools import pairwise
from mmap import mmap
from typing import Protocol

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from hospital_lakehouse.models.declarations import Extent
from hospital_lakehouse.readers.envelope import Envelope

# The smallest batches, which keep the whole process under 500 MB.
JSON_BATCH_RATES = 128_000
JSON_BATCH_BYTES = 18 << 20
# A CSV batch is full when its shares of these two add up to one.
CSV_BATCH_RATES = 180_000
CSV_BATCH_BYTES = 18 << 20
RAW_BATCH_BYTES = 6 << 20

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Batch(msgspec.Struct, frozen=True):
    scope: Extent | None
    """None for work of the reader's own, which fills no table."""
    load: Callable[[DuckDBPyConnection], None]
    share_done: float = 0


class LayoutReader(Protocol):
    envelope: Envelope
    places: dict[str, str]
    """For the name of a row's own ordinal, SQL that says where the row stands in the file."""
    unended_row: tuple[int, str] | None
    """After the stages, the number and text of a CSV file's last row if it has no line end."""

    def stages(self, scale: int, threads: int) -> Iterator[Iterable[Batch]]:
        """Each stage's batches are done before the next stage is asked for.

        Every scope gets a batch. The modifiers get exactly one, in a stage before any items.
        A batch of items has up to `scale` times the smallest size, if that leaves no thread idle.
        """


def register(tables: Mapping[str, pa.Table], cursor: DuckDBPyConnection) -> None:
    for name, table in tables.items():
        cursor.register(name, table)


def raw_batch(scope: Extent, positions: Numbers, texts: pa.LargeBinaryArray) -> Batch:
    """Elements or rows exactly as published, for a raw model.

    The reading thread hashes them. hashlib releases the GIL for each long text, and a worker
    would wait for it each time.
    """
    text, lengths = memoryview(end_to_end(texts)), pc.binary_length(texts).to_numpy()
    spans = pairwise([0, *np.cumsum(lengths).tolist()])
    digests = b"".join([sha256(text[start:end]).digest() for start, end in spans])
    hashes = cut_at(hexlify(digests), 64 * np.arange(len(texts) + 1))
    columns = {
        "source_position": positions,
        "raw_text": texts.view(pa.large_string()),
        "raw_sha256": hashes.view(pa.large_string()),
    }
    return Batch(scope, partial(register, {f"stated_{scope}": pa.table(columns)}))


def cut_at(text: bytes | mmap, bounds: Numbers) -> pa.LargeBinaryArray:
    """What stands between each bound and the next. Nothing is copied."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def end_to_end(texts: pa.LargeBinaryArray) -> pa.Buffer:
    """The reverse of `cut_at`."""
    _, bounds, text = texts.buffers()
    start, end = np.frombuffer(bounds, np.int64)[[texts.offset, texts.offset + len(texts)]]
    return text[start:end]


def ordinals_within(counts: Numbers) -> Numbers:
    """0, 1, 2 and so on for each parent in turn, given how many children each has."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def split_modifiers(text: str) -> list[str]:
    return [code.strip() for code in text.replace(",", "|").split("|") if code.strip()]


def no_text(length: int) -> pa.Array:
    return pa.nulls(length, pa.string())


def sparse_text(texts: Mapping[int, str], length: int) -> pa.Array:
    """A column with these texts in their rows, and NULL in the others."""
    return pa.array(map(texts.get, range(length)), pa.string()) if texts else no_text(length)


def is_filled(column: pa.Array) -> Flags:
    return column.is_valid().to_numpy(zero_copy_only=False)


def tidy(texts: pa.Array) -> pa.Array:
    """Trimmed, and NULL where nothing is left."""
    if texts.null_count == len(texts):
        return texts
    trimmed = pc.utf8_trim_whitespace(texts)
    filled = pc.binary_length(trimmed).cast(pa.bool_())
    return pc.if_else(filled, trimmed, None) if filled.false_count else trimmed

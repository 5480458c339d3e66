"""Arrow string arrays seen as plain bytes, on which most checks run many times faster."""

import struct
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

T = TypeVar("T")

EMPTY = pa.scalar("")
_FEW_VALUES = 100


def offsets_of(values: pa.StringArray) -> np.ndarray:
    """Where each value starts in `bytes_of(values)`, and where the last one ends."""
    return np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, values.offset * 4)


def size_of(values: pa.StringArray) -> int:
    """The last of `offsets_of(values)`, without the cost of a call to NumPy."""
    return struct.unpack_from("i", values.buffers()[1], 4 * (values.offset + len(values)))[0]


def blank_rows(columns: Iterable[pa.StringArray]) -> np.ndarray:
    return np.diff(sum(map(offsets_of, columns))) == 0


def bytes_of(values: pa.StringArray) -> bytes:
    return values.buffers()[2].to_pybytes()


def is_plain_ascii(values: pa.StringArray) -> bool:
    """Whether there is no space, control character or other byte that needs a closer look."""
    return bool(np.frombuffer(values.buffers()[2], np.int8).min(initial=127) > ord(" "))


def with_bytes(values: pa.StringArray, data: bytes | np.ndarray) -> pa.StringArray:
    """`values`, with each byte replaced by the one at its position in `data`."""
    return pa.StringArray.from_buffers(
        len(values), values.buffers()[1], pa.py_buffer(data), offset=values.offset
    )


def without(
    markers: Collection[str], values: pa.StringArray, instead: pa.Scalar = EMPTY
) -> pa.StringArray:
    """`values`, with each of the markers blank, or replaced."""
    return pc.if_else(pc.is_in(values, pa.array(markers, pa.string())), instead, values)


def is_among(values: pa.StringArray, texts: Iterable[str]) -> np.ndarray:
    return np.asarray(pc.is_in(values, pa.array(list(texts), pa.string())))


def distinct(values: pa.StringArray) -> list[str]:
    """In the order in which they first stand. For a few values, Python is quicker than Arrow."""
    if len(values) <= _FEW_VALUES:
        return list(dict.fromkeys(values.to_pylist()))
    return pc.unique(values).to_pylist()


def map_distinct(values: pa.StringArray, function: Callable[[str], str]) -> pa.StringArray:
    encoded = pc.dictionary_encode(values)
    results = pa.array(list(map(function, encoded.dictionary.to_pylist())), pa.string())
    return results.take(encoded.indices)


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """`items`, with the next one made in a thread while the caller works. None ends them."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

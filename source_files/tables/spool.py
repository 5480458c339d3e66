"""A list that keeps only its first items in memory."""

import pickle
import tempfile
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, TypeVar

T = TypeVar("T")

HELD_BYTES = 1 << 18


class Spool(Collection[T]):
    """Items past `HELD_BYTES` go to a nameless file, which not even a crash can leave behind."""

    def __init__(self, scratch: Path | None) -> None:
        self._scratch = scratch
        self._held: list[T] = []
        self._size = 0
        self._file: IO[bytes] | None = None
        self._spilled = 0

    def append(self, item: T, size: int) -> None:
        self._size += size
        if self._size <= HELD_BYTES:
            self._held.append(item)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        pickle.dump(item, self._file, protocol=5)
        self._spilled += 1

    def __len__(self) -> int:
        return len(self._held) + self._spilled

    def __contains__(self, item: object) -> bool:
        return any(item == held for held in self)

    def __iter__(self) -> Iterator[T]:
        yield from self._held
        position = 0
        for _ in range(self._spilled):
            assert self._file is not None
            self._file.seek(position)
            item = pickle.load(self._file)
            position = self._file.tell()
            yield item

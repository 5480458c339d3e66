"""A binary stream over a generator of blocks, for whatever is unpacked or decoded as it is read."""

import io
from collections.abc import Callable, Generator, Iterator
from typing import Any, BinaryIO

BLOCK_BYTES = 1 << 20

Blocks = Generator[bytes, None, None]


def blocks_of(stream: BinaryIO | io.BufferedIOBase, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    return iter(lambda: stream.read(size), b"")


def stream_of(produce: Callable[[], Iterator[bytes]]) -> BinaryIO:
    """Read what `produce` yields as one stream. Seeking backwards starts it again."""
    return io.BufferedReader(_BlockStream(produce))


class _BlockStream(io.RawIOBase):
    def __init__(self, produce: Callable[[], Iterator[bytes]]) -> None:
        self._produce = produce
        self._rewind()

    def _rewind(self) -> None:
        self._blocks = (block for block in self._produce() if block)
        self._pending = memoryview(b"")
        self._position = 0

    def _take(self, size: int) -> memoryview:
        if not self._pending:
            self._pending = memoryview(next(self._blocks, b""))
        taken, self._pending = self._pending[:size], self._pending[size:]
        self._position += len(taken)
        return taken

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        taken = self._take(len(buffer))
        buffer[: len(taken)] = taken
        return len(taken)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while whence == io.SEEK_END and self._take(BLOCK_BYTES):
            pass
        target = max(0, offset if whence == io.SEEK_SET else self._position + offset)
        if target < self._position:
            self._blocks.close()
            self._rewind()
        while self._position < target and self._take(target - self._position):
            pass
        return self._position

    def close(self) -> None:
        self._blocks.close()
        super().close()

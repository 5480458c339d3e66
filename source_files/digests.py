"""The SHA-256 of a file or a stream, read in blocks."""

import hashlib
import os
from collections.abc import Callable
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import BinaryIO

from source_files.streams import blocks_of

# Large, because after each block a hashing thread must wait for the interpreter.
_BLOCK_BYTES = 4 << 20


def sha256_of(path: Path) -> str:
    """For our own files: mapping halves the cost, but a file that shrinks kills the process."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        for start in range(0, size, _BLOCK_BYTES):
            length = min(_BLOCK_BYTES, size - start)
            with mmap(file.fileno(), length, access=ACCESS_READ, offset=start) as block:
                digest.update(block)
    return digest.hexdigest()


def stream_sha256(stream: BinaryIO, copy_to: Callable[[bytes], object] | None = None) -> str:
    digest = hashlib.sha256()
    for block in blocks_of(stream, _BLOCK_BYTES):
        digest.update(block)
        if copy_to:
            copy_to(block)
    return digest.hexdigest()


def read_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return stream_sha256(stream)

"""Removals that have begun and not ended. Each is recorded as the command that finishes it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake

FOLDER = "_removals"


@contextmanager
def recorded_removal(lake: Lake, command: str) -> Iterator[None]:
    """The record stays unless the block succeeds."""
    key = f"{FOLDER}/{hashlib.sha256(command.encode()).hexdigest()[:32]}"
    lake.storage.write(key, command.encode())
    yield
    lake.storage.delete([key])


def unfinished_removals(lake: Lake) -> Iterator[str]:
    for file in sorted(lake.storage.list(FOLDER)):
        with suppress(MissingFileError):
            yield lake.storage.read(file.key).decode()

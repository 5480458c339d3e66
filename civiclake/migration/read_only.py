"""An older lake that cannot be written is migrated in memory, for as long as it is open."""

import io
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import BinaryIO

from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.storage.interface import Storage, StoredFile


def migrated_in_memory(
    open_lake: Callable[..., Lake], migrate: Callable[[Lake], None], cause: str
) -> Lake:
    """The same files under a copy of the catalog. It can be queried, and refuses every write."""
    folder = Path(mkdtemp(prefix="civiclake-"))
    lake = open_lake(catalog=folder / "catalog.sqlite", lock_url=None)
    weakref.finalize(lake, rmtree, folder, ignore_errors=True)
    lake.accepts_lost_catalog = True
    with open_lake() as stored:
        for table in stored.catalog.tables():
            lake.catalog.declare([table])
            lake.catalog.register(stored.catalog.partitions(table))
    lake.catalog.mark_restored()
    lake.storage = overlay = _overlaid(lake.storage)
    migrate(lake)
    overlay.refusal = f"An earlier release wrote this lake, and it cannot be migrated. {cause}"
    return lake


class _Overlay(Storage):
    """Keeps the small files that a migration writes in memory, in front of the real ones."""

    changes: dict[str, bytes | None]
    """None stands for a deleted file."""
    real: Storage
    refusal = ""

    def write(self, key: str, content: bytes) -> None:
        self._change({key: content})

    def create(self, key: str, content: bytes) -> bool:
        is_free = self.size(key) is None
        self._change({key: content} if is_free else {})
        return is_free

    def publish(self, files: Iterable[tuple[Path, str]]) -> None:
        self._change({key: path.read_bytes() for path, key in files})

    def delete(self, keys: Iterable[str]) -> None:
        self._change(dict.fromkeys(keys))

    def open(self, key: str) -> BinaryIO:
        return io.BytesIO(self._content(key)) if key in self.changes else self.real.open(key)

    def stat(self, key: str) -> StoredFile:
        if key in self.changes:
            return StoredFile(key, len(self._content(key)), time.time())
        return self.real.stat(key)

    def list(self, folder: str) -> Iterator[StoredFile]:
        yield from (file for file in self.real.list(folder) if file.key not in self.changes)
        for key, content in tuple(self.changes.items()):
            if content is not None and key.startswith(folder and f"{folder}/"):
                yield self.stat(key)

    def _content(self, key: str) -> bytes:
        if (content := self.changes[key]) is None:
            raise MissingFileError(f"{self.uri(key)} is missing.")
        return content

    def _change(self, changes: dict[str, bytes | None]) -> None:
        if self.refusal:
            raise CatalogError(self.refusal)
        self.changes |= changes


def _overlaid(real: Storage) -> _Overlay:
    """Queries choose how to read Parquet by the storage's class, so the overlay extends it."""
    overlay: _Overlay = object.__new__(type("Overlay", (_Overlay, type(real)), {}))
    vars(overlay).update(vars(real), real=real, changes={})
    return overlay

"""Files on S3 as DuckDB reads them: by ranges, so only the needed columns and row groups come.

DuckDB's own S3 support is an extension that would have to be downloaded.
"""

import io
import os
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from fsspec import AbstractFileSystem

from catalog_layout.storage.interface import StoredFile
from catalog_layout.storage.s3 import PARALLEL_FILES, S3Storage


class RangeFileSystem(AbstractFileSystem):
    """It holds only the files that `urls` was asked for."""

    cachable = False

    def __init__(self, storage: S3Storage) -> None:
        super().__init__()
        self.protocol = f"lake{os.urandom(4).hex()}"  # A database may have several of these.
        self._storage = storage
        self._files: dict[str, StoredFile] = {}

    def urls(self, keys: Iterable[str]) -> list[str]:
        """Looks the files up side by side. DuckDB would do so in turn, and at each opening."""
        with ThreadPoolExecutor(PARALLEL_FILES) as pool:
            files = list(pool.map(self._storage.stat, keys))
        urls = [f"{self.protocol}://{quote(file.key, safe='/=')}" for file in files]
        self._files.update(zip(urls, files, strict=True))
        return urls

    def glob(self, path: str, **_: Any) -> list[str]:
        return [path]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self._files[path].size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._files[path].modified, UTC)

    def open(self, path: str, *_: Any, **__: Any) -> io.RawIOBase:
        return _RangeReader(self._storage, self._files[path].key)


class _RangeReader(io.RawIOBase):
    """DuckDB's threads seek and read on one handle at once, so each has a position of its own."""

    def __init__(self, storage: S3Storage, key: str) -> None:
        self._storage = storage
        self._key = key
        self._positions: dict[int, int] = {}

    def seek(self, offset: int, _: int = os.SEEK_SET) -> int:
        self._positions[threading.get_ident()] = offset
        return offset

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def read(self, size: int = -1) -> bytes:
        start = self.tell()
        content = self._storage.read_range(self._key, start, size)
        self.seek(start + len(content))
        return content

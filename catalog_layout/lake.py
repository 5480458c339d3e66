"""A lake: its files, its catalog, and this machine's scratch space."""

import hashlib
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Self

from catalog_layout.backends.catalog import Catalog
from catalog_layout.storage.interface import S3_SCHEME, Storage
from catalog_layout.storage.local import LocalStorage
from catalog_layout.storage.locks import file_lock, postgres_lock
from catalog_layout.storage.scratch import scratch_folder

GLUE = "glue"


class Lake:
    """Each back end is imported and opened when it is first used, as that is slow."""

    def __init__(
        self,
        files: Path | str,
        catalog: Path | str,
        scratch: Path,
        lock_url: str | None = None,
        memory_limit: str | None = None,
    ) -> None:
        """
        Args:
            files: a folder, or `s3://bucket/prefix`.
            catalog: the path of a SQLite file, a `postgresql://` URL, or `"glue"`.
            scratch: a folder on this machine.
            lock_url: a Postgres database that holds the locks. A Postgres catalog holds its own.
            memory_limit: for the DuckDB that reads or writes its tables, such as `"2GB"`.
        """
        self.memory_limit = memory_limit
        self._files = files
        self._catalog = catalog
        self._scratch = scratch.absolute()
        in_postgres = isinstance(catalog, str) and catalog != GLUE
        self._lock_url = str(catalog) if in_postgres else lock_url

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        """A lake that needs no server, laid out as in a home."""
        return cls(folder / "files", folder / "catalog.sqlite", folder / "scratch")

    @cached_property
    def storage(self) -> Storage:
        if isinstance(self._files, str) and self._files.startswith(S3_SCHEME):
            from catalog_layout.storage.s3 import S3Storage

            return S3Storage(self._files)
        return LocalStorage(Path(self._files))

    @cached_property
    def catalog(self) -> Catalog:
        if self._catalog == GLUE:
            from catalog_layout.backends.glue_catalog import GlueCatalog

            return GlueCatalog(self.storage.uri(""))
        from catalog_layout.backends.sql_catalog import SqlCatalog

        return SqlCatalog(self._catalog)

    def scratch(self) -> AbstractContextManager[Path]:
        """An empty folder, removed on exit or, after a crash, by the next caller."""
        return scratch_folder(self._scratch)

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Exclude other threads and processes and, with Postgres, other machines."""
        if self._lock_url:
            return postgres_lock(self._lock_url, name)
        folder = self._scratch / "locks"
        folder.mkdir(parents=True, exist_ok=True)
        return file_lock(folder / hashlib.sha256(name.encode()).hexdigest()[:32])

    def close(self) -> None:
        if "catalog" in vars(self):
            self.catalog.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

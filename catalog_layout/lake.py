"""A lake: its files, its catalog, and this machine's scratch space."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from catalog_layout.backends.catalog import Catalog
from catalog_layout.errors import CatalogError, LostCatalogError
from catalog_layout.storage.interface import S3_SCHEME, Storage
from catalog_layout.storage.local import LocalStorage
from catalog_layout.storage.locks import file_lock, postgres_lock, scratch_folder, wait_for_owners

GLUE = "glue"
WAIT_FOR_QUERIES_SECONDS = 60
_COMMIT_RECORD = re.compile(r"/_commit[^/]*\.json$|^[^/]+/manifests/")


class Lake:
    """The storage and the catalog are slow to import, so each is opened at its first use."""

    def __init__(
        self,
        files: Path | str | Storage,
        catalog: Path | str,
        scratch: Path,
        lock_url: str | None = None,
        memory_limit: str | None = None,
    ) -> None:
        """
        Args:
            files: a folder, `s3://bucket/prefix`, or a storage.
            catalog: the path of a SQLite file, a `postgresql://` URL, or `"glue"`.
            scratch: a folder on this machine.
            lock_url: a Postgres database that holds the locks. A Postgres catalog holds its own.
            memory_limit: for the DuckDB that reads or writes its tables, such as `"2GB"`.
        """
        self.memory_limit = memory_limit
        self.unsaved: LocalStorage | None = None
        """The cached files of a lake that cannot be written, kept until it is closed."""
        self._until_closed = ExitStack()
        self.accepts_lost_catalog = False
        """Set by a rebuild. Anything else refuses a new catalog, which would hide the tables."""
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
        if isinstance(self._files, Storage):
            return self._files
        if isinstance(self._files, str) and self._files.startswith(S3_SCHEME):
            from catalog_layout.storage.s3 import S3Storage

            return S3Storage(self._files)
        return LocalStorage(Path(self._files))

    @property
    def catalog(self) -> Catalog:
        if self._opened_catalog.is_lost and not self.accepts_lost_catalog:
            place = self._catalog if isinstance(self._catalog, Path) else "in Postgres"
            raise LostCatalogError(
                f"The catalog {place} is missing or new, but {self.storage.uri('')} holds tables. "
                "No data is lost. To restore it: civiclake catalog rebuild --apply"
            )
        return self._opened_catalog

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder, removed on exit or, after a crash, by the next caller."""
        if _is_writable(self._scratch):
            with scratch_folder(self._scratch) as folder:
                yield folder
        else:  # A read-only home can still be queried.
            with TemporaryDirectory(prefix="civiclake-") as temporary:
                yield Path(temporary)

    @property
    def cache(self) -> Storage:
        """Where to write files that can be computed again. Take `cache_lock` first."""
        return self.unsaved or self.storage

    def cache_lock(self, folder: str) -> AbstractContextManager[Any]:
        """Lock a folder of the cache. If it is read-only, `cache` is scratch space from now on."""
        if not self.unsaved:
            try:
                self.storage.write(f"{folder}/_probe", b"")
                return self.lock(folder)
            except CatalogError:
                self.unsaved = LocalStorage(self._until_closed.enter_context(self.scratch()))
        return nullcontext()

    def is_unsaved(self, key: str) -> bool:
        return self.unsaved is not None and self.unsaved.size(key) is not None

    def lock(self, name: str) -> AbstractContextManager[Any]:
        """Exclude other threads and processes and, with Postgres, other machines."""
        if self._lock_url:
            return postgres_lock(self._lock_url, name)
        if isinstance(self.storage, LocalStorage) and not _is_writable(self.storage.root):
            return nullcontext()  # Whoever cannot write is in no writer's way.
        folder = self._scratch / "locks"
        folder.mkdir(parents=True, exist_ok=True)
        return file_lock(folder / hashlib.sha256(name.encode()).hexdigest()[:32])

    @contextmanager
    def write_lock(self, name: str) -> Iterator[None]:
        """Like `lock`, but it also excludes the machines that share nothing but S3."""
        with ExitStack() as stack:
            stack.enter_context(self.lock(name))
            if not self._lock_url and str(self._files).startswith(S3_SCHEME):
                from catalog_layout.storage.lease import lease

                stack.enter_context(lease(self.storage, name, self._scratch / "locks"))
            yield

    def reading(self) -> AbstractContextManager[Any]:
        """Hold this from before a query reads the catalog, and a removal will wait for it."""
        folder = self._scratch / "queries"
        return scratch_folder(folder) if _is_writable(folder) else nullcontext()

    def wait_for_queries(self) -> bool:
        """Wait for those that are running on this machine now. False if one takes too long."""
        return wait_for_owners(self._scratch / "queries", WAIT_FOR_QUERIES_SECONDS)

    def close(self) -> None:
        self.unsaved = None
        self._until_closed.close()
        if "_opened_catalog" in vars(self):
            self._opened_catalog.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _opened_catalog(self) -> Catalog:
        if self._catalog == GLUE:
            from catalog_layout.backends.glue_catalog import GlueCatalog

            return GlueCatalog(self.storage.uri(""))
        from catalog_layout.backends.sql_catalog import SqlCatalog

        return SqlCatalog(self._catalog, self._has_commits)

    def _has_commits(self) -> bool:
        return any(_COMMIT_RECORD.search(file.key) for file in self.storage.list(""))


def _is_writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return os.access(nearest, os.W_OK)

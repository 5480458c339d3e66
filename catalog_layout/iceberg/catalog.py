"""PyIceberg's catalog, set to read and write its metadata through the lake's storage.

Metadata is then as durable as the data, needs no second set of credentials, and cannot be written
anywhere but in this lake: a copy of a home never reaches the place that it was copied from.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from catalog_layout.commits.keeping import MIRROR_FOLDER
from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.schema.tables import Column
from catalog_layout.storage.interface import Storage

try:
    from pyiceberg.catalog import CatalogType, load_catalog
    from pyiceberg.exceptions import NoSuchTableError
    from pyiceberg.io import PY_IO_IMPL, FileIO, InputFile, OutputFile
    from pyiceberg.schema import Schema
    from pyiceberg.table import Table as IcebergTable
    from pyiceberg.utils.config import Config
except ImportError as missing:
    raise CatalogError("Iceberg needs PyIceberg: pip install 'civiclake[iceberg]'.") from missing

from catalog_layout.iceberg.format import FORMAT_VERSION, partition_fields

CATALOG_NAME = "civiclake"

_STORAGE = "civiclake.storage"
_PROPERTIES = {
    "comment": "A read-only mirror of civiclake's catalog. Do not write to it or maintain it.",
    "format-version": str(FORMAT_VERSION),
    "gc.enabled": "false",  # No engine may delete the files: they are the lake's.
    "write.metadata.previous-versions-max": "10",
}


class _OutsideMirrorError(CatalogError):
    def __init__(self, location: str) -> None:
        super().__init__(f"{location} is not in this lake's mirror.")
        self.location = location


class _ForeignTableError(CatalogError):
    def __init__(self, name: str, location: str) -> None:
        super().__init__(
            f"The Iceberg catalog already has a table {name}, at {location}, which is not this "
            "lake's. It was left alone: drop it there, or use another catalog."
        )


@contextmanager
def explained(subject: str = "The Iceberg catalog") -> Iterator[None]:
    """PyIceberg's errors have no common class, and it lets its catalog client's through."""
    try:
        yield
    except CatalogError:
        raise
    except Exception as error:
        raise CatalogError(f"{subject} cannot be used: {type(error).__name__}: {error}") from error


class IcebergCatalog:
    """The one that PyIceberg's configuration calls `civiclake`, or else one in `sqlite_file`."""

    @explained()
    def __init__(self, storage: Storage, sqlite_file: Path, configurable: bool) -> None:
        configured = Config().get_catalog_config(CATALOG_NAME) if configurable else None
        private = {"type": "sql", "uri": sa.URL.create("sqlite", database=str(sqlite_file))}
        through_lake = {PY_IO_IMPL: f"{__name__}.{LakeFileIO.__name__}", _STORAGE: storage}
        properties: dict[str, Any] = {**(configured or private), **through_lake}
        self._catalog = load_catalog(CATALOG_NAME, **properties)
        self._may_be_shared = bool(configured)
        self._storage = storage
        self._io = LakeFileIO(properties)
        self.is_glue = str(properties.get("type")).lower() == CatalogType.GLUE.value

    def names(self) -> set[str]:
        """The tables that have metadata in the lake."""
        folders = self._storage.folders
        namespaces = folders(MIRROR_FOLDER)
        return {f"{each}.{name}" for each in namespaces for name in folders(folder_of(each))}

    def load(self, name: str) -> IcebergTable | None:
        """None if there is no such table, or only one of ours that cannot be used any more."""
        with suppress(NoSuchTableError, MissingFileError):
            return self._load(name)
        return None

    def load_or_create(self, name: str, keys: Sequence[Column]) -> IcebergTable:
        """The table, made anew if it is missing, damaged or partitioned otherwise."""
        iceberg = self.load(name)
        if iceberg and (not iceberg.snapshots() or iceberg.spec().fields == partition_fields(keys)):
            return iceberg
        self.drop(name)
        self._catalog.create_namespace_if_not_exists(name.partition(".")[0])
        # A catalog would number the columns itself, so they come with the first snapshot.
        location = self._storage.uri(folder_of(name))
        iceberg = self._catalog.create_table(name, Schema(), location, properties=_PROPERTIES)
        iceberg.io = self._io
        return iceberg

    def drop(self, name: str) -> None:
        with explained(), suppress(NoSuchTableError, _ForeignTableError):
            with suppress(MissingFileError):
                self._load(name)  # The block ends here unless the table is there, and is ours.
            self._catalog.drop_table(name)
        self._storage.delete([file.key for file in self._storage.list(folder_of(name))])

    def _load(self, name: str) -> IcebergTable:
        """A table is ours if it is at our location. Raises MissingFileError if it is damaged."""
        try:
            iceberg = self._catalog.load_table(name)
        except _OutsideMirrorError as error:
            if not self._may_be_shared and f"/{folder_of(name)}/" in error.location:
                raise MissingFileError("The home has moved.") from error
            raise _ForeignTableError(name, error.location) from error
        if iceberg.location().rstrip("/") != self._storage.uri(folder_of(name)):
            raise _ForeignTableError(name, iceberg.location())
        iceberg.io = self._io  # A REST catalog may have named another.
        if snapshot := iceberg.current_snapshot():
            iceberg.io.new_input(snapshot.manifest_list).open().close()
        return iceberg

    def close(self) -> None:
        self._catalog.close()


def folder_of(name: str) -> str:
    """Where the lake keeps a table's metadata."""
    return f"{MIRROR_FOLDER}/{name.replace('.', '/')}"


def key_at(storage: Storage, location: str) -> str:
    return location.removeprefix(f"{storage.uri('').rstrip('/')}/")


class LakeFileIO(FileIO):
    def new_input(self, location: str) -> "_LakeFile":
        return _LakeFile(self.properties[_STORAGE], location)

    def new_output(self, location: str) -> "_LakeFile":
        return self.new_input(location)

    def delete(self, location: str | InputFile | OutputFile) -> None:
        file = self.new_input(location if isinstance(location, str) else location.location)
        file.storage.delete([file.key])


class _LakeFile(InputFile, OutputFile):
    def __init__(self, storage: Storage, location: str) -> None:
        super().__init__(location)
        if not location.startswith(f"{storage.uri(MIRROR_FOLDER)}/"):
            raise _OutsideMirrorError(location)
        self.storage, self.key = storage, key_at(storage, location)

    def __len__(self) -> int:
        return self.storage.stat(self.key).size

    def exists(self) -> bool:
        return self.storage.size(self.key) is not None

    def to_input_file(self) -> InputFile:
        return self

    def open(self, seekable: bool = True) -> Any:
        return io.BytesIO(self.storage.read(self.key))

    def create(self, overwrite: bool = False) -> Any:
        return _Upload(self)


class _Upload(io.BytesIO):
    def __init__(self, file: _LakeFile) -> None:
        self._file = file

    def close(self) -> None:
        if not self.closed:
            content = self.getvalue()
            super().close()
            self._file.storage.write(self._file.key, content)

"""PyIceberg's catalog, set to read and write its metadata through the lake's storage.

Metadata is then as durable as the data, needs no second set of credentials, and cannot be written
anywhere but in this lake: a copy of a home never reaches the place that it was copied from.
"""

import io
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.io import PY_IO_IMPL, FileIO, InputFile, OutputFile
from pyiceberg.utils.config import Config

from catalog_layout.errors import CatalogError
from catalog_layout.storage.interface import Storage

CATALOG_NAME = "civiclake"

_STORAGE = "civiclake.storage"


class OutsideLakeError(CatalogError):
    def __init__(self, location: str) -> None:
        super().__init__(f"its metadata, {location}, is not in this lake")
        self.location = location


def open_catalog(storage: Storage, sqlite_file: Path, configurable: bool) -> tuple[Catalog, bool]:
    """The catalog that PyIceberg's configuration calls `civiclake`, or else one in `sqlite_file`.

    Also says whether it is the latter, which no other lake shares.
    """
    configured = Config().get_catalog_config(CATALOG_NAME) if configurable else None
    private = {"type": "sql", "uri": sa.URL.create("sqlite", database=str(sqlite_file))}
    through_lake = {PY_IO_IMPL: f"{__name__}.{LakeFileIO.__name__}", _STORAGE: storage}
    properties: dict[str, Any] = {**(configured or private), **through_lake}
    return load_catalog(CATALOG_NAME, **properties), not configured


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
        root = f"{storage.uri('').rstrip('/')}/"
        if not location.startswith(root):
            raise OutsideLakeError(location)
        self.storage, self.key = storage, location.removeprefix(root)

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

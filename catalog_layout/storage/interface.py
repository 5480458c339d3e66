"""The lake's files, behind one interface. Keys are `/`-separated and relative to its root."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from catalog_layout.errors import CatalogError, MissingFileError

S3_SCHEME = "s3://"


class StoredFile(NamedTuple):
    key: str
    size: int
    modified: float


class Storage(ABC):
    """A file appears whole or not at all, and is durable once the call that wrote it returns.

    Reading a key that has no file raises `MissingFileError`.
    """

    @abstractmethod
    def publish(self, files: Iterable[tuple[Path, str]]) -> None:
        """Store each scratch file under its key. It stays readable, and must not be changed."""

    @abstractmethod
    def write(self, key: str, content: bytes) -> None:
        """Create or replace a small file."""

    @abstractmethod
    def create(self, key: str, content: bytes) -> bool:
        """Write a small file unless the key is taken. Of several racing callers, one gets True."""

    @abstractmethod
    def open(self, key: str) -> BinaryIO:
        """A stream, to be read from start to end."""

    @abstractmethod
    def read_range(self, key: str, start: int, length: int) -> bytes:
        """Some bytes, of which at least the first is within the file."""

    @abstractmethod
    def stat(self, key: str) -> StoredFile: ...

    @abstractmethod
    def list(self, folder: str) -> Iterator[StoredFile]:
        """Every file under a folder, at any depth, in no particular order. "" is the root."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Remove files. One that is already gone is no error."""

    @abstractmethod
    def local_path(self, key: str, scratch: Path) -> Path:
        """A path to read the file at: its own, or that of a copy made under `scratch`."""

    @abstractmethod
    def uri(self, key: str) -> str:
        """Where a user or an outside engine finds the key: a path, or an s3:// URL."""

    def write_all(self, contents: Mapping[str, bytes]) -> None:
        for key, content in contents.items():
            self.write(key, content)

    def folders(self, folder: str) -> set[str]:
        """The names of the folders that stand directly in this one. Some may be empty."""
        paths = (file.key.removeprefix(f"{folder}/") for file in self.list(folder))
        return {path.partition("/")[0] for path in paths if "/" in path}

    def size(self, key: str) -> int | None:
        """The file's length in bytes, or None where there is no such file."""
        try:
            return self.stat(key).size
        except MissingFileError:
            return None

    def read(self, key: str) -> bytes:
        with self.open(key) as stream:
            return stream.read()


def checked_key(key: str) -> str:
    if "\0" in key or not {"", ".", ".."}.isdisjoint(key.split("/")):
        raise CatalogError(f"{key!r} is not a path inside the lake.")
    return key


def is_hidden(path: str) -> bool:
    """Hive, Athena and Spark take every file for data, but for these."""
    return any(part.startswith(("_", ".")) for part in path.split("/"))


def data_files(folder: str, files: Iterable[StoredFile]) -> tuple[str, ...]:
    """The names of those that stand directly in the folder and are not hidden."""
    paths = (file.key.removeprefix(f"{folder}/") for file in files)
    return tuple(sorted(path for path in paths if "/" not in path and not is_hidden(path)))

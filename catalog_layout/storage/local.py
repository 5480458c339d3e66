"""A lake in a folder."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.storage.interface import Storage, StoredFile, checked_key
from catalog_layout.storage.locks import scratch_folder

# On the lake's own file system, so that a link puts a file in place in one step.
TEMPORARY_FOLDER = ".drafts"
# Each attempt fails only if a concurrent delete prunes the folder just after it was made.
PLACING_ATTEMPTS = 5


class LocalStorage(Storage):
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()

    def publish(self, files: Iterable[tuple[Path, str]]) -> None:
        keys = []
        with self._temporary_file() as temporary:
            for source, key in files:
                try:
                    temporary.hardlink_to(source)
                except OSError:  # Scratch is on another file system.
                    shutil.copyfile(source, temporary)
                self._place(temporary, key, overwrite=True)
                keys.append(key)
            self._sync_folders(keys)

    def write(self, key: str, content: bytes) -> None:
        self._write(key, content, overwrite=True)

    def create(self, key: str, content: bytes) -> bool:
        return self._write(key, content, overwrite=False)

    def open(self, key: str) -> BinaryIO:
        try:
            return open(self._path(key), "rb")  # noqa: PTH123
        except FileNotFoundError:
            raise MissingFileError(f"{self.uri(key)} is missing.") from None

    def read_range(self, key: str, start: int, length: int) -> bytes:
        with self.open(key) as file:
            file.seek(start)
            return file.read(length)

    def stat(self, key: str) -> StoredFile:
        try:
            status = os.stat(self._path(key))  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            raise MissingFileError(f"{self.uri(key)} is missing.") from None
        return StoredFile(key, status.st_size, status.st_mtime)

    def list(self, folder: str) -> Iterator[StoredFile]:
        prefixes = [f"{checked_key(folder)}/" if folder else ""]
        while prefixes:
            prefix = prefixes.pop()
            for entry in _entries(f"{self.root}/{prefix}"):
                # A volume of its own has lost+found, which only root may read.
                if entry.is_dir(follow_symlinks=False) and prefix + entry.name != "lost+found":
                    prefixes.append(f"{prefix}{entry.name}/")
                elif entry.is_file():
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        yield StoredFile(prefix + entry.name, status.st_size, status.st_mtime)

    def folders(self, folder: str) -> set[str]:
        return {entry.name for entry in _entries(self._path(folder)) if entry.is_dir()}

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            try:
                Path(self._path(key)).unlink(missing_ok=True)
            except OSError as error:
                raise CatalogError(f"{self.uri(key)} was not deleted: {error.strerror}") from error
            with suppress(OSError):  # Stops at the first folder that still holds something.
                for folder in Path(key).parents[:-1]:
                    (self.root / folder).rmdir()

    def local_path(self, key: str, scratch: Path) -> Path:
        return self.root / self.stat(key).key

    def uri(self, key: str) -> str:
        return str(self.root / key)

    def _path(self, key: str) -> str:
        """Making a Path takes longer than looking the file up."""
        return f"{self.root}/{checked_key(key)}"

    @contextmanager
    def _temporary_file(self) -> Iterator[Path]:
        try:
            with scratch_folder(self.root / TEMPORARY_FOLDER) as folder:
                yield folder / "file"
        except OSError as error:
            raise CatalogError(f"The lake at {self.root} cannot be written: {error}") from error

    def _write(self, key: str, content: bytes, *, overwrite: bool) -> bool:
        with self._temporary_file() as temporary:
            temporary.write_bytes(content)
            placed = self._place(temporary, key, overwrite=overwrite)
            self._sync_folders([key])
        return placed

    def _place(self, temporary: Path, key: str, *, overwrite: bool) -> bool:
        sync(temporary)
        target = Path(self._path(key))
        put = os.replace if overwrite else os.link
        for _ in range(PLACING_ATTEMPTS):
            with suppress(FileNotFoundError):
                target.parent.mkdir(parents=True, exist_ok=True)
                try:
                    put(temporary, target)
                except FileExistsError:
                    return False
                temporary.unlink(missing_ok=True)
                return True
        raise CatalogError(f"{target} cannot be written: its folder keeps vanishing.")

    def _sync_folders(self, keys: Iterable[str]) -> None:
        for folder in {folder for key in keys for folder in Path(key).parents}:
            with suppress(FileNotFoundError):  # Clean-up has removed it since.
                sync(self.root / folder)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """A lake has a folder for each partition, and `os.walk` would look each one up twice."""
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise CatalogError(f"The folder {folder} cannot be read: {error.strerror}") from error


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file that takes the place of `path` whole, or not at all. Link and mode are kept.

    It has no name until it is complete, so a process that is killed leaves nothing behind.
    """
    path = path.resolve()
    named = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}")
    with ExitStack() as stack:
        stack.callback(named.unlink, missing_ok=True)
        try:
            unnamed = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
        except (AttributeError, OSError):  # Only Linux has such files, and not on every disk.
            named.touch(exist_ok=False)
            draft = named
        else:
            stack.callback(os.close, unnamed)
            draft = Path(f"/proc/self/fd/{unnamed}")
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        yield draft
        sync(draft)
        if draft != named:  # Python follows the link only if it is given some descriptor.
            os.link(draft, named, src_dir_fd=unnamed)
        named.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

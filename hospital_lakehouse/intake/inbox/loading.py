"""A file taken from the inbox stays in `_loading` until it is loaded, or moves to `_refused`.

Each step is one rename or one small file, so whoever comes after a crash carries on from there.
"""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from catalog_layout.lake import Lake
from catalog_layout.storage.locks import file_lock
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.archive import ArchivedFile, admit
from hospital_lakehouse.intake.inbox.watch import LOADING, REFUSED, is_at_rest, signature

_RECEIPT = ".archived"
_WHY = ".why.txt"
_NOT_ARCHIVED = ".not-archived"


class TakenFile(msgspec.Struct, frozen=True):
    """A file in a folder of its own under `_loading`. That folder is locked while this is used."""

    folder: Path
    path: Path

    @property
    def publisher_id(self) -> str:
        return self.path.relative_to(self.folder).parts[0]

    @property
    def source_file_id(self) -> str | None:
        """The file's digest, if the archive has the file as it is now."""
        with suppress(FileNotFoundError):
            as_archived, _, digest = (self.folder / _RECEIPT).read_text().partition(" ")
            is_unchanged = as_archived == signature(self.path)
            return digest if is_unchanged and len(digest) == 64 else None
        return None

    def archive(self, lake: Lake) -> ArchivedFile:
        if self.path.parent == self.folder:
            raise HospitalError(
                f"{self.path.name} is in no publisher's folder. Put it in hospital/<publisher>/."
            )
        if self.path.is_symlink():
            raise HospitalError(f"{self.path.name} is a link. Put the file itself in the inbox.")
        before = signature(self.path)
        archived = admit(lake, self.path, self.publisher_id)
        (self.folder / _RECEIPT).write_text(f"{before} {archived.source_file_id}")
        return archived

    def release(self) -> None:
        """Delete the loaded file, unless a writer has come back to it."""
        if self.source_file_id and is_at_rest(self.path):
            self.path.unlink()
            shutil.rmtree(self.folder)

    def refuse(self, reason: str) -> None:
        refused = self.folder.parent.with_name(REFUSED)
        refused.mkdir(exist_ok=True)
        why = refused / f"{self.folder.name}{_WHY}"
        why.write_text(f"{self.path.relative_to(self.folder)}\n{reason}\n", "utf-8", "replace")
        if not self.source_file_id:
            (self.folder / _NOT_ARCHIVED).touch()
        (self.folder / _RECEIPT).unlink(missing_ok=True)
        self.folder.rename(refused / self.folder.name)


@contextmanager
def take(inbox: Path, file: Path) -> Iterator[TakenFile | None]:
    """Move a file out of everyone else's reach. None if someone else has been quicker."""
    name = f"{datetime.now(UTC):%Y-%m-%d-%H%M%S.%f}-{uuid.uuid4().hex[:4]}"
    folder = inbox / LOADING / name
    taken = TakenFile(folder, folder / file.relative_to(inbox))
    taken.path.parent.mkdir(parents=True)
    with _locked(folder) as is_ours:
        if is_ours:
            with suppress(FileNotFoundError):
                file.rename(taken.path)
        yield taken if is_ours and os.path.lexists(taken.path) else None


def idle_files(inbox: Path) -> Iterator[TakenFile]:
    """Each file that nobody is working on, oldest first, locked until the next is asked for."""
    for folder in loading_folders(inbox):
        with _locked(folder) as is_ours:
            if not is_ours:
                continue
            if file := _file_in(folder):
                yield TakenFile(folder, file)
            else:
                shutil.rmtree(folder, ignore_errors=True)


def loading_folders(inbox: Path) -> list[Path]:
    return sorted((inbox / LOADING).glob("[0-9]*"))


class RefusedFile(NamedTuple):
    dropped_as: str
    path: Path
    reason: str


def refused_files(inbox: Path) -> Iterator[RefusedFile]:
    """The refused files that never reached the archive, and so show under no publisher.

    Each is listed until the user moves or deletes it.
    """
    for folder in sorted(mark.parent for mark in inbox.glob(f"{REFUSED}/*/{_NOT_ARCHIVED}")):
        why = folder.with_name(folder.name + _WHY)
        reason = why.read_text("utf-8").partition("\n")[2].strip() if why.exists() else ""
        if file := _file_in(folder):
            yield RefusedFile(str(file.relative_to(folder)), file, reason)


def archive_all(lake: Lake, inbox: Path) -> None:
    """Put each taken file in the archive, from where any worker can load it."""
    for taken in idle_files(inbox):
        if taken.source_file_id or not is_at_rest(taken.path):
            continue
        try:
            taken.archive(lake)
        except HospitalError as error:
            if is_at_rest(taken.path):
                taken.refuse(str(error))


def _file_in(folder: Path) -> Path | None:
    walk = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return next((path for path in walk if not path.name.startswith(".")), None)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(folder, wait=False, create=False))
            is_ours = folder.exists()
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        yield is_ours

"""Which of the inbox's files are completely written."""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from hospital_lakehouse.errors import HospitalError

LOADING = "_loading"
REFUSED = "_refused"

QUIET_SECONDS = 10
# A look costs the same however many publishers have a folder: they are visited in turn.
FOLDERS_PER_LOOK = 100
FILES_WATCHED = 500

_PARTIAL_ENDINGS = (
    *(".part", ".partial", ".filepart", ".crdownload", ".download", ".opdownload", ".aria2"),
    *(".tmp", ".temp", ".swp", "._copying_", "~"),
)
_NOT_DATA = ("thumbs.db", "desktop.ini")


def signature(path: Path) -> str:
    """Changes with any write."""
    status = path.lstat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_at_rest(path: Path) -> bool:
    return abs(time.time() - path.lstat().st_mtime) >= QUIET_SECONDS and not _has_writer(path)


class Watch(msgspec.Struct):
    """What the last scan of the inbox saw, and where the next one starts."""

    seen: dict[str, str] = {}
    """The signature of each file, by its path in the inbox."""
    turn: int = 0

    def look(self, inbox: Path, publisher_id: str | None = None) -> list[Path]:
        """The files that are at rest and as they were at the last look, oldest first."""
        names = [publisher_id] if publisher_id else self._due_names(inbox)
        before, self.seen = self.seen, {}
        complete = []
        for path in (path for name in names for path in files_under(inbox / name)):
            name = str(path.relative_to(inbox))
            with suppress(FileNotFoundError):
                self.seen[name] = signature(path)
                if before.get(name) == self.seen[name] and is_at_rest(path):
                    complete.append((path.lstat().st_mtime, path))
            if len(self.seen) >= FILES_WATCHED:
                break
        return [path for _, path in sorted(complete)]

    def _due_names(self, inbox: Path) -> list[str]:
        changed = inbox.stat().st_ctime
        # A file system's clock is coarse, so a folder that has just changed may again, unseen.
        present = _names_in(inbox, changed if time.time() - changed > 2 else time.time())
        start = self.turn if self.turn < len(present) else 0
        self.turn = start + FOLDERS_PER_LOOK
        due = [*(Path(name).parts[0] for name in self.seen), *present[start : self.turn]]
        return [name for name in _settled_names(due) if name not in (LOADING, REFUSED)]


def wait_for_file(inbox: Path, publisher_id: str) -> Path | None:
    """The publisher's oldest file, once it is complete. None if it has no file waiting."""
    watch, deadline = Watch(), time.monotonic() + 3 * QUIET_SECONDS
    while not (complete := watch.look(inbox, publisher_id)) and watch.seen:
        if time.monotonic() > deadline:
            raise HospitalError(
                f"{inbox / next(iter(watch.seen))} is still being written. Try again once it is "
                "complete."
            )
        time.sleep(QUIET_SECONDS / 20)
    return complete[0] if complete else None


@lru_cache(maxsize=1)
def _names_in(folder: Path, version: float) -> list[str]:
    return [path.name for path in folder.iterdir()]


def files_under(path: Path) -> Iterator[Path]:
    """At any depth, without hidden files and partial downloads."""
    try:
        entries = list(os.scandir(path))
    except OSError:  # It is no folder, or one that cannot be read.
        if not path.is_dir():
            yield path
        return
    files = [entry.name for entry in entries if not entry.is_dir()]
    folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    yield from (path / name for name in _settled_names(files))
    for name in _settled_names(folders):
        yield from files_under(path / name)


def _settled_names(names: Collection[str]) -> list[str]:
    """Not hidden, not a partial download, and not the stand-in that a browser puts beside one."""
    siblings = set(names)
    return [
        name
        for name in dict.fromkeys(names)
        if not name.startswith((".", "~$"))
        and not name.lower().endswith(_PARTIAL_ENDINGS)
        and name.lower() not in _NOT_DATA
        and not {f"{name}.part", f"{name}.aria2"} & siblings
    ]


def _has_writer(path: Path) -> bool:
    """Linux refuses a read lease on a file that is open for writing, as a stalled copy's is."""
    if sys.platform != "linux":
        return False
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            # By default, a writer that comes while the lease is held would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False

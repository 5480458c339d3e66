"""Working folders that are locked while their owner lives, and swept once it has died."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "work-"


@contextmanager
def scratch_folder(root: Path) -> Iterator[Path]:
    root.mkdir(parents=True, exist_ok=True)
    folder = root / f"{_PREFIX}{os.urandom(8).hex()}"
    with ExitStack() as stack:
        # The root's lock keeps a sweep from finding a folder that is made but not yet locked.
        with _locked(root):
            abandoned = ExitStack()
            for other in root.glob(f"{_PREFIX}*"):
                with suppress(BlockingIOError, FileNotFoundError, PermissionError):
                    abandoned.enter_context(_locked(other, wait=False))
                    abandoned.callback(shutil.rmtree, other, ignore_errors=True)
            folder.mkdir()
            stack.enter_context(_locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        abandoned.close()
        yield folder


@contextmanager
def _locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)

"""Working folders that are locked while their owner lives, and swept once it has died."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from catalog_layout.storage.locks import file_lock

_PREFIX = "work-"


@contextmanager
def scratch_folder(root: Path) -> Iterator[Path]:
    root.mkdir(parents=True, exist_ok=True)
    folder = root / f"{_PREFIX}{os.urandom(8).hex()}"
    with ExitStack() as stack:
        # The root's lock keeps a sweep from finding a folder that is made but not yet locked.
        with file_lock(root, create=False):
            abandoned = ExitStack()
            for other in root.glob(f"{_PREFIX}*"):
                with suppress(BlockingIOError, FileNotFoundError, PermissionError):
                    abandoned.enter_context(file_lock(other, wait=False, create=False))
                    abandoned.callback(shutil.rmtree, other, ignore_errors=True)
            folder.mkdir()
            stack.enter_context(file_lock(folder, create=False))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        abandoned.close()
        yield folder

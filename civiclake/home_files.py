"""Replacing the small files of a home."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from catalog_layout.storage.local import sync


def write_atomically(path: Path, text: str) -> None:
    """Readers, and a crash, see the old text or the new. A link and the permissions are kept."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)

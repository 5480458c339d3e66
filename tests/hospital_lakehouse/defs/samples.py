"""The demo's hospitals, and dropping a file in an inbox."""

import os
import time

from civiclake.demo import SAMPLES

NEWER = SAMPLES / "alder-creek.2026.json"
OLDER = SAMPLES / "alder-creek.2025.v2.csv"
OTHER = SAMPLES / "cedar-plains.wide.csv"
ONE_BAD_RATE = SAMPLES / "dogwood-valley.tall.csv"


def drop(inbox, name, content=NEWER):
    """Write a file as if that had ended a minute ago."""
    path = inbox / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    age(path)
    return path


def age(path):
    os.utime(path, (time.time() - 60,) * 2, follow_symlinks=False)


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())

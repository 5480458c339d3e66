"""Bring a lake to this release's format when it is opened.

Each step can be repeated and the version is written last, so the next command finishes a migration
that was killed. No step moves a Parquet file.
"""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.storage.versioned import require_known_format

FORMAT = 2
"""Releases 0.1.0 and 0.2.0 stored no version."""
FORMAT_KEY = "_format.json"
STEPS = ("manifests", "publisher_records", "commit_records", "leftovers")
"""The modules of this package whose `migrate(lake)` is run, in order."""


def migrated(open_lake: Callable[..., Lake]) -> Lake:
    """The lake in today's format or, if it cannot be written, a view of it in that format."""
    lake = open_lake()
    if _is_current(lake):
        return lake
    try:
        with lake, lake.write_lock("migration"):
            if not _is_current(lake):  # Another process may have had the lock first.
                _migrate(lake)
    except (CatalogError, OSError) as error:
        from civiclake.migration.read_only import migrated_in_memory

        return migrated_in_memory(open_lake, _migrate, str(error))
    return open_lake()


def _is_current(lake: Lake) -> bool:
    with suppress(MissingFileError, ValueError):
        stored = lake.storage.read(FORMAT_KEY)
        require_known_format(stored, FORMAT, lake.storage.uri(FORMAT_KEY))
        return stored == _stamp(FORMAT)
    return False


def _migrate(lake: Lake) -> None:
    if any(lake.storage.list("")):
        lake.storage.write(FORMAT_KEY, _stamp(1))  # A read-only lake fails before any change.
        for step in STEPS:
            import_module(f"{__package__}.{step}").migrate(lake)
    lake.storage.write(FORMAT_KEY, _stamp(FORMAT))


def _stamp(version: int) -> bytes:
    return b'{"format": %d}\n' % version

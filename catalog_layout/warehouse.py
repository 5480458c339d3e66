"""`warehouse.duckdb`: a disposable file of views over the lake, for outside DuckDB clients."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import duckdb

from catalog_layout.errors import QueryError
from catalog_layout.lake import Lake
from catalog_layout.local_storage import LocalStorage, sync
from catalog_layout.query_uses import Use, literal
from catalog_layout.reader import SETTINGS
from catalog_layout.relations import Relations
from catalog_layout.scans import paths_literal
from catalog_layout.views import ViewSchema

# A view cannot ask where its own database is, but DuckDB's default temporary directory is that
# path plus ".tmp". A client that attaches the file, or moves that directory, sets the variable.
_LAKE_PATHS = """
CREATE MACRO lake_paths(keys) AS list_transform(keys, lambda key: coalesce(
    getvariable('lake_files'),
    regexp_replace(current_setting('temp_directory'), '[^/]*$', '') || {relative_root}
).regexp_replace('([\\[*?])', '[\\1]', 'g') || '/' || key)
"""


def export_warehouse(lake: Lake, schemas: Sequence[ViewSchema], target: Path) -> list[str]:
    """Replace `target` in one step; a client that has it open keeps the old. Returns the views."""
    with lake.lock("warehouse"), lake.scratch() as scratch:
        draft = scratch / target.name
        try:
            with duckdb.connect(draft, config=dict(SETTINGS)) as connection:
                views = _define_views(lake, schemas, connection, target.absolute().parent)
        except duckdb.Error as error:
            raise QueryError(f"{target} could not be written: {error}") from error
        beside = target.with_name(f".{target.name}.draft")
        shutil.move(draft, beside)
        sync(beside)
        Path(f"{target}.wal").unlink(missing_ok=True)  # It would be replayed into the new file.
        beside.replace(target)
        sync(target.parent)
    return views


def _define_views(
    lake: Lake, schemas: Sequence[ViewSchema], connection: duckdb.DuckDBPyConnection, folder: Path
) -> list[str]:
    assert isinstance(lake.storage, LocalStorage)
    relative_root = literal(os.path.relpath(lake.storage.root, folder))
    connection.execute(f"SET VARIABLE lake_files = {literal(str(lake.storage.root))}")
    connection.execute(_LAKE_PATHS.format(relative_root=relative_root))
    relations = Relations(lake.catalog, schemas, connection)
    relations.need(Use(name, {}) for name in relations.names)
    defined = relations.define(lambda keys: f"lake_paths({paths_literal(keys)})")
    return sorted(".".join(name) for name in defined)

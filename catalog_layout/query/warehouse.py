"""`warehouse.duckdb`: a disposable file of views over the lake, for outside DuckDB clients."""

import os
import shutil
import tempfile
from pathlib import Path

import duckdb

from catalog_layout.engine import connect, literal, paths_literal
from catalog_layout.errors import QueryError
from catalog_layout.lake import Lake
from catalog_layout.query.uses import Use
from catalog_layout.query.views import Additions, Relations
from catalog_layout.storage.local import LocalStorage, replacing

# A view cannot ask where its own database is, but DuckDB's default temporary directory is that
# path plus ".tmp". A client that attaches the file, or moves that directory, sets `lake_files`.
_OWN_FOLDER = "regexp_replace(current_setting('temp_directory'), '[^/]*$', '')"
_ROOT = r"coalesce(getvariable('lake_files'), {default}).regexp_replace('([\[*?])', '[\1]', 'g')"


def export_warehouse(lake: Lake, additions: Additions, target: Path) -> list[str]:
    """Replace `target` in one step; a client that has it open keeps the old. Returns the views."""
    # DuckDB misreads a database's path that has a `?` or a backslash, as a home's may.
    with lake.lock("warehouse"), tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        built = scratch / "warehouse.duckdb"
        try:
            with connect(scratch, database=built) as connection:
                connection.begin()  # Or else each view would be flushed to the disk.
                views = _define_views(Relations(lake, additions), connection, scratch)
                _point_at_lake(lake, connection, target.absolute().parent)
                connection.commit()
        except duckdb.Error as error:
            raise QueryError(f"{target} could not be written: {error}") from error
        if lake.unsaved:
            raise QueryError(
                f"{target} was not written: its views need cached files that are missing from "
                f"{lake.storage.uri('')}, which cannot be written. Export once with write access."
            )
        with replacing(target) as temporary:
            shutil.copyfile(built, temporary)
            Path(f"{target}.wal").unlink(missing_ok=True)  # It would be replayed into the new file.
    return views


def _define_views(
    relations: Relations, connection: duckdb.DuckDBPyConnection, scratch: Path
) -> list[str]:
    # Creating a view looks its files up, which on S3 takes an extension. So one file stands in.
    stand_in = str(scratch / "stand-in.parquet")
    connection.execute(f"COPY (SELECT 1 AS nothing) TO {literal(stand_in)}")
    connection.execute(f"CREATE TEMP MACRO lake_paths(keys) AS {paths_literal([stand_in])}")
    whole = [Use(name, {}) for name in relations.names]
    defined = relations.define(connection, whole, lambda keys: f"lake_paths({paths_literal(keys)})")
    return sorted(".".join(name) for name in defined)


def _point_at_lake(lake: Lake, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
    if isinstance(lake.storage, LocalStorage):
        default = f"{_OWN_FOLDER} || {literal(os.path.relpath(lake.storage.root, folder))}"
    else:
        default = literal(lake.storage.uri("").rstrip("/"))
    path = f"{_ROOT.format(default=default)} || '/' || key"
    connection.execute(f"CREATE MACRO lake_paths(keys) AS list_transform(keys, lambda key: {path})")

"""The stored tables: cataloged, with one partition for each publisher's current file.

A partition records a digest of all that it was computed from. Whoever needs one that is missing or
out of date writes it, so one more hospital costs only its own share.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import duckdb
from msgspec import json

from catalog_layout.engine import literal
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, scan_sql
from catalog_layout.schema.partitions import Partition, partition_location
from catalog_layout.writes import DropPlan, Files, apply_drop, commit_each, erase_replaced
from hospital_lakehouse.market.services.codes import Reach, named_codes
from hospital_lakehouse.market.store.versions import Versions
from hospital_lakehouse.market.tables.declarations import Inputs, MarketTable, of_kind
from hospital_lakehouse.market.tables.workspace import Workspace, open_workspace, rows_sql
from hospital_lakehouse.models.declarations import TRIBUTARY
from hospital_lakehouse.runs.catalog import Run

# What a look-up of one code reads of each file.
ROW_GROUP_ROWS = 16_384
# Hospitals are computed several at a time, since planning a query costs as much as a small file.
RATES_PER_GB = 6_000_000
BATCH_RUNS = 100

OnProgress = Callable[[int, int], None]
"""Called with how much is done, and how much there is."""


class Partitions:
    def __init__(
        self,
        workspace: Workspace,
        versions: Versions,
        inputs_of: Callable[[MarketTable, Sequence[Run]], Iterable[Inputs]],
        progress: OnProgress,
    ) -> None:
        self._workspace = workspace
        self._version_of = versions.of_partition
        self._inputs_of = inputs_of
        self._progress = progress
        self._found: dict[tuple[str, str], Partition] = {}
        self._is_writing = False

    def scan(self, table: MarketTable, runs: Sequence[Run], paths_sql: PathsSql) -> str:
        partitions = self.of(table, runs)
        if not table.header.get("rows_in_catalog"):
            return scan_sql(table.table, partitions, paths_sql)
        rows = [row for each in partitions for row in json.decode(each.parameters["rows"])]
        return rows_sql(rows, {column.name: column.type for column in table.table.all_columns})

    def of(self, table: MarketTable, runs: Sequence[Run]) -> list[Partition]:
        if missing := self._look_up(table, runs):
            if self._is_writing:  # It is an input of the table that is being written.
                self._write(table, missing)
            else:
                self._write_all(table, missing)
        return [self._found[table.name, run.publisher_id] for run in runs]

    def _look_up(self, table: MarketTable, runs: Sequence[Run]) -> list[Run]:
        """Find the partitions that are up to date. Gives the runs that have none."""
        wanted = {
            r.publisher_id: r for r in runs if (table.name, r.publisher_id) not in self._found
        }
        if not wanted:
            return []
        for partition in self._workspace.lake.catalog.get(table.table, ((p,) for p in wanted)):
            [publisher_id] = partition.values
            if partition.parameters["version"] == self._version_of(table, wanted[publisher_id]):
                self._found[table.name, publisher_id] = partition
                del wanted[publisher_id]
        return list(wanted.values())

    def _write_all(self, table: MarketTable, runs: Sequence[Run]) -> None:
        done = 0
        codes = named_codes(table.header.get("codes", "common"))
        # All other codes have several times as many contracts as the common ones.
        share = 0.25 if codes.reach > Reach.COMMON else 1
        for batch in batches(runs, share * self._workspace.gigabytes):
            self._progress(done, len(runs))
            with self._workspace.lake.cache_lock(f"{TRIBUTARY}/market"):
                self._is_writing = True
                try:
                    # Another command may have written them while this one waited for the lock.
                    if missing := self._look_up(table, batch):
                        self._write(table, missing)
                finally:
                    self._is_writing = False
            done += len(batch)
        self._progress(done, len(runs))

    def _write(self, table: MarketTable, runs: Sequence[Run]) -> None:
        workspace, lake = self._workspace, self._workspace.lake
        order = "ORDER BY code_key" if table.is_by_code else ""
        rows = workspace.keep(table.query, self._inputs_of(table, runs))
        written = []
        for run in runs:
            own = f"{rows} WHERE publisher_id = {literal(run.publisher_id)} {order}"
            path, _ = workspace.save(table, own, ROW_GROUP_ROWS)
            parameters = {"run_id": run.run_id, "version": self._version_of(table, run)}
            if table.header.get("rows_in_catalog"):  # Opening a file would cost far more.
                parameters["rows"] = json.encode(workspace.records(own, {})).decode()
            written.append(Files(table.table, (run.publisher_id,), [path], parameters))
        workspace.release(rows)
        if lake.unsaved:
            self._found |= {(table.name, f.values[0]): _keep_unsaved(lake, f) for f in written}
        else:
            commit_each(lake, [[files] for files in written])
            self._look_up(table, runs)
        for files in written:
            Path(files.paths[0]).unlink(missing_ok=True)


def _keep_unsaved(lake: Lake, files: Files) -> Partition:
    """A lake that cannot be written has the file in scratch, until it is closed."""
    location = f"{partition_location(files.table, files.values)}/{files.parameters['version']}"
    partition = Partition(
        files.table, files.values, location, (files.paths[0].name,), dict(files.parameters)
    )
    lake.cache.publish(zip(files.paths, partition.file_keys, strict=True))
    return partition


def batches(runs: Sequence[Run], gigabytes: float) -> Iterator[list[Run]]:
    batch: list[Run] = []
    for run in runs:
        rates = sum(each.rates for each in batch) + run.rates
        if batch and (rates > RATES_PER_GB * gigabytes or len(batch) == BATCH_RUNS):
            yield batch
            batch = []
        batch.append(run)
    if batch:
        yield batch


def drop_runs_but(lake: Lake, run_ids: Collection[str]) -> None:
    """Delete at once all that is stored of any other run."""
    for table in (each.table for each in of_kind("stored")):
        partitions = lake.catalog.partitions(table)
        if gone := [each for each in partitions if each.parameters["run_id"] not in run_ids]:
            apply_drop(lake, DropPlan(table, gone, is_whole_table=False))
        elif partitions:
            erase_replaced(lake, table)


def drop_damaged(lake: Lake) -> None:
    """Drop the partitions whose files cannot be read, so that they are computed again."""
    with open_workspace(lake) as workspace:

        def is_readable(table: MarketTable, partitions: Sequence[Partition]) -> bool:
            try:
                scan = scan_sql(table.table, partitions, workspace.paths)
                workspace.connection.execute(f"SELECT count(*) FROM ({scan})").fetchall()
            except (duckdb.IOException, duckdb.InvalidInputException, MissingFileError):
                return False
            return True

        for table in of_kind("stored"):
            partitions = lake.catalog.partitions(table.table)
            if not is_readable(table, partitions):
                damaged = [each for each in partitions if not is_readable(table, [each])]
                apply_drop(lake, DropPlan(table.table, damaged, is_whole_table=False))

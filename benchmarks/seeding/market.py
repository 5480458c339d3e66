"""A market of many hospitals of real size, from a few whose prices are already stored.

Each copy is a run in the catalog with its own stored prices. It has no models, which no question
about the common services reads.
"""

import hashlib
from itertools import cycle
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from benchmarks.seeding.copies import publisher
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition, partition_location
from civiclake.home import Home
from hospital_lakehouse.market.directory.identity import identify
from hospital_lakehouse.market.medicare.rates import current_rates
from hospital_lakehouse.market.store.versions import Versions
from hospital_lakehouse.market.tables.declarations import of_kind
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import Run, registered_runs

# No measured question reads a copy's other tables, so those are only registered.
READ_OF_EVERY_HOSPITAL = {
    f"market_{name}" for name in ("common_price", "line_total", "payer_pair", "run_plan")
}


def copy_prices(home: Home, total: int) -> list[str]:
    """Copy the home's hospitals until there are `total`. Gives the ids of the originals."""
    with home.lake() as lake:
        runs = registered_runs(lake.catalog)
        copies = [(run, _copy(run, n)) for n, run in zip(range(total - len(runs)), cycle(runs))]
        hospitals = identify(lake, [copy for _, copy in copies], {})
        versions = Versions(home.market_settings(), current_rates(lake), hospitals)
        partitions = []
        for table in of_kind("stored"):
            stored = {each.values[0]: each for each in lake.catalog.partitions(table.table)}
            for run, copy in copies:
                if original := stored.get(run.publisher_id):
                    version = versions.of_partition(table, copy)
                    partitions.append(_copy_partition(lake, original, copy, version))
        for _, copy in copies:
            parameters = {"run": msgspec.json.encode(copy).decode(), "manifest_digest": ""}
            partitions.append(
                replace(copy.partition(models()["hospital_file"]), parameters=parameters)
            )
        lake.catalog.register(partitions)
    return [run.publisher_id for run in runs]


def _copy(run: Run, number: int) -> Run:
    name = publisher(number)
    run_id = hashlib.sha256(name.encode()).hexdigest()
    address = f"{number} Seeded Way, Seedville, {run.state}"
    names = {"publisher_id": name, "hospital_name": name, "locations": [name]}
    return replace(run, run_id=run_id, npis=[], addresses=[address], **names)


def _copy_partition(lake: Lake, original: Partition, run: Run, version: str) -> Partition:
    own = dict.fromkeys(("publisher_id", "hospital_name", "content_id"), run.publisher_id)
    parameters = {"run_id": run.run_id, "version": version}
    location = f"{partition_location(original.table, [run.publisher_id])}/copy"
    if "rows" in original.parameters:
        rows = [row | own for row in msgspec.json.decode(original.parameters["rows"])]
        parameters["rows"] = msgspec.json.encode(rows).decode()
    elif original.table.folder in READ_OF_EVERY_HOSPITAL:
        table = pq.ParquetFile(lake.storage.uri(original.file_keys[0])).read()
        ids = pa.repeat(run.publisher_id, len(table))
        table = table.drop_columns("publisher_id").append_column("publisher_id", ids)
        (folder := Path(lake.storage.uri(location))).mkdir(parents=True)
        pq.write_table(table, folder / original.files[0], compression="zstd", store_schema=False)
    return replace(original, values=(run.publisher_id,), location=location, parameters=parameters)

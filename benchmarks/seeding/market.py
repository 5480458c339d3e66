"""A market of many hospitals of real size, from a few whose prices are already stored.

Each copy is a run in the catalog with its own stored prices. It has no models, which no question
about the common services reads.
"""

import hashlib
import io
from itertools import cycle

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
    location = f"{partition_location(original.table, [run.publisher_id])}/copy"
    parameters = {"run_id": run.run_id, "version": version}
    copy = replace(original, values=(run.publisher_id,), location=location, parameters=parameters)
    content = lake.storage.read(original.file_keys[0])
    # The contracts are large, and no measured question reads those of a copy.
    if not original.table.name.endswith("_contract"):
        rows = pq.read_table(pa.BufferReader(content))
        for name in {"publisher_id", "hospital_name", "content_id"} & set(rows.column_names):
            own = pa.repeat(run.publisher_id, len(rows))
            rows = rows.set_column(rows.column_names.index(name), rows.field(name), own)
        pq.write_table(rows, written := io.BytesIO(), compression="zstd", store_schema=False)
        lake.storage.write(copy.file_keys[0], written.getvalue())
    return copy

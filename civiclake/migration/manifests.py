"""Give each hospital run's manifest, and its entry in the catalog, the fields that it lacks.

Release 0.1.0 listed no partitions and stored URLs whole. Neither release kept the hospital's
addresses with the run. A damaged manifest is left as it is, for `hospital verify` to report.
"""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from catalog_layout.errors import LostCatalogError, MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table
from hospital_lakehouse.models.declarations import PARTITION_KEYS, SOURCE_FILE_ID, models
from hospital_lakehouse.runs.catalog import MANIFESTS, manifest_key
from hospital_lakehouse.runs.manifest import StoredManifest
from source_files.download.credentials import with_public_links

Fields = dict[str, Any]
# What a run lacks, as it stands where its manifest is damaged. A rebuild mends it.
_UNKNOWN: Fields = {"hospital_name": None, "addresses": [], "npis": [], "state": None, "rates": 0}


def migrate(lake: Lake) -> None:
    registered = {}
    with suppress(LostCatalogError):  # `catalog rebuild` will restore it from the manifests.
        partitions = lake.catalog.partitions(models()["hospital_file"].table)
        registered = {manifest_key(each.values[0], each.values[-1]): each for each in partitions}
    for key in sorted({*registered, *(file.key for file in lake.storage.list(MANIFESTS))}):
        entry = registered.get(key)
        try:
            old = StoredManifest.read(lake.storage, key)
        except (MissingFileError, ValueError):
            _complete_entry(lake, entry)
            continue
        new = old if "addresses" in old.body["run"] else _completed(lake, old)
        # The catalog comes first: from the old manifest, a second try gets the same digest.
        if entry and new is not old and entry.parameters["manifest_digest"] == old.digest:
            lake.catalog.register([replace(entry, parameters=new.partitions[-1].parameters)])
        else:
            _complete_entry(lake, entry)
        if new is not old:
            lake.storage.write(key, new.encode())


def _complete_entry(lake: Lake, entry: Partition | None) -> None:
    if entry and "addresses" not in (run := msgspec.json.decode(entry.parameters["run"])):
        run = _UNKNOWN | {"content_sha256": run["source_file_id"]} | run
        parameters = entry.parameters | {"run": msgspec.json.encode(run).decode()}
        lake.catalog.register([replace(entry, parameters=parameters)])


def _completed(lake: Lake, old: StoredManifest) -> StoredManifest:
    body, run = old.body, old.body["run"]
    known = body["envelope"] | {"rates": body["models"]["stg_payer_rate"]["rows"]}
    added = {name: known.get(name, unknown) for name, unknown in _UNKNOWN.items()}
    added["content_sha256"] = run.get("content_sha256") or _content_sha256(lake, body)
    admission = body["admission"] | {"name": with_public_links(body["admission"]["name"])}
    partitions = body.get("partitions") or msgspec.to_builtins(_partitions(body))
    changes = {"run": run | added, "admission": admission, "partitions": partitions, "format": 2}
    return replace(old, body=body | changes)


def _content_sha256(lake: Lake, body: Fields) -> str:
    """Release 0.1.0 kept the digest of an unpacked file in `hospital_file` alone."""
    import pyarrow.parquet as pq

    unpacked, key = None, body["artifacts"]["hospital_file"]["path"]
    with lake.scratch() as scratch, suppress(MissingFileError, ValueError):
        [row] = pq.ParquetFile(lake.storage.local_path(key, scratch)).read().to_pylist()
        unpacked = row["unpacked_sha256"]
    return unpacked or body["run"]["source_file_id"]


def _partitions(body: Fields) -> list[Partition]:
    """Release 0.1.0 listed only the files, in the order of their registration."""
    values, partitions = tuple(body["run"][key.name] for key in PARTITION_KEYS), []
    for name, artifact in body["artifacts"].items():
        location, _, file_name = artifact["path"].rpartition("/")
        tributary, bucket, *_ = location.split("/")
        dropped_since = Table(tributary, bucket, name, (SOURCE_FILE_ID,), PARTITION_KEYS)
        table = models()[name].table if name in models() else dropped_since
        partitions.append(Partition(table, values, location, (file_name,)))
    return partitions

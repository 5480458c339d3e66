"""Thousands of publishers from one real run, by respelling its ids in every file and record.

Ids have a fixed width, and the run's Parquet is first rewritten without compression, so that an
id can be replaced in its bytes.
"""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import psycopg
import pyarrow.parquet as pq

from catalog_layout.schema.partitions import Partition
from civiclake.demo import SAMPLES
from civiclake.home import Home
from civiclake.postgres.databases import dagster_database
from hospital_lakehouse.intake.record import record_key
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.manifest import Manifest, StoredManifest
from hospital_lakehouse.runs.verification import read_manifest

SAMPLE = SAMPLES / "birch-harbor.tall.csv"


def publisher(number: int) -> str:
    return f"seeded-{number:05}"


def price_file(publisher_id: str) -> bytes:
    """Each hospital has a name, and so bytes, of its own."""
    return SAMPLE.read_bytes().replace(b"Birch Harbor", publisher_id.encode())


def copy_run(home: Home, original: str, others: Sequence[str]) -> None:
    """Publish the original's only run under each other id, and put that in Dagster's history."""
    copy_files(home, original, others)
    script = Path(__file__).with_name("copy_history.sql").read_text()
    with psycopg.connect(dagster_database(home.postgres_url())) as db:
        psycopg.ClientCursor(db).execute(script, {"original": original, "others": list(others)})


def copy_files(home: Home, original: str, others: Sequence[str]) -> None:
    root = home.path / "files"
    with home.lake() as lake:
        [run] = registered_runs(lake.catalog, [original])
        manifest = read_manifest(lake, run).manifest
        files = _files_of(manifest, root)
        lake.catalog.register([p for key in others for p in _copy(manifest, files, key, root)])


def _files_of(manifest: Manifest, root: Path) -> dict[str, bytes]:
    record = record_key(manifest.run.publisher_id)
    files = {key: (root / key).read_bytes() for key in (record, manifest.source.path)}
    for artifact in manifest.artifacts.values():
        plain, table = io.BytesIO(), pq.ParquetFile(root / artifact.path).read()
        pq.write_table(table, plain, compression="none", write_statistics=False, store_schema=False)
        files[artifact.path] = plain.getvalue()
    return files


def _copy(
    original: Manifest, files: Mapping[str, bytes], publisher_id: str, root: Path
) -> list[Partition]:
    spellings = [(old.encode(), new.encode()) for old, new in _spellings(original, publisher_id)]

    def respelled(content: bytes) -> bytes:
        for old, new in spellings:
            content = content.replace(old, new)
        return content

    written = {respelled(key.encode()).decode(): respelled(file) for key, file in files.items()}
    body = msgspec.json.decode(respelled(msgspec.json.encode(original)))
    for name, artifact in body["artifacts"].items():
        content = written[artifact["path"]]
        artifact.update(size_bytes=len(content), sha256=hashlib.sha256(content).hexdigest())
        body["models"][name]["size_bytes"] = len(content)
    stored = StoredManifest.holding(msgspec.convert(body, Manifest))
    run = stored.manifest.run
    written[run.manifest_key] = stored.encode()
    for key, content in written.items():
        (root / key).parent.mkdir(parents=True, exist_ok=True)
        (root / key).write_bytes(content)
    return stored.partitions


def _spellings(original: Manifest, publisher_id: str) -> Iterator[tuple[str, str]]:
    old = original.archived
    digest = hashlib.sha256(price_file(publisher_id)).hexdigest()
    new = msgspec.structs.replace(old, publisher_id=publisher_id, source_file_id=digest)
    yield old.archive_key, new.archive_key
    yield old.source_file_id, new.source_file_id
    yield original.run.run_id, identity.run_id(new, LoadOptions())
    yield identity.key_prefix(old), identity.key_prefix(new)
    yield old.publisher_id, new.publisher_id

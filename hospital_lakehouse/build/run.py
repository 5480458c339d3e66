"""Build one run in scratch: read, model, check, describe. Nothing is published here."""

import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from catalog_layout.errors import MissingFileError
from hospital_lakehouse.build import summary
from hospital_lakehouse.build.engine import connect, open_engine
from hospital_lakehouse.build.modeler import Modeler
from hospital_lakehouse.build.parquet import ModelFile
from hospital_lakehouse.build.rejection import create_rejection_table
from hospital_lakehouse.models.declarations import PARTITION_KEYS, SOURCE_FILE_ID, Extent, models
from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.options import USUAL_PACKING_RATIO, EngineSettings
from hospital_lakehouse.readers.envelope import Envelope
from hospital_lakehouse.readers.price_file import encoding_of, find_price_file, reader_for
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.catalog import Run
from hospital_lakehouse.runs.incoming import IncomingFile
from hospital_lakehouse.runs.manifest import Artifact, Manifest
from source_files.digests import sha256_of
from source_files.unpack import SourceFile


def build_run(
    path: Path, incoming: IncomingFile, settings: EngineSettings, scratch: Path
) -> tuple[Manifest, dict[str, Path]]:
    """The run's manifest, and each model's Parquet file."""
    started, thread_started = time.perf_counter(), time.thread_time()
    archived, options, inspection = incoming.archived, incoming.options, Inspection()
    file = find_price_file(path, archived.name)
    encoding = encoding_of(file, options.encoding, inspection)
    reader = reader_for(file, encoding, inspection, partial(connect, settings, scratch), scratch)
    envelope = reader.envelope
    run = _new_run(incoming, envelope)
    constants = {
        "key_prefix": identity.key_prefix(archived),
        "template_generation": envelope.generation,
        "file_layout": envelope.layout,
    }
    with open_engine(settings, scratch, constants) as engine, ExitStack() as open_files:
        connection = engine.connection
        files = _model_files(run, file, scratch, open_files)
        modeler = Modeler(files, reader.places, inspection)
        create_rejection_table(connection)

        for stage in reader.stages(settings.batch_scale, settings.threads or 1):
            engine.run_batches(stage, modeler.run, options.on_progress)
        modeler.open_written(connection)
        rejections = summary.count_rejections(connection, modeler, inspection)
        modeler.run(connection, Extent.FILE)
        content = file.sha256() if file.container else run.content_sha256
        run = replace(run, rates=modeler.rows("stg_payer_rate"), content_sha256=content)
        if reader.unended_row and (earlier := _raw_files_before(run, incoming, scratch)):
            summary.inspect_unended_row(connection, reader.unended_row, earlier, inspection)
        findings = summary.inspect_whole_file(connection, envelope, run, inspection)
        summary.describe_file(connection, run, archived, envelope, encoding, modeler, rejections)
        modeler.run(connection, Extent.SUMMARY)

        # This closes the last files, so it comes before they are hashed.
        metrics = {name: modeler.metrics(model) for name, model in models().items()}
        manifest = Manifest(
            run=run,
            inspection_fingerprint=identity.inspection_fingerprint(),
            archived=archived,
            source=Artifact(archived.archive_key, archived.size_bytes, archived.source_file_id),
            artifacts={name: _artifact(run, name, file.path) for name, file in files.items()},
            envelope=envelope,
            inspection=findings,
            rejections=rejections,
            models=metrics,
            duckdb=engine.report(),
            seconds=round(time.perf_counter() - started, 3),
            serial_seconds=round(time.thread_time() - thread_started, 3),
        )
    return manifest, {name: file.path for name, file in files.items()}


def _new_run(incoming: IncomingFile, envelope: Envelope) -> Run:
    archived, options = incoming.archived, incoming.options
    return Run(
        publisher_id=archived.publisher_id,
        period=envelope.period,
        file_version=envelope.file_version,
        run_id=incoming.run_id(),
        source_file_id=archived.source_file_id,
        as_of=identity.as_of(archived, options),
        stated_encoding=options.encoding,
        transformation_fingerprint=identity.transformation_fingerprint(),
        admitted_at=archived.admitted_at,
        built_at=datetime.now(UTC),
        locations=envelope.locations,
        hospital_name=envelope.hospital_name,
        addresses=envelope.addresses,
        npis=envelope.npis,
        state=envelope.state,
        rates=0,
        content_sha256=archived.source_file_id,
        **incoming.placement(envelope)._asdict(),
    )


def _model_files(
    run: Run, source: SourceFile, scratch: Path, open_files: ExitStack
) -> dict[str, ModelFile]:
    constants = {key.name: getattr(run, key.name) for key in (SOURCE_FILE_ID, *PARTITION_KEYS)}
    size = source.path.stat().st_size * (USUAL_PACKING_RATIO if source.container else 1)
    return {
        name: open_files.enter_context(closing(ModelFile(model, scratch, constants, size)))
        for name, model in models().items()
    }


def _raw_files_before(run: Run, incoming: IncomingFile, scratch: Path) -> list[Path]:
    """The raw models of the publisher's previous file, if it has one and they are in place."""
    with suppress(MissingFileError):
        if before := incoming.run_before(run):
            raw = (before.partition(model) for model in models().values() if model.layer == "raw")
            return [incoming.lake.storage.local_path(each.file_keys[0], scratch) for each in raw]
    return []


def _artifact(run: Run, model: str, path: Path) -> Artifact:
    [key] = run.partition(models()[model]).file_keys
    return Artifact(key, path.stat().st_size, sha256_of(path))

"""The same price file in another gzip or zip is no new file."""

from contextlib import suppress
from pathlib import Path

from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.intake.archive import Admission, find_admission, read_sha256
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import Run, history, registered_runs
from hospital_lakehouse.runs.offers import removed_files
from source_files.identify import HEAD_BYTES, Format, identify_head


def first_copy(lake: Lake, admission: Admission) -> Admission:
    """The loaded or removed file that unpacks to the same bytes, or else this one."""
    publisher_id = admission.publisher_id
    loaded = history(registered_runs(lake.catalog, [publisher_id]))
    if any(run.source_file_id == admission.source_file_id for run in loaded):
        return admission
    known = {content: digest for digest, content in removed_files(lake, publisher_id).items()}
    known |= {content_sha256(lake, run): run.source_file_id for run in loaded}
    if known:
        with suppress(*REFUSALS, MissingFileError):  # The build will say what is wrong with it.
            if digest := known.get(_unpacked_sha256(lake, admission)):
                return find_admission(lake, publisher_id, digest)
    return admission


def content_sha256(lake: Lake, run: Run) -> str:
    """The digest of a run's price file, unpacked."""
    if run.content_sha256:
        return run.content_sha256
    import pyarrow.parquet as pq  # The first release kept it in hospital_file alone.

    [key] = run.partition(models()["hospital_file"]).file_keys
    with lake.scratch() as scratch, suppress(MissingFileError, OSError, ValueError):
        [row] = pq.ParquetFile(lake.storage.local_path(key, scratch)).read().to_pylist()
        return row["unpacked_sha256"] or run.source_file_id
    return run.source_file_id


def digests_of_copy(path: Path) -> list[str]:
    """That of the user's file and, if it is packed, that of the price file in it."""
    from hospital_lakehouse.readers.price_file import find_price_file, unpacked_sha256

    digests = [read_sha256(path)]
    with suppress(*REFUSALS):
        digests += filter(None, [unpacked_sha256(find_price_file(path, path.name))])
    return digests


def _unpacked_sha256(lake: Lake, admission: Admission) -> str:
    with lake.storage.open(admission.archive_key) as stream:
        if identify_head(stream.read(HEAD_BYTES)) not in (Format.GZIP, Format.ZIP):
            return admission.source_file_id
    from hospital_lakehouse.readers.price_file import find_price_file, unpacked_sha256

    with lake.scratch() as scratch:
        path = lake.storage.local_path(admission.archive_key, scratch)
        return unpacked_sha256(find_price_file(path, admission.name)) or admission.source_file_id

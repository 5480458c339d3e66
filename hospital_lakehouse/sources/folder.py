"""Load a folder of price files: publishers side by side, and each one's files in turn."""

import re
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import as_completed
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.ingest import LoadResult, ingest
from hospital_lakehouse.intake.inbox.watch import files_under
from hospital_lakehouse.intake.publishers import MAX_ID_LENGTH
from hospital_lakehouse.intake.record import Offer, changing_record
from hospital_lakehouse.options import USUAL_PACKING_RATIO, EngineSettings, LoadOptions
from hospital_lakehouse.runs.catalog import current, registered_runs
from hospital_lakehouse.sources.load_pool import LoadPool
from source_files.decode import without_accents

PACKED_ENDINGS = (".gz", ".zip")
ENDINGS = (".csv", ".json", *PACKED_ENDINGS)
# CMS has a file named `<ein>_<hospital-name>_standardcharges.<csv or json>`.
_AFTER_THE_NAME = re.compile(r"([_ -]standard[_ -]?charges)?(\.(csv|json|gz|zip))*$", re.IGNORECASE)


class FolderFile(msgspec.Struct):
    """A file of the folder. Once it is done, it has a result or a refusal."""

    path: Path
    publisher_id: str
    modified: float
    work: int
    """About its unpacked size."""
    share_done: float = 0
    result: LoadResult | None = None
    refusal: str = ""
    note: str = ""


def price_files_in(folder: Path, publisher_id: str | None = None) -> list[FolderFile]:
    """Each file's publisher is the one given, or else named after its subfolder, or itself."""
    paths = sorted(path for path in files_under(folder) if path.name.lower().endswith(ENDINGS))
    if not paths:
        raise HospitalError(f"{folder} holds no file whose name ends in {', '.join(ENDINGS)}.")
    files = []
    for path in paths:
        status = path.stat() if path.exists() else path.lstat()
        ratio = USUAL_PACKING_RATIO if path.name.lower().endswith(PACKED_ENDINGS) else 1
        owner = publisher_id or _as_id(path.relative_to(folder).parts[0])
        files.append(FolderFile(path, owner, status.st_mtime, status.st_size * ratio))
    return files


def load_folder(
    lake: Lake,
    files: list[FolderFile],
    options_of: Callable[[str], LoadOptions],
    engine: EngineSettings,
    on_progress: Callable[[], None] = lambda: None,
) -> None:
    """Give each file its result. A file that is refused does not stop the others."""
    # Ids that differ only in case go in turn too, so that the second is refused.
    in_turn = defaultdict(list)
    for file in sorted(files, key=lambda file: file.modified):
        in_turn[file.publisher_id.lower()].append(file)

    def load(file: FolderFile, **changes: bool) -> None:
        def report(share: float) -> None:
            file.share_done = max(file.share_done, share)
            on_progress()

        try:
            options = replace(options_of(file.publisher_id), on_progress=report, **changes)
            file.result = pool.load(partial(ingest, lake, file.path, file.publisher_id), options)
        except REFUSALS as error:
            file.result, file.refusal = None, str(error)
        report(1)

    def load_publisher(own: list[FolderFile]) -> None:
        for file in own:
            load(file)
        if len(own) > 1:
            _settle_current(lake, own, partial(load, restores=True))

    # The largest go first, so that none of them is left to run alone at the end.
    queue = sorted(in_turn.values(), key=lambda own: -sum(file.work for file in own))
    with LoadPool(lake, engine, len(queue)) as pool:
        for task in as_completed([pool.submit(load_publisher, own) for own in queue]):
            task.result()


def _settle_current(
    lake: Lake, files: list[FolderFile], make_current: Callable[[FolderFile], None]
) -> None:
    """Of the files that share the current file's date, the one modified last becomes current."""
    loaded = [(file, file.result) for file in files if file.result]
    if not loaded:
        return
    publisher_id = loaded[0][0].publisher_id
    shown = current(registered_runs(lake.catalog, [publisher_id]))[publisher_id]
    tied = [(f, r) for f, r in loaded if r.manifest.run.effective_date == shown.effective_date]
    digests = [result.manifest.run.source_file_id for _, result in tied]
    # A choice that the user has made with --replace stands, until the folder has something new.
    has_news = not all(result.reused for _, result in tied)
    if len(set(digests)) > 1 and shown.source_file_id in digests and has_news:
        *others, (latest, result) = tied
        if digests[-1] != shown.source_file_id:  # It was loaded before the others arrived.
            make_current(latest)
        if latest.result:
            shown = result.manifest.run
            latest.note = _why_current(latest, [file for file, _ in others])
    with changing_record(lake, publisher_id) as record:
        # The files were offered together, so an older one that happened to load last is no news.
        if not record.refusal and any(r.manifest.run == shown for _, r in loaded):
            record.offer = Offer(shown.source_file_id)
    for file, result in loaded:
        is_current = result.manifest.run.source_file_id == shown.source_file_id
        file.result = file.result and replace(file.result, is_current=is_current)


def _why_current(latest: FolderFile, others: list[FolderFile]) -> str:
    reason = "it was modified last"
    if latest.modified == others[-1].modified:
        reason = "they were modified at the same time, and its name comes last"
    names = ", ".join(file.path.name for file in others)
    return f"it has the same date as {names}. This file is current, because {reason}."


def _as_id(name: str) -> str:
    plain = without_accents(_AFTER_THE_NAME.sub("", name))
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", plain).strip("-_.")[:MAX_ID_LENGTH] or name

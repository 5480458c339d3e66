"""What a load writes to the publisher's record: that the file was offered, and how that ended."""

from collections.abc import Iterator
from contextlib import contextmanager

from hospital_lakehouse.errors import FILE_FAULTS, REFUSALS
from hospital_lakehouse.intake.record import (
    ArchivedFile,
    Offer,
    PublisherRecord,
    Refusal,
    save_record,
)
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.incoming import IncomingFile


@contextmanager
def recorded_offer(record: PublisherRecord, incoming: IncomingFile) -> Iterator[None]:
    """Store the offer first, so that a retry finds it after a crash. The caller stores the rest."""
    archived, options = incoming.archived, incoming.options
    digest = archived.source_file_id
    file = record.files[digest]
    # Loading an old file again does not mend a newer one, so that one's refusal must stand.
    is_news = not incoming.is_repeat or record.refused in (None, digest)
    if is_news:
        record.offer = Offer(digest, options.replaces, options.restores)
    if not incoming.is_repeat:
        file.unfinished_loads += 1
    save_record(incoming.lake, record)
    try:
        yield
    except REFUSALS as error:
        terms = terms_of(archived, options) if isinstance(error, FILE_FAULTS) else ""
        file.refusal, file.unfinished_loads = Refusal.of(error, terms), 0
        if is_news:
            record.refused = digest
        raise
    file.refusal, file.removed, file.unfinished_loads = None, None, 0
    if is_news:
        record.refused = None


def terms_of(archived: ArchivedFile, options: LoadOptions) -> str:
    """What decides whether a file is refused. Under the same terms it would be refused again."""
    return f"{identity.run_id(archived, options)} {options.rejection_limit()}"

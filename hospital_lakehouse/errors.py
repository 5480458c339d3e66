"""Why a hospital's file, or a stored run, is refused."""

from collections.abc import Mapping, Sequence

from source_files.errors import SourceError


class HospitalError(Exception):
    """Bad input or a damaged store. The message names the file, the place and the cause."""


class UnreadableFileError(HospitalError):
    """The file is not a CMS price file, or is cut off, malformed or past a limit."""


class OtherHospitalError(HospitalError):
    """The file is about another hospital than the publisher's current file."""


class HeldFileError(HospitalError):
    """The file has lost most of the current file's rates, so it waits for the user to accept it."""


class OutOfMemoryError(HospitalError):
    """The build needs more than its memory limit, in a step that cannot spill to disk."""


class DamagedRunError(HospitalError):
    """A manifest, a Parquet file or an archived source is not what was recorded."""


class DamagedRecordError(HospitalError):
    """A publisher's record cannot be read."""


class ContractError(HospitalError):
    """Rows broke a contract, so nothing was published. `rows` shows some of them."""

    def __init__(self, message: str, rows: Sequence[Mapping[str, object]] = ()) -> None:
        super().__init__(message)
        self.rows = rows


class TooManyRejectedError(ContractError):
    """The publisher got more rows wrong than `max_rejected` allows."""


class BrokenInvariantError(ContractError):
    """Our own models are wrong. No threshold excuses that."""

    def __init__(self, model: str, contract: str, rows: Sequence[Mapping[str, object]]) -> None:
        example = f" For example: {str(rows[0])[:300]}" if rows else ""
        super().__init__(
            f"{model} breaks its contract {contract}, so nothing was published. This is a fault "
            f"of civiclake and not of the file.{example}",
            rows,
        )
        self.model = model
        self.contract = contract


REFUSALS = (HospitalError, SourceError)
"""What goes wrong with one file, and says nothing about the next."""
FILE_FAULTS = (UnreadableFileError, ContractError, OtherHospitalError, HeldFileError, SourceError)
"""The file's own faults. Any other refusal, such as for a full disk, is worth another try."""

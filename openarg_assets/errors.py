"""What can go wrong in the raw layer, and the category under which a failure is recorded."""

from enum import StrEnum

from source_files.download.errors import DownloadError, Failure
from source_files.errors import LimitError, MemoryLimitError, SourceError, UnsupportedFormatError


class ErrorCategory(StrEnum):
    """The values of `cached_datasets.error_category`."""

    DOWNLOAD_NETWORK = "download_network"
    DOWNLOAD_HTTP_ERROR = "download_http_error"
    POLICY_FORBIDDEN_ADDRESS = "policy_forbidden_address"
    POLICY_TOO_LARGE = "policy_too_large"
    HTML_AS_DATA = "html_as_data"
    UNSUPPORTED_FORMAT = "unsupported_format"
    EMPTY = "empty"
    PARSE_ERROR = "parse_error"
    FAILED_AUDIT = "failed_audit"
    OUT_OF_MEMORY = "out_of_memory"
    SOURCE_CHANGED = "source_changed"
    INTERRUPTED = "interrupted"
    TABLE_MISSING = "table_missing"
    DATABASE = "database"
    DISK_FULL = "disk_full"
    UNKNOWN = "unknown"


class RawLayerError(Exception):
    """Bad input, or a state that the user must mend. The message names the place and the cause."""

    def __init__(self, message: str, category: ErrorCategory = ErrorCategory.UNKNOWN) -> None:
        super().__init__(message)
        self.category = category


class DatabaseUnavailableError(RawLayerError):
    """Postgres is out of reach or out of disk: no fault of the resource that was being landed."""


class BusyError(RawLayerError):
    """Another session kept using a table or view for longer than we wait to replace it."""


class MartError(RawLayerError):
    """A mart cannot be read or built. Its last good table is untouched."""


_DOWNLOAD_CATEGORIES = {
    Failure.BAD_URL: ErrorCategory.POLICY_FORBIDDEN_ADDRESS,
    Failure.PRIVATE_ADDRESS: ErrorCategory.POLICY_FORBIDDEN_ADDRESS,
    Failure.TOO_LARGE: ErrorCategory.POLICY_TOO_LARGE,
    Failure.CONNECTION: ErrorCategory.DOWNLOAD_NETWORK,
    Failure.TLS: ErrorCategory.DOWNLOAD_NETWORK,
    Failure.TIMEOUT: ErrorCategory.DOWNLOAD_NETWORK,
    Failure.TRUNCATED: ErrorCategory.DOWNLOAD_NETWORK,
    Failure.DISK_FULL: ErrorCategory.DISK_FULL,
}


def category_of(error: BaseException) -> ErrorCategory:
    """The category of anything that a landing raises."""
    match error:
        case RawLayerError():
            return error.category
        case DownloadError():
            return _DOWNLOAD_CATEGORIES.get(error.failure, ErrorCategory.DOWNLOAD_HTTP_ERROR)
        case MemoryLimitError() | MemoryError():
            return ErrorCategory.OUT_OF_MEMORY
        case LimitError():
            return ErrorCategory.POLICY_TOO_LARGE
        case UnsupportedFormatError():
            return ErrorCategory.UNSUPPORTED_FORMAT
        case SourceError():
            return ErrorCategory.PARSE_ERROR
    return ErrorCategory.UNKNOWN

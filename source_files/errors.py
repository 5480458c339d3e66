"""What is raised when a file cannot be fetched, unpacked or read."""


class SourceError(Exception):
    """Bad input. The message names the file, the place and the cause."""


class LimitError(SourceError):
    """The input is past a stated limit of size, ratio or nesting."""


class MemoryLimitError(LimitError):
    """Reading the file takes more memory than its reader was allowed."""


class UnsupportedFormatError(SourceError):
    """The file may be sound, but it is empty or not of a kind that holds tables."""


class MetadataError(UnsupportedFormatError):
    """The file describes data, as a schema or a catalog's record does, and holds none."""

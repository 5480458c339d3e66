"""What the catalog refuses, and why; and how messages count things."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


class CatalogError(Exception):
    """Bad input or an unusable store. The message names the place and the cause."""


class DeclarationError(CatalogError):
    """A name, a type or a change of a table that is not allowed."""


class UnknownTableError(CatalogError):
    """No table has that name."""


class UnknownPartitionError(CatalogError):
    """No partition has those values."""


class SchemaMismatchError(CatalogError):
    """Data does not fit its table's declaration."""


class PartitionConflictError(CatalogError):
    """The partition is already registered with other content."""


class MissingFileError(CatalogError):
    """The lake has no file under that key."""


class LostCatalogError(CatalogError):
    """The lake has commit records, and its catalog is new."""


class NewerFormatError(CatalogError):
    """A store was written by a later release."""

    def __init__(self, store: str, found: int, supported: int) -> None:
        super().__init__(
            f"{store} has format version {found}, and this release reads up to {supported}. "
            "Upgrade civiclake."
        )


class QueryError(CatalogError):
    """A SQL query could not be run."""

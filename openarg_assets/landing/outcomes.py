"""What a landing is given, and what it gives back."""

import shlex
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import msgspec

from openarg_assets.names import resource_identity
from source_files.tables.table import PARSER_VERSION

if TYPE_CHECKING:
    from source_files.unpack import SourceFile

LINEAGE_COLUMNS = (
    "_ingest_row_id",
    "_source_url",
    "_source_file_hash",
    "_parser_version",
    "_collector_version",
    "_ingested_at",
)
SURPLUS_COLUMN = "_surplus"
ResourceStatus = Literal["failed", "held", "pending", "ready", "skipped", "unlisted"]
UPGRADE_WARNING = "upgrade"
"""The kind of the warning that this release reads a file differently from an earlier one."""


class Lineage(msgspec.Struct, frozen=True):
    source_url: str
    source_file_hash: str
    collector_version: str
    parser_version: str = PARSER_VERSION


class Arrival(msgspec.Struct, frozen=True, dict=True):
    """A resource's file, and where it came from."""

    portal: str
    source_id: str
    file: "SourceFile"
    source_url: str
    sha256: str | None = None
    """Given by whoever made `file` as a private copy; otherwise the landing hashes it."""
    title: str = ""
    """Names the tables when they first land. The source id serves if it is blank."""
    by_hand: bool = False
    """No crawl vouches for such a resource, so cleanup never takes its live version."""
    is_download: bool = False
    """Nobody has looked at a download, so it is audited before it goes live."""
    max_rows_lost: float = 0.5
    """The share of the live rows that a download may lack without being held."""

    @cached_property
    def identity(self) -> str:
        return resource_identity(self.portal, self.source_id)


class LandedTable(msgspec.Struct, frozen=True):
    """A resource's table, or that of one of its sheets or members."""

    identity: str
    table: str
    view: str
    version: int | None
    """None for a `cache_*` table, which has no history."""
    rows: int
    rows_set_aside: int = 0
    notes: list[str] = []
    """What the readers did as a matter of routine."""
    warnings: list[str] = []
    """What they could not settle, and the user should look at."""
    warning_kinds: list[str] = []
    """The cause of each of the `warnings`, for a table that has just been read."""
    view_blocked_by: list[str] = []


class Hold(msgspec.Struct, frozen=True):
    """A download that is stored but not live, named by its first table."""

    identity: str
    version: int
    reason: str
    command: str
    """What the user runs to make it live."""

    @classmethod
    def of(cls, identity: str, version: int, reason: str) -> "Hold":
        command = f"civiclake raw promote {shlex.quote(identity)} {version}"
        return cls(identity, version, reason, command)

    def __str__(self) -> str:
        return f"{self.reason}, so it is held. If it is right, run `{self.command}`"


class Landing(msgspec.Struct, frozen=True):
    """The outcome of one landing."""

    status: Literal["landed", "unchanged", "held", "promoted"]
    tables: list[LandedTable]
    """The live tables or, if the file is held, those that it gave."""
    retired: list[str] = []
    """Identities of the sheets or members that the file no longer has."""
    skipped: list[str] = []
    """The sheets and members that hold no table."""
    hold: Hold | None = None
    rolled_back: bool = False
    """The file is unchanged, and `raw promote` has put another version in its place."""

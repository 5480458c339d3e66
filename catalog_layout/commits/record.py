"""The commit record: the partitions that one write made, with its writer's manifest as payload.

A hospital run, a mart and a partition of a user's table each leave one, and the catalog can be
rebuilt from them alone. In the file, the payload's fields stand beside the record's own.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from catalog_layout.errors import MissingFileError, counted
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table
from catalog_layout.storage.interface import Storage
from catalog_layout.storage.versioned import json_digest, require_known_format

COMMIT_FORMAT = 2

CommitStatus = Literal["prepared", "success"]

_DIGEST = "manifest_body_sha256"


class Commit(msgspec.Struct, frozen=True, dict=True):
    body: dict[str, Any]
    """All that the digest covers: the payload and the partitions, but not the status."""
    status: CommitStatus = "success"

    @classmethod
    def of(cls, partitions: Sequence[Partition], payload: Mapping[str, Any] | None = None) -> Self:
        body = {**(payload or {}), "format": COMMIT_FORMAT, "partitions": list(partitions)}
        return cls(msgspec.to_builtins(body))

    @classmethod
    def read(cls, storage: Storage, key: str) -> Self:
        """Raises MissingFileError, or ValueError unless the file is just what `encode` gave."""
        return cls.decode(storage.read(key), storage.uri(key))

    @classmethod
    def find(cls, storage: Storage, key: str) -> Self | None:
        """None if it is missing or damaged."""
        with suppress(MissingFileError, ValueError):
            return cls.read(storage, key)
        return None

    @classmethod
    def decode(cls, content: bytes, name: str) -> Self:
        require_known_format(content, COMMIT_FORMAT, name)
        body = msgspec.json.decode(content)
        digest = body.pop(_DIGEST, None)
        commit = cls(body, msgspec.convert(body.pop("status", None), CommitStatus))
        if digest != commit.digest:
            raise ValueError("its body does not match its digest")
        if commit.status == "success" and commit.encode() != content:
            raise ValueError("its bytes have changed")
        return commit

    def encode(self) -> bytes:
        fields = {"status": self.status, _DIGEST: self.digest, **self.body}
        return msgspec.json.format(msgspec.json.encode(fields), indent=2) + b"\n"

    @cached_property
    def digest(self) -> str:
        return json_digest(self.body)

    @cached_property
    def partitions(self) -> list[Partition]:
        """In the order of registration. The last one makes the commit visible."""
        return _decode_partitions(self.body["partitions"])

    @property
    def superseded(self) -> list[Partition]:
        """Another tool's files that this commit has replaced. They stay where they are."""
        return _decode_partitions(self.body.get("superseded", ()))

    @property
    def file_keys(self) -> list[str]:
        return [key for partition in self.partitions for key in partition.file_keys]

    def with_status(self, status: CommitStatus) -> Self:
        return replace(self, status=status)


class Written(NamedTuple):
    status: Literal["written", "replaced", "unchanged"]
    partition: Partition
    rows: int

    def __str__(self) -> str:
        return f"{self.status}: {self.partition}, {counted(self.rows, 'row')}"


def _decode_partitions(listed: Sequence[dict[str, Any]]) -> list[Partition]:
    with_tables = [
        {**fields, "table": _decode_table(msgspec.json.encode(fields["table"]))}
        for fields in listed
    ]
    return msgspec.convert(with_tables, list[Partition])


@lru_cache(maxsize=256)
def _decode_table(declaration: bytes) -> Table:
    """Thousands of records repeat a few declarations, and validating one is slow."""
    return msgspec.json.decode(declaration, type=Table)

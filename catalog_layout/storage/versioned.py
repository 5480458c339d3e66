"""Small JSON records in the lake. Each states its format, so that a newer one is not misread."""

import hashlib
from contextlib import suppress
from typing import TypeVar

import msgspec

from catalog_layout.errors import MissingFileError, NewerFormatError
from catalog_layout.storage.interface import Storage

T = TypeVar("T")


def read_record(storage: Storage, key: str, kind: type[T], supported: int) -> T:
    """Raises MissingFileError, NewerFormatError, or ValueError if the record is damaged."""
    content = storage.read(key)
    require_known_format(content, supported, storage.uri(key))
    return msgspec.json.decode(content, type=kind)


def find_record(storage: Storage, key: str, kind: type[T], supported: int) -> T | None:
    """None if it is missing or damaged."""
    with suppress(MissingFileError, ValueError):
        return read_record(storage, key, kind, supported)
    return None


def require_known_format(content: bytes, supported: int, name: str, field: str = "format") -> None:
    unparsed = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
    found = msgspec.json.decode(unparsed.get(field, b"1"), type=int)
    if found > supported:
        raise NewerFormatError(name, found, supported)


def json_digest(value: object) -> str:
    """The SHA-256 of its JSON, whatever the order of the keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()

"""Small JSON records in the lake. Each states its format, so that a newer one is not misread."""

import hashlib
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from catalog_layout.errors import MissingFileError, NewerFormatError
from catalog_layout.storage.interface import Storage

T = TypeVar("T")


def read_record(storage: Storage, key: str, kind: type[T], supported: int) -> T:
    """Raises MissingFileError, NewerFormatError, or ValueError if the record is damaged."""
    return decode_record(storage.read(key), kind, supported, storage.uri(key))


def find_record(storage: Storage, key: str, kind: type[T], supported: int) -> T | None:
    """None if it is missing or damaged."""
    with suppress(MissingFileError, ValueError):
        return read_record(storage, key, kind, supported)
    return None


def decode_record(
    content: bytes, kind: type[T], supported: int, name: str, version_field: str = "format"
) -> T:
    fields = msgspec.json.decode(content, type=dict[str, Any])
    found = msgspec.convert(fields.get(version_field, 1), int)
    if found > supported:
        raise NewerFormatError(name, found, supported)
    return msgspec.convert(fields, kind)


def json_digest(value: object) -> str:
    """The SHA-256 of its JSON, whatever the order of the keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()

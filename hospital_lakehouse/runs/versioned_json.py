"""Small JSON records in the lake. Each states its format, so that a newer one is not misread."""

from typing import TypeVar

import msgspec

from catalog_layout.errors import NewerFormatError

Record = TypeVar("Record")


class _Versioned(msgspec.Struct):
    format: int = 1


def decode_record(content: bytes, kind: type[Record], supported: int, name: str) -> Record:
    """Raises ValueError if the record is damaged."""
    found = msgspec.json.decode(content, type=_Versioned).format
    if found > supported:
        raise NewerFormatError(name, found, supported)
    return msgspec.json.decode(content, type=kind)

"""What civiclake.toml says of a portal's files: `[resources]` and `[size_caps]`."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec.structs import fields

from openarg_assets.errors import RawLayerError
from openarg_assets.names import PORTAL_ID, matches_pattern
from openarg_assets.portals.portal import Portal
from source_files.decode import checked_encoding
from source_files.tables.options import Dialect

ResourcePattern = Annotated[
    str,
    msgspec.Meta(
        pattern=rf"^({PORTAL_ID.pattern}::.|[^:]*\*)",
        description="must be portal::id, in which * stands for any text",
    ),
]


class ResourceOptions(Dialect, frozen=True, kw_only=True):
    may_shrink: bool = False
    """It loses rows by design, so a download is not held for that."""
    skip: bool = False
    """Harvests leave it alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for dialect in (self, *self.parts.values()):
            checked_encoding(dialect.encoding or "utf-8")


def _toml_table(options: type[Dialect], **types: Any) -> Any:
    """The same options as a Struct, which refuses unknown keys and holds only those stated."""

    def validate(table: msgspec.Struct) -> None:
        msgspec.convert(msgspec.to_builtins(table), options)

    return msgspec.defstruct(
        options.__name__,
        [(each.name, types.get(each.name, each.type) | None, None) for each in fields(options)],
        namespace={"__post_init__": validate},
        frozen=True,
        omit_defaults=True,
        forbid_unknown_fields=True,
    )


_PartTable = _toml_table(Dialect, parts=dict[str, None])
ResourceTable: Any = _toml_table(ResourceOptions, parts=dict[str, _PartTable])  # type: ignore[valid-type]


def matching_patterns(identity: str, patterns: Iterable[str]) -> tuple[str, ...]:
    """The one that spells out most of the identity comes last, and so wins a disagreement."""
    matching = [pattern for pattern in patterns if matches_pattern(identity, pattern)]
    matching.sort(key=lambda pattern: ("*" not in pattern, len(pattern.replace("*", ""))))
    return tuple(matching)


def options_of(
    identity: str, declared: Mapping[str, ResourceTable], portal: Portal, **given: Any
) -> ResourceOptions:
    """The portal's options, then those of each pattern that matches, and last those `given`."""
    tables = [msgspec.to_builtins(declared[each]) for each in matching_patterns(identity, declared)]
    stated: dict[str, Any] = {"encoding": portal.encoding, "date_order": portal.date_order}
    for table in (*tables, given):
        for name, value in table.items():
            stated[name] = stated.get(name, {}) | value if isinstance(value, dict) else value
    try:
        return msgspec.convert(stated, ResourceOptions)
    except msgspec.ValidationError as error:
        raise RawLayerError(f"the reading options of {identity}: {error}") from None


MB = 2**20
_Size = Annotated[int, msgspec.Meta(ge=1)]
_CAP_NAMES = {
    **dict.fromkeys(("zip", "shp", "gz", "gzip"), "zip"),
    **dict.fromkeys(("xlsx", "ods"), "xlsx"),
    "xls": "xls",
    **dict.fromkeys(("csv", "tsv", "txt"), "csv"),
    **dict.fromkeys(("json", "jsonl", "geojson"), "json"),
}


class SizeCaps(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[size_caps]` table of civiclake.toml, in bytes."""

    zip: _Size = 200 * MB
    xlsx: _Size = 100 * MB
    xls: _Size = 80 * MB
    csv: _Size = 500 * MB
    json: _Size = 100 * MB
    other: _Size = 200 * MB
    unpacked: _Size = 2048 * MB
    """All the members of one archive together. Each is also held to its own format's cap."""
    heavy: _Size = 50 * MB
    """Larger files land one at a time, with more memory."""

    def of(self, format: str) -> int:
        return getattr(self, _CAP_NAMES.get(format, "other"))

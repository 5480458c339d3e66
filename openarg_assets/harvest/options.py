"""What civiclake.toml says of a portal's files: `[resources]` and `[size_caps]`."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple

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

_BY_DATASET_OR_TITLE = re.compile(
    r"(?P<portal>[^:]*)(?:::dataset=(?P<dataset>.*?))?(?:::title=(?P<title>.*))?", re.DOTALL
)


class ResourceOptions(Dialect, frozen=True, kw_only=True):
    may_shrink: bool = False
    """It loses rows by design, so a download is not held for that."""
    max_rows_lost: float = 0.5
    """The share of its rows that a download may lose without being held."""
    skip: bool = False
    """Harvests leave it alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.max_rows_lost <= 1:
            raise ValueError(f"max_rows_lost must be from 0 to 1, not {self.max_rows_lost}")
        for dialect in (self, *self.parts.values()):
            checked_encoding(dialect.encoding or "utf-8")

    @property
    def share_allowed_lost(self) -> float:
        return 1.0 if self.may_shrink else self.max_rows_lost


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


class Resource(NamedTuple):
    """What a pattern can select a resource by."""

    identity: str
    title: str = ""
    dataset: tuple[str, ...] = ()
    """Every name that its dataset goes by: id, slug and title."""


def is_by_dataset_or_title(pattern: str) -> bool:
    return "::" in pattern and bool(_BY_DATASET_OR_TITLE.fullmatch(pattern))


def selects(pattern: str, resource: Resource) -> bool:
    """A pattern is `portal::id`, or `portal::dataset=...::title=...` with either or both."""
    found = _BY_DATASET_OR_TITLE.fullmatch(pattern)
    if not found or "::" not in pattern:
        return matches_pattern(resource.identity, pattern)
    names = {"dataset": resource.dataset, "title": (resource.title,)}
    return matches_pattern(resource.identity.partition("::")[0], found["portal"]) and all(
        any(matches_pattern(name.casefold(), found[key].casefold()) for name in names[key] if name)
        for key in names
        if found[key] is not None
    )


def matching_patterns(resource: Resource | str, patterns: Iterable[str]) -> tuple[str, ...]:
    """The most specific comes last, and so wins a disagreement.

    That is the resource's own identity, then a pattern without `*`, then the longest.
    """
    wanted = Resource(resource) if isinstance(resource, str) else resource
    matching = [pattern for pattern in patterns if selects(pattern, wanted)]
    matching.sort(key=lambda p: (p == wanted.identity, "*" not in p, len(p.replace("*", ""))))
    return tuple(matching)


def options_of(
    resource: Resource | str, declared: Mapping[str, ResourceTable], portal: Portal, **given: Any
) -> ResourceOptions:
    """The portal's options, then those of each pattern that matches, and last those `given`."""
    identity = resource if isinstance(resource, str) else resource.identity
    tables = [msgspec.to_builtins(declared[each]) for each in matching_patterns(resource, declared)]
    stated: dict[str, Any] = {"encoding": portal.encoding, "date_order": portal.date_order}
    for table in (*tables, given):
        stated = _merged(stated, table)
    try:
        return msgspec.convert(stated, ResourceOptions)
    except msgspec.ValidationError as error:
        raise RawLayerError(f"the reading options of {identity}: {error}") from None


def _merged(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Tables such as `parts` and `columns` are merged key by key, at any depth."""
    return earlier | {
        key: _merged(earlier.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in later.items()
    }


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

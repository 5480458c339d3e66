"""What a catalog lists, in one shape for every kind of portal."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import msgspec

from openarg_assets.errors import RawLayerError
from source_files.download.credentials import unsigned, with_public_links, without_credentials

MAX_ID_LENGTH = 200
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class PortalCatalogError(RawLayerError):
    """A portal's reply is not the catalog, or not all of it."""

    def __init__(self, url: str, cause: str) -> None:
        super().__init__(f"{without_credentials(url)}: {cause}")


class PortalDownError(PortalCatalogError):
    """The catalog is there, but out of order."""


class Dataset(msgspec.Struct, frozen=True):
    """A group of resources. `names` and `organizations` hold every spelling that a filter takes."""

    title: str
    description: str
    names: tuple[str, ...]
    organizations: tuple[str, ...]
    keywords: tuple[str, ...]
    groups: tuple[str, ...] = ()
    page: str = ""
    """The path of its page on the portal."""
    parent: str = ""
    """The id of the ArcGIS map whose layer it is."""


class Resource(msgspec.Struct, frozen=True):
    """A link to one file. `format` is the publisher's claim, which only the content can settle."""

    listed_id: str
    url: str
    title: str
    format: str
    dataset: Dataset
    better_format: str = ""
    """A format in which the dataset offers the same table, and that is to be preferred."""
    whole_link_id: str = ""
    """Its id if the secrets in its link count, since they may be all that sets it apart."""


ResourcePage = list[Resource]


def text(value: Any) -> str:
    """A catalog's field as text to store and show. A title is often a signed link."""
    return with_public_links(whole_text(value))


def id_text(value: Any) -> str:
    """A field that identifies something. It keeps what looks random, since many ids do."""
    return with_public_links(whole_text(value), unsigned)


def whole_text(value: Any) -> str:
    """A field with its secrets, for a link to request. Of translations, the first serves."""
    if isinstance(value, Mapping):
        # In JSON-LD an object's text is in one of these, beside keys such as `@type`.
        named = [value[key] for key in ("@value", "notation", "prefLabel", "@id") if key in value]
        value = named or [each for key, each in value.items() if not key.startswith("@")]
    if isinstance(value, list):
        return next(filter(None, map(whole_text, value)), "")
    return "" if value is None else _UNSTORABLE.sub("", str(value)).strip()


def entries(value: Any) -> list[Any]:
    """A field that should be a list, which publishers also give as one item or as null."""
    return value if isinstance(value, list) else [value] if value else []


def objects(value: Any) -> list[dict[str, Any]]:
    return [entry for entry in entries(value) if isinstance(entry, dict)]


def usable_id(stated: str) -> str:
    """An id that fits an index, and cannot be mistaken for another resource's `id::sheet`."""
    return stated if len(stated) <= MAX_ID_LENGTH and "::" not in stated else digest(stated)


def with_link(listed_id: str, url: str) -> str:
    """The id of one of several files to which the publisher gave the same id."""
    return f"{listed_id}/{digest(url)}"


def digest(value: str) -> str:
    return blake2b(value.encode(), digest_size=6).hexdigest()

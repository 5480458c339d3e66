"""The names of identities, tables and views."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import blake2b

import msgspec

from openarg_assets.errors import RawLayerError
from source_files.decode import without_accents

MAX_NAME_LENGTH = 63  # Postgres cuts longer names without a word
MAX_PORTAL_LENGTH = 64
MAX_IDENTITY_BYTES = 2000  # an index entry holds about 2,700
OWNER_MARK = "Landed by civiclake from "  # begins the comment of every table that we create
_PORTAL_IN_NAME = 24
_VERSION_SUFFIX = len("__v99999")
PORTAL_ID = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_.-]{{0,{MAX_PORTAL_LENGTH - 1}}}")


def check_portal(portal: str) -> str:
    """Return `portal` if it can serve in an identity and as a partition key."""
    if not PORTAL_ID.fullmatch(portal):
        raise RawLayerError(
            f"{portal!r} cannot be a portal's id: use up to {MAX_PORTAL_LENGTH} letters, digits,"
            " '_', '.' and '-', starting with a letter or a digit"
        )
    return portal


def resource_identity(portal: str, source_id: str, part: str | None = None) -> str:
    """`portal::source_id`, followed by `::part` for a sheet or a member."""
    identity = f"{check_portal(portal)}::{source_id}" + (f"::{part}" if part else "")
    if not source_id.strip() or re.search("[\0\ud800-\udfff]", identity):
        raise RawLayerError(f"{identity!r}: a resource's id must be text, and not blank")
    if len(identity.encode()) > MAX_IDENTITY_BYTES:
        raise RawLayerError(f"{identity[:80]}...: an identity may have {MAX_IDENTITY_BYTES} bytes")
    return identity


def slugify(text: str) -> str:
    """Reduce `text` to `[a-z0-9_]`, never empty and never starting with a digit."""
    slug = "_".join(re.findall("[a-z0-9]+", without_accents(text).lower())) or "t"
    return f"t_{slug}" if slug[0].isdigit() else slug


class Names(msgspec.Struct, frozen=True, dict=True):
    """The physical names of one identity. The registry keeps the slug, so they never change."""

    identity: str
    slug: str

    @classmethod
    def first(cls, identity: str, title: str, part: str | None = None) -> "Names":
        """Choose the slug of a new identity, leaving room in it for the sheet or member."""
        slug, room = slugify(title), _room(identity)
        if part:
            ending = slugify(part).removeprefix("t_")
            kept = max(room // 2, room - len(ending) - 1)
            slug = f"{slug[:kept].rstrip('_')}_{ending}"
        return cls(identity, slug[:room].rstrip("_"))

    @cached_property
    def view(self) -> str:
        return f"{_portal_slug(self.identity)}__{self.slug}__{self._discriminator}"

    def raw_table(self, version: int) -> str:
        return f"{self.view}__v{version}"

    @property
    def cache_table(self) -> str:
        return f"cache_{_portal_slug(self.identity)}_{self.slug}__{self._discriminator}"

    @property
    def incoming_cache_table(self) -> str:
        return f"{self.cache_table}__n"

    @property
    def kept_cache_table(self) -> str:
        """Where an overwritten table stays for as long as a blocked view needs it."""
        return f"{self.cache_table}__o"

    @property
    def _discriminator(self) -> str:
        return blake2b(self.identity.encode(), digest_size=4).hexdigest()


def _portal_slug(identity: str) -> str:
    return slugify(identity.partition("::")[0])[:_PORTAL_IN_NAME].rstrip("_")


def _room(identity: str) -> int:
    """How long a slug may be, so that every version's name fits."""
    return MAX_NAME_LENGTH - len(f"{_portal_slug(identity)}____12345678") - _VERSION_SUFFIX


def matches_pattern(identity: str, pattern: str) -> bool:
    """`*` stands for any text, and nothing else is special."""
    return fnmatchcase(identity, re.sub(r"[?\[]", r"[\g<0>]", pattern))

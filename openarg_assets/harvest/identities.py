"""Keeping a resource's identity when its portal gives it a new id.

Otherwise a mart pinned to the old identity would go stale, and one that unions a pattern would
count the same rows twice.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
from typing import NamedTuple

from openarg_assets.portals.listing import with_link


class Listed(NamedTuple):
    """How a catalogue lists a resource, now or when it was last seen."""

    listed_id: str
    url: str
    dataset_title: str
    title: str
    format: str


MatchKey = Callable[[Listed], Hashable]


def _stated_id(listing: Listed) -> str:
    """As the publisher wrote it. While two files share an id, each has its link added to it."""
    stated = listing.listed_id.rpartition("/")[0]
    return stated if with_link(stated, listing.url) == listing.listed_id else listing.listed_id


# From the surest sign that two listings are one resource to the least sure.
_MATCH_KEYS: tuple[MatchKey, ...] = (
    lambda listing: (_stated_id(listing), listing.url),
    lambda listing: listing.listed_id,
    lambda listing: listing.url,
    lambda listing: (listing.dataset_title, listing.title, listing.format),
)


def source_ids(listed: Sequence[Listed], known: dict[str, Listed], complete: bool) -> list[str]:
    """The source id of each listed resource: that of its only known match, or a new one.

    Titles count only in a `complete` listing: otherwise the known one may be on a later page.
    """
    unmatched, unclaimed = {listing.listed_id: listing for listing in listed}, dict(known)
    matched = {}
    for key_of in _MATCH_KEYS if complete else _MATCH_KEYS[:-1]:
        known_ids = _unique_by(key_of, unclaimed)
        for key, listed_id in _unique_by(key_of, unmatched).items():
            if key in known_ids:
                matched[listed_id] = known_ids[key]
                del unmatched[listed_id], unclaimed[known_ids[key]]
    for listed_id, listing in unmatched.items():
        matched[listed_id] = _unused_id(listing, known)
    return [matched[listing.listed_id] for listing in listed]


def _unused_id(listing: Listed, known: Container[str]) -> str:
    source_id = listing.listed_id
    while source_id in known:
        source_id = with_link(source_id, listing.url)
    return source_id


def _unique_by(key_of: MatchKey, listings: dict[str, Listed]) -> dict[Hashable, str]:
    """The id of each listing that shares its key with no other."""
    groups = defaultdict(list)
    for source_id, listing in listings.items():
        groups[key_of(listing)].append(source_id)
    return {key: ids[0] for key, ids in groups.items() if key and len(ids) == 1}

"""Keeping a resource's identity when its portal gives it a new id.

Otherwise a mart pinned to the old identity would go stale, and one that unions a pattern would
count the same rows twice.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from typing import NamedTuple

from openarg_assets.portals.listing import with_link


class Listed(NamedTuple):
    """How a catalogue lists a resource, now or when it was last seen."""

    listed_id: str
    url: str
    dataset_title: str
    title: str
    format: str


Likeness = Callable[[Listed], Hashable]


def _stated_id(listing: Listed) -> str:
    """As the publisher wrote it. While two files share an id, each has its link added to it."""
    stated = listing.listed_id.rpartition("/")[0]
    return stated if with_link(stated, listing.url) == listing.listed_id else listing.listed_id


# From the surest sign that two listings are one resource to the least sure.
_LIKENESSES: tuple[Likeness, ...] = (
    lambda listing: (_stated_id(listing), listing.url),
    lambda listing: listing.listed_id,
    lambda listing: listing.url,
    lambda listing: (listing.dataset_title, listing.title, listing.format),
)


def source_ids(listed: Sequence[Listed], known: dict[str, Listed], complete: bool) -> list[str]:
    """The source id of each listed resource: that of the known one it alone is like, or a new one.

    Only a `complete` listing proves that a namesake is gone rather than on a later page.
    """
    unmatched, vacant = {listing.listed_id: listing for listing in listed}, dict(known)
    matched = {}
    for likeness in _LIKENESSES if complete else _LIKENESSES[:-1]:
        predecessors = _unique_by(likeness, vacant.items())
        for key, heir in _unique_by(likeness, unmatched.items()).items():
            if key in predecessors:
                matched[heir] = predecessors[key]
                del unmatched[heir], vacant[predecessors[key]]
    for listed_id, listing in unmatched.items():
        matched[listed_id] = _unused_id(listing, known)
    return [matched[listing.listed_id] for listing in listed]


def _unused_id(listing: Listed, known: Container[str]) -> str:
    source_id = listing.listed_id
    while source_id in known:
        source_id = with_link(source_id, listing.url)
    return source_id


def _unique_by(likeness: Likeness, listings: Iterable[tuple[str, Listed]]) -> dict[Hashable, str]:
    groups = defaultdict(list)
    for source_id, listing in listings:
        groups[likeness(listing)].append(source_id)
    return {key: ids[0] for key, ids in groups.items() if key and len(ids) == 1}

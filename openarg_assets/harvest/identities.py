"""Keeping a resource's identity when its portal gives it a new id.

Otherwise a mart pinned to the old identity would go stale, and one that unions a pattern would
count the same rows twice.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple


class Listing(NamedTuple):
    """How a catalogue lists a resource, now or when it was last seen."""

    listed_id: str
    url: str
    dataset_title: str
    title: str
    format: str


Likeness = Callable[[Listing], Hashable]

# From the surest sign that two listings are one resource to the least sure.
_LIKENESSES: tuple[Likeness, ...] = (
    lambda listing: listing.listed_id,
    lambda listing: listing.url,
    lambda listing: (listing.dataset_title, listing.title, listing.format),
)


def source_ids(listed: Sequence[Listing], known: dict[str, Listing], complete: bool) -> list[str]:
    """The source id of each listed resource: its own, or that of the one it alone replaces.

    Only a `complete` listing proves that a namesake is gone rather than on a later page.
    """
    now = {listing.listed_id: listing for listing in listed}
    new = {key: listing for key, listing in now.items() if key not in known}
    vacant = {key: listing for key, listing in known.items() if key not in now}
    inherited = {}
    for likeness in _LIKENESSES if complete else _LIKENESSES[:2]:
        predecessors = _unique_by(likeness, vacant.items())
        for key, heir in _unique_by(likeness, new.items()).items():
            if key in predecessors:
                inherited[heir] = predecessors[key]
                del new[heir], vacant[predecessors[key]]
    return [inherited.get(listing.listed_id, listing.listed_id) for listing in listed]


def _unique_by(likeness: Likeness, listings: Iterable[tuple[str, Listing]]) -> dict[Hashable, str]:
    groups = defaultdict(list)
    for source_id, listing in listings:
        groups[likeness(listing)].append(source_id)
    return {key: ids[0] for key, ids in groups.items() if key and len(ids) == 1}

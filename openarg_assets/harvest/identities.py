"""Keeping a resource's identity when its portal gives it a new id.

Otherwise a mart pinned to the old identity would go stale, and one that unions a pattern would
count the same rows twice.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

from openarg_assets.portals.listing import with_link
from source_files.download.credentials import REDACTED


class Listed(NamedTuple):
    """How a catalog lists a resource, now or when it was last seen."""

    listed_id: str
    url: str
    dataset_title: str
    title: str
    format: str
    other_ids: tuple[str, ...] = ()
    """What its id is when its whole link counts. These are not stored."""


MatchKey = Callable[[Listed], Hashable]

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_listed_id = attrgetter("listed_id")


def _stated_id(listing: Listed) -> str:
    """As the publisher wrote it. While two files share an id, each has its link added to it."""
    stated = listing.listed_id.rpartition("/")[0]
    return stated if with_link(stated, listing.url) == listing.listed_id else listing.listed_id


def _link(listing: Listed) -> Hashable:
    """Two datasets' links may differ only in what was redacted."""
    return (listing.url, listing.dataset_title) if REDACTED in listing.url else listing.url


def _titles(listing: Listed) -> Hashable:
    return listing.dataset_title, listing.title, listing.format


def _undated_titles(listing: Listed) -> Hashable:
    """CMS puts the date of each release in its titles."""
    return _DATE.sub("", listing.dataset_title), _DATE.sub("", listing.title), listing.format


def source_ids(
    listed: Sequence[Listed], known: dict[str, Listed], complete: bool
) -> list[str | None]:
    """The source id of each listed resource: that of its only known match, or a new one.

    A match by title alone gives None unless the listing is `complete`, because the known resource
    may still turn up on a later page.
    """
    everything = {listing.listed_id: listing for listing in listed}
    unmatched, unclaimed = dict(everything), dict(known)
    matched: dict[str, str | None] = {}

    def match(new: dict[Hashable, str], old: dict[Hashable, str], is_sure: bool = True) -> None:
        for key, listed_id in new.items():
            if listed_id in unmatched and old.get(key) in unclaimed:
                matched[listed_id] = old[key] if is_sure else None
                del unmatched[listed_id], unclaimed[old[key]]

    # From the surest sign that two listings are one resource to the least sure.
    for key_of in lambda each: (_stated_id(each), each.url), _listed_id:
        match(_unique_by(key_of, unmatched), _unique_by(key_of, unclaimed))
    other_ids: dict[Hashable, str] = {
        other: key for key, each in unmatched.items() for other in each.other_ids
    }
    match(other_ids, _unique_by(_listed_id, unclaimed))
    match(_unique_by(_link, unmatched), _unique_by(_link, unclaimed))
    match(_unique_by(_titles, unmatched), _unique_by(_titles, unclaimed), complete)
    # Among a dataset's yearly files, the newest is no new version of one that was withdrawn.
    match(_unique_by(_undated_titles, everything), _unique_by(_undated_titles, known), complete)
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

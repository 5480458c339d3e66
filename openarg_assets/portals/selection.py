"""The part of a catalogue that a portal's filters ask for. They mean the same on every portal."""

from collections.abc import Iterable

from openarg_assets.portals.formats import NOT_TABLES, TABLES, link_format, stated_format
from openarg_assets.portals.listing import Resource
from openarg_assets.portals.portal import Portal
from source_files.accents import without_accents


def is_wanted(resource: Resource, portal: Portal) -> bool:
    dataset = resource.dataset
    return (
        (not portal.formats or resource.format in map(stated_format, portal.formats))
        and _any_named(portal.datasets, (dataset.title, *dataset.names))
        and _any_named(portal.organizations, dataset.organizations)
        and (not portal.search or _mentions(resource, portal.search))
    )


def reason_to_skip(resource: Resource, portal: Portal) -> str | None:
    """Why a link is not worth a download. Naming its format in the filter overrides the label."""
    if not resource.url:
        return "the catalogue gives no link"
    if resource.format in NOT_TABLES and link_format(resource.url) not in TABLES:
        return None if portal.formats else f"listed as {resource.format}, which holds no table"
    return None


def _any_named(wanted: tuple[str, ...], names: Iterable[str]) -> bool:
    return not wanted or not set(map(_folded, wanted)).isdisjoint(map(_folded, names))


def _mentions(resource: Resource, search: str) -> bool:
    dataset = resource.dataset
    prose = _folded(
        " ".join((resource.title, dataset.title, dataset.description, *dataset.keywords))
    )
    return all(word in prose for word in _folded(search).split())


def _folded(text: str) -> str:
    """Without case or accents: `Petróleo` is `petroleo`."""
    return without_accents(text).casefold().strip()

"""The part of a catalog that a portal's filters ask for. They mean the same on every portal."""

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from openarg_assets.portals.formats import NOT_TABLES, SERVICE, TABLES, link_format, stated_format
from openarg_assets.portals.listing import Dataset, Resource, ResourcePage
from openarg_assets.portals.pasted_links import SOCRATA_ID, PortalPart
from openarg_assets.portals.portal import Portal
from source_files.decode import without_accents
from source_files.download.credentials import unsigned

_SOCRATA_EXPORT = re.compile(
    rf"/(?:views|geospatial|resource)/({SOCRATA_ID})(?:/(?:rows|export|query))?(?:\.\w+)?(?:\?|$)"
)
# These say how Opendatasoft writes an export, and not what is in it.
_LAYOUT_PARAMETER = re.compile(
    r"(?<=[?&])(use_labels\w*|delimiter|csv_separator|with_bom|timezone|epsg)=[^&]*"
)
_ARCGIS_EXPORTS = ("shapefile", "excel", "geopackage", "filegdb", "fgdb", "featurecollection")
_FORMAT_WORDS = {*TABLES, *_ARCGIS_EXPORTS}


def is_wanted(resource: Resource, portal: Portal) -> bool:
    dataset = resource.dataset
    return (
        (not portal.formats or resource.format in map(stated_format, portal.formats))
        and _any_named(portal.datasets, (dataset.title, *dataset.names))
        and _any_named(portal.organizations, dataset.organizations)
        and (not portal.search or _mentions(resource, portal.search))
    )


def within(page: ResourcePage, scope: PortalPart) -> ResourcePage:
    """The resources of the part that a link names. A map's layers belong to it."""
    named = {each.dataset for each in page if _is_within(each.dataset, scope)}
    ids = {dataset.names[0] for dataset in named} - {""}
    return [each for each in page if each.dataset in named or each.dataset.parent in ids]


def _is_within(dataset: Dataset, scope: PortalPart) -> bool:
    if scope.field == "page":  # One of a dataset's own pages, or a topic's page above them.
        shorter, longer = sorted((f"{dataset.page}/", f"{scope.name}/"), key=len)
        return bool(dataset.page) and longer.startswith(shorter)
    names = {
        "dataset": dataset.names,
        "organization": dataset.organizations,
        "group": dataset.groups,
    }
    return _any_named((scope.name,), names[scope.field])


def reason_to_skip(resource: Resource, portal: Portal) -> str | None:
    """Why a link is not worth a download. Naming its format in the filter overrides the label."""
    if not resource.url:
        return "the catalog gives no link"
    if portal.formats:
        return None
    if resource.better_format:
        return f"the same table is also listed as {resource.better_format}"
    return None if _table_format(resource) else f"listed as {resource.format}, which holds no table"


def with_better_formats(page: ResourcePage) -> ResourcePage:
    """Mark the resources that are another one's table again, in a format that lands worse."""
    exports = defaultdict(list)
    for number, resource in enumerate(page):
        if resource.url and (found := _table_format(resource)):
            rank = TABLES.index(found) if found in TABLES else len(TABLES)
            exports[resource.dataset, _without_format(resource.url)].append((rank, number))
    marked = list(page)
    for alternatives in exports.values():
        best, _ = min(alternatives)
        for rank, number in alternatives:
            if rank > best:
                marked[number] = replace(page[number], better_format=TABLES[best])
    return marked


def _table_format(resource: Resource) -> str | None:
    """None if it holds no table. A link to a table outweighs a label such as `HTML`."""
    if resource.format not in NOT_TABLES:
        return resource.format or "unstated"
    linked = link_format(resource.url)
    return linked if linked in TABLES and linked != "xml" and resource.format != SERVICE else None


def _without_format(url: str) -> tuple[str, ...]:
    """The same for `/parks.csv` and `/parks.kml`, and for `/csv?layers=0` and `/kml?layers=0`."""
    if export := _SOCRATA_EXPORT.search(url):
        return (export[1],)
    words = re.findall(r"[^./?&=]+", _LAYOUT_PARAMETER.sub("", unsigned(url)).partition("://")[2])
    return tuple(word for word in words if word.lower() not in _FORMAT_WORDS)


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

"""What a pasted link says: where its portal's root is, and which part of the portal is meant."""

import re
from urllib.parse import unquote

import msgspec

# A portal's own pages, and its API, on CKAN, DKAN, Socrata, ArcGIS Hub and Opendatasoft.
_CATALOGUE_PAGE = r"datasets?|organization|group|api"
_OTHER_PAGE = r"browse|search|explore|pages|stories|maps|documents|d"
SOCRATA_ID = r"[a-z0-9]{4}-[a-z0-9]{4}"

_SCOPE = re.compile(
    r"/(?P<field>dataset|organization|group)s?/((about|activity|groups)/)?(?P<name>[^/]+)"
)
_ARCGIS_PAGE = re.compile(
    r"/(maps|documents)/(?P<name>[^/]+(::|%3A%3A)[^/]+|[0-9a-f]{32}(_\d+)?)(/|$)"
)
_SOCRATA_DATASET = re.compile(
    rf"^\w+://[^/]+(?P<page>/(d|[^/]+/[^/]+)/(?P<name>{SOCRATA_ID}))(/|$)"
)


class PortalPart(msgspec.Struct, frozen=True):
    """The one dataset, organization or group whose page was named."""

    field: str
    """`dataset`, `organization`, `group`, or `page` for any other page that lists datasets."""
    name: str

    def __str__(self) -> str:
        return f"{self.field} {self.name}"


def without_query(url: str) -> str:
    return re.split("[?#]", url)[0]


def path_of(url: str) -> str:
    return re.sub(r"^\w+://[^/]*", "", without_query(url)).rstrip("/")


def roots_of(url: str) -> list[str]:
    """Where the portal may be, the likeliest first. Its root itself may be called `/maps`."""
    path = without_query(url)
    pages = (f"{_CATALOGUE_PAGE}|{_OTHER_PAGE}", _CATALOGUE_PAGE)
    roots = [re.sub(rf"(?<!/)(/({page})(/.*)?)?/*$", "", path, count=1) for page in pages]
    if not _SCOPE.search(path) and (socrata := _SOCRATA_DATASET.match(path)):
        roots.insert(0, path[: socrata.start("page")])
    return list(dict.fromkeys(roots))


def scope_of(url: str) -> PortalPart | None:
    path = without_query(url)
    if "/api/" in path or path.lower().endswith((".json", ".jsonld")):
        return None
    if socrata := _SOCRATA_DATASET.match(path):
        return PortalPart("dataset", socrata["name"])
    if arcgis := _ARCGIS_PAGE.search(path):
        return PortalPart("dataset", unquote(arcgis["name"]))
    page = _SCOPE.search(path)
    return PortalPart(page["field"], unquote(page["name"])) if page else None

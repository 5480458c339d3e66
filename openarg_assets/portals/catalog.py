"""Finding a portal's catalog, and reading every resource in it."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urljoin

import msgspec
from msgspec.structs import replace

from openarg_assets.portals import ckan, dcat
from openarg_assets.portals.formats import link_format
from openarg_assets.portals.listing import (
    PortalCatalogError,
    PortalDownError,
    ResourcePage,
    with_link,
)
from openarg_assets.portals.pasted_links import (
    PortalPart,
    path_of,
    roots_of,
    scope_of,
    without_query,
)
from openarg_assets.portals.portal import PortalKind
from openarg_assets.portals.selection import with_better_formats, within
from source_files.decode import detect_encoding, open_utf8
from source_files.download.credentials import unsigned, without_credentials
from source_files.download.downloader import Downloader
from source_files.download.errors import TRANSIENT, DownloadError, Failure
from source_files.identify import Format
from source_files.unpack import SourceFile

MAX_CATALOGUE_BYTES = 256 * 2**20

_PATHS: dict[PortalKind, str] = {
    "ckan": ckan.SEARCH_PATH,
    "dkan": dcat.DKAN_PATH,
    "dcat": dcat.DATA_JSON_PATH,
}
_SITE_IS_DOWN = (Failure.CONNECTION, Failure.TLS, Failure.TIMEOUT, Failure.BAD_URL)


class _Location(NamedTuple):
    kind: PortalKind
    url: str
    scope: PortalPart | None = None


class PortalCatalog(msgspec.Struct, frozen=True):
    kind: PortalKind
    pages: Iterator[ResourcePage]
    """Each resource once, with an absolute link. Further pages are fetched as they are needed."""
    scope: PortalPart | None
    """The part of the catalog that the portal's URL names, to which the pages are cut."""


def open_catalog(
    downloader: Downloader, url: str, kind: PortalKind | None, scratch: Path
) -> PortalCatalog:
    """Try the places where a catalog may be, and start reading the first that answers."""

    def get_json(page_url: str) -> Any:
        with TemporaryDirectory(dir=scratch) as folder:
            page = SourceFile(Path(folder, "page"), label=without_credentials(page_url))
            downloader.download(page_url, page.path, max_bytes=MAX_CATALOGUE_BYTES, site=url)
            return _parse_json(page)

    problems = []
    for candidate, location, scope in _locations(url, kind):
        is_ckan = candidate == "ckan"
        pages = ckan.pages(get_json, location, scope) if is_ckan else dcat.pages(get_json, location)
        try:
            first = next(pages)
        except (PortalCatalogError, DownloadError) as error:
            if isinstance(error, DownloadError) and error.failure in _SITE_IS_DOWN:
                raise
            # CKAN also has a data.json, with other ids, to which the portal would then be held.
            if is_ckan and _is_outage(error):
                advice = "Try again later. If the portal is no CKAN, state its `kind` (--kind)"
                raise PortalDownError(url, f"{error}. {advice}") from None
            problems.append(str(error))
        else:
            base = unsigned(location).removesuffix(_PATHS[candidate].lstrip("/"))
            tidied = _tidied(chain([first], pages), base)
            return PortalCatalog(
                candidate, _within(scope, tidied, url, base) if scope else tidied, scope
            )
    raise PortalCatalogError(url, "\n  ".join(["found no catalog", *problems]))


def _is_outage(error: Exception) -> bool:
    is_transient = isinstance(error, DownloadError) and error.failure in TRANSIENT
    return is_transient or isinstance(error, PortalDownError)


def _locations(url: str, kind: PortalKind | None) -> list[_Location]:
    path = without_query(url)
    if path.lower().endswith((".json", ".jsonld")):
        return [_Location("dcat", url)]
    if path.endswith(dcat.DKAN_PATH):
        return [_Location("dkan", url)]
    kinds = [each for each in _PATHS if kind in (None, each)]
    scope, roots = scope_of(url), roots_of(url)
    found = [_Location(each, root + _PATHS[each], scope) for root in roots for each in kinds]
    if "dcat" in kinds:
        found.append(_Location("dcat", url))
        # Some sites, such as CMS's, give a dataset's page a path with no telltale word.
        page = path_of(url)
        if (host := path.rstrip("/").removesuffix(page)) not in roots:
            found.append(_Location("dcat", host + dcat.DATA_JSON_PATH, PortalPart("page", page)))
    return found


def _parse_json(page: SourceFile) -> Any:
    """The media type is not asked: `data.json` is often served as a web page, and errors too."""
    if page.format is not Format.JSON:
        raise PortalCatalogError(page.name, f"the reply is {page.format.description}, not JSON")
    try:
        with open_utf8(page, detect_encoding(page)) as stream:
            return json.load(stream, strict=False)
    except (ValueError, RecursionError) as error:
        raise PortalDownError(page.name, f"the reply is broken JSON: {error}") from error


def _tidied(pages: Iterator[ResourcePage], base: str) -> Iterator[ResourcePage]:
    """Files that share an id are told apart by their links, and never by their order."""
    seen: set[tuple[str, str]] = set()
    uses: Counter[str] = Counter()
    for page in pages:
        fresh = []
        for resource in page:
            link = _absolute(resource.url, base)
            if (resource.listed_id, link) not in seen:
                seen.add((resource.listed_id, link))
                uses[resource.listed_id] += 1
                fresh.append(
                    replace(resource, url=link, format=resource.format or link_format(link))
                )
        distinct = [
            replace(x, listed_id=with_link(x.listed_id, x.url)) if uses[x.listed_id] > 1 else x
            for x in fresh
        ]
        yield with_better_formats(distinct)


def _within(
    scope: PortalPart, pages: Iterator[ResourcePage], url: str, root: str
) -> Iterator[ResourcePage]:
    cut = filter(None, (within(page, scope) for page in pages))
    if (first := next(cut, None)) is None:
        raise PortalCatalogError(
            url,
            f"the catalog lists no file of {scope}. To choose by title, harvest "
            f"{without_credentials(root.rstrip('/'))} with `datasets` (--dataset)",
        )
    return chain([first], cut)


def _absolute(link: str, base: str) -> str:
    if link.startswith("www."):
        return f"http://{link}"
    try:
        return urljoin(base, link) if link else ""
    except ValueError:
        return link  # Its download fails and says why, and the other resources go on.

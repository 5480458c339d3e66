"""CKAN's `package_search`."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from openarg_assets.portals.formats import stated_format
from openarg_assets.portals.listing import (
    Dataset,
    PortalCatalogError,
    PortalDownError,
    Resource,
    ResourcePage,
    digest,
    id_text,
    objects,
    text,
    usable_id,
    whole_text,
)
from openarg_assets.portals.pasted_links import PortalPart

SEARCH_PATH = "/api/3/action/package_search"
PAGE_ROWS = 500
# Each page starts a little before the last one ended, so that a dataset deleted during the crawl
# does not shift another one out of sight.
PAGE_OVERLAP = 5
MAX_DATASETS = 1_000_000


def pages(
    get_json: Callable[[str], Any], url: str, scope: PortalPart | None
) -> Iterator[ResourcePage]:
    """Page through the catalog in the one order that edits do not disturb."""
    seen: set[str] = set()
    start = 0
    while start < MAX_DATASETS:
        page_url = f"{url}?rows={PAGE_ROWS}&start={start}&sort=id+asc{_filter_query(scope)}"
        count, packages = parse_page(get_json(page_url), page_url)
        fresh = {key: package for package in packages if (key := _key(package)) not in seen}
        seen.update(fresh)
        yield [resource for package in fresh.values() for resource in resources_of(package)]
        # Sites clamp `rows`, so only the number returned says where this page ended.
        end = start + len(packages)
        if end >= count and (fresh or len(seen) >= count):
            return
        if not fresh:
            problem = "repeats an earlier page" if packages else "is empty"
            raise PortalCatalogError(page_url, f"{problem}, after {len(seen)} of {count} datasets")
        start = end - min(PAGE_OVERLAP, len(packages) // 10)
    raise PortalCatalogError(url, f"lists more than the limit of {MAX_DATASETS:,} datasets")


def parse_page(reply: Any, url: str) -> tuple[int, list[dict[str, Any]]]:
    """The catalog's number of datasets, and this page's."""
    match reply:
        case {"success": False}:
            cause = reply.get("error")
            cause = cause.get("message", cause) if isinstance(cause, dict) else cause
            # Other sites' error replies say `success` too, but have no `help` or `error` object.
            is_ckan = "help" in reply or isinstance(reply.get("error"), dict)
            raise (PortalDownError if is_ckan else PortalCatalogError)(
                url, f"CKAN reports an error: {cause}"
            )
        case {"result": dict(result)}:
            return parse_page(result, url)
        case {"count": int(count), "results": list(packages)}:
            return count, objects(packages)
    raise PortalCatalogError(url, "the reply is JSON, but not a CKAN search result")


def resources_of(package: dict[str, Any]) -> Iterator[Resource]:
    dataset = Dataset(
        title=text(package.get("title")) or text(package.get("name")),
        description=text(package.get("notes")),
        names=(text(package.get("name")), text(package.get("id"))),
        organizations=_spellings(package.get("organization")),
        groups=_spellings(package.get("groups")),
        keywords=tuple(text(tag.get("name")) for tag in objects(package.get("tags"))),
    )
    for entry in objects(package.get("resources")):
        if entry.get("state") != "deleted":
            url = whole_text(entry.get("url"))
            yield Resource(
                listed_id=usable_id(id_text(entry.get("id")) or digest(url)),
                url=url,
                title=text(entry.get("name")),
                format=stated_format(text(entry.get("format")) or text(entry.get("mimetype"))),
                dataset=dataset,
            )


def _spellings(bodies: Any) -> tuple[str, ...]:
    return tuple(text(body.get(key)) for body in objects(bodies) for key in ("name", "title", "id"))


def _filter_query(scope: PortalPart | None) -> str:
    """Spares a large portal the listing of all its other datasets. Only a name is indexed so."""
    if not scope or not re.fullmatch(r"(?![0-9a-f-]{36}$)[a-z0-9_-]+", scope.name):
        return ""
    field = {"dataset": "name", "organization": "organization", "group": "groups"}[scope.field]
    return "&fq=" + quote(f'{field}:"{scope.name}"')


def _key(package: dict[str, Any]) -> str:
    return text(package.get("id")) or text(package.get("name")) or digest(repr(package))

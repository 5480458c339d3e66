"""CKAN's `package_search`."""

from collections.abc import Callable, Iterator
from typing import Any

from openarg_assets.portals.formats import stated_format
from openarg_assets.portals.listing import (
    CatalogueError,
    Dataset,
    Resource,
    digest,
    objects,
    text,
    usable_id,
)

SEARCH_PATH = "/api/3/action/package_search"
PAGE_ROWS = 500
# Each page starts a little before the last one ended, so that a dataset deleted during the crawl
# does not shift another one out of sight.
PAGE_OVERLAP = 5
MAX_DATASETS = 1_000_000


def resources(get_json: Callable[[str], Any], url: str) -> Iterator[Resource]:
    """Page through the catalogue in the one order that edits do not disturb."""
    seen: set[str] = set()
    start = 0
    while start < MAX_DATASETS:
        page_url = f"{url}?rows={PAGE_ROWS}&start={start}&sort=id+asc"
        count, packages = parse_page(get_json(page_url), page_url)
        fresh = {key: package for package in packages if (key := _key(package)) not in seen}
        seen.update(fresh)
        for package in fresh.values():
            yield from resources_of(package)
        # Sites clamp `rows`, so only the number returned says where this page ended.
        end = start + len(packages)
        if end >= count and (fresh or len(seen) >= count):
            return
        if not fresh:
            problem = "repeats an earlier page" if packages else "is empty"
            raise CatalogueError(page_url, f"{problem}, after {len(seen)} of {count} datasets")
        start = end - min(PAGE_OVERLAP, len(packages) // 10)
    raise CatalogueError(url, f"lists more than the limit of {MAX_DATASETS:,} datasets")


def parse_page(reply: Any, url: str) -> tuple[int, list[dict[str, Any]]]:
    """The catalogue's number of datasets, and this page's."""
    match reply:
        case {"success": False}:
            cause = reply.get("error")
            cause = cause.get("message", cause) if isinstance(cause, dict) else cause
            raise CatalogueError(url, f"CKAN reports an error: {cause}")
        case {"result": dict(result)}:
            return parse_page(result, url)
        case {"count": int(count), "results": list(packages)}:
            return count, objects(packages)
    raise CatalogueError(url, "the reply is JSON, but not a CKAN search result")


def resources_of(package: dict[str, Any]) -> Iterator[Resource]:
    dataset = Dataset(
        title=text(package.get("title")) or text(package.get("name")),
        description=text(package.get("notes")),
        names=(text(package.get("name")), text(package.get("id"))),
        organizations=tuple(
            text(organization.get(field))
            for organization in objects(package.get("organization"))
            for field in ("name", "title")
        ),
        keywords=tuple(text(tag.get("name")) for tag in objects(package.get("tags"))),
    )
    for entry in objects(package.get("resources")):
        if entry.get("state") != "deleted":
            url = text(entry.get("url"))
            yield Resource(
                listed_id=usable_id(text(entry.get("id")) or digest(url)),
                url=url,
                title=text(entry.get("name")),
                format=stated_format(text(entry.get("format")) or text(entry.get("mimetype"))),
                dataset=dataset,
            )


def _key(package: dict[str, Any]) -> str:
    return text(package.get("id")) or text(package.get("name")) or digest(repr(package))

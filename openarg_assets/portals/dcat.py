"""DCAT datasets, as a `data.json` holds them and as DKAN's metastore lists them."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from openarg_assets.portals.formats import stated_format
from openarg_assets.portals.listing import (
    Dataset,
    PortalCatalogError,
    Resource,
    ResourcePage,
    digest,
    entries,
    id_text,
    objects,
    text,
    usable_id,
    whole_text,
)
from openarg_assets.portals.pasted_links import path_of
from source_files.download.credentials import unsigned
from source_files.download.errors import TRANSIENT, DownloadError
from source_files.download.request import is_url

DATA_JSON_PATH = "/data.json"
DKAN_PATH = "/api/1/metastore/schemas/dataset/items"
# CKAN's DCAT extension serves this many datasets, and the others under `?page=2` and so on.
CKAN_PAGE_DATASETS = 100
MAX_PAGES = 10_000
# Where DCAT-US 3 nests datasets. Each holds objects, or links to them.
_NESTING_KEYS = ("dataset", "datasetSeries", "seriesMember", "first", "last", "catalog", "hasPart")
_ARCGIS_ITEM = re.compile(r"(?P<parent>.*[?&]id=(?P<item>[0-9a-f]{32}))(&sublayer=(?P<layer>\d+))?")


class Listing(NamedTuple):
    datasets: list[dict[str, Any]]
    links: list[str]
    """To parts of the catalog that the reply does not hold."""


def pages(get_json: Callable[[str], Any], url: str) -> Iterator[ResourcePage]:
    """The catalog's own pages, then those of the parts that it links to."""
    pending, asked = [url], {url}
    for location in pending:
        for datasets, links in _listings(get_json, location, is_part=location != url):
            yield [resource for dataset in datasets for resource in resources_of(dataset)]
            pending += (link for link in links if link not in asked)
            asked.update(links)
        if len(pending) > MAX_PAGES:
            raise PortalCatalogError(url, f"links to more than the limit of {MAX_PAGES:,} parts")


def _listings(get_json: Callable[[str], Any], url: str, is_part: bool) -> Iterator[Listing]:
    reply = get_json(url)
    listing = _flattened(reply) if is_part else parse_catalog(reply, url)
    seen: set[str] = set()
    for number in range(2, MAX_PAGES):
        ids = {each.listed_id for dataset in listing.datasets for each in resources_of(dataset)}
        if seen and ids <= seen:
            return  # The site knows no pages, and has sent the first again.
        seen |= ids
        yield listing
        if len(listing.datasets) != CKAN_PAGE_DATASETS or not ids or "page=" in url:
            return
        next_url = f"{url}{'&' if '?' in url else '?'}page={number}"
        try:
            listing = parse_catalog(get_json(next_url), next_url)
        except DownloadError as error:
            if error.failure in TRANSIENT:
                raise
            return
    raise PortalCatalogError(url, f"has more than the limit of {MAX_PAGES:,} pages")


def parse_catalog(reply: Any, url: str) -> Listing:
    lists = [reply.get(key) for key in _NESTING_KEYS] if isinstance(reply, dict) else [reply]
    lists = [each for each in lists if isinstance(each, list)]
    listing = _flattened(reply)
    if lists and (listing.datasets or listing.links or not any(lists)):
        return listing
    raise PortalCatalogError(url, "the reply is JSON, but not a list of DCAT datasets")


def _flattened(reply: Any) -> Listing:
    datasets, present = [], set()
    links: list[str] = []
    pending = objects(reply)[::-1]
    while pending:
        entry = pending.pop()
        present |= {whole_text(entry.get(key)) for key in ("@id", "identifier")}
        is_list = entry.keys() & {"dataset", "datasetSeries", "catalog"}
        is_dataset = "distribution" in entry or ("identifier" in entry and not is_list)
        if is_dataset:
            datasets.append(entry)
        for key in reversed(_NESTING_KEYS):
            parts = entries(entry.get(key))
            pending += reversed([part for part in objects(parts) if part.keys() - {"@id", "@type"}])
            # A dataset's `hasPart` often links to a document, and not to a further dataset.
            if not (is_dataset and key == "hasPart"):
                bare = (p for p in parts if not isinstance(p, dict) or p.keys() <= {"@id", "@type"})
                links += map(whole_text, bare)
    return Listing(datasets, [x for x in dict.fromkeys(links) if is_url(x) and x not in present])


def resources_of(entry: dict[str, Any]) -> Iterator[Resource]:
    title = text(entry.get("title"))
    dataset_id = id_text(entry.get("identifier")) or digest(id_text(entry.get("title")))
    page, arcgis = id_text(entry.get("landingPage")), _ARCGIS_ITEM.fullmatch(dataset_id)
    item_names = ["_".join(filter(None, arcgis.group("item", "layer")))] if arcgis else []
    dataset = Dataset(
        title=title,
        description=text(entry.get("description")),
        names=(dataset_id, *_names_in_links(dataset_id, page), *item_names),
        organizations=tuple(
            text(_unwrapped(publisher).get("name") if isinstance(publisher, dict) else publisher)
            for publisher in entries(entry.get("publisher"))
        ),
        keywords=tuple(map(text, entries(entry.get("keyword")))),
        page=path_of(page),
        parent=arcgis["parent"] if arcgis else "",
    )
    for listed in objects(entry.get("distribution")):
        file = _unwrapped(listed)
        url = whole_text(file.get("downloadURL")) or whole_text(file.get("accessURL"))
        # Many catalogs number distributions within each dataset, or not at all.
        own_id = id_text(file.get("identifier")) or _link_id(unsigned(url))
        stated = stated_format(text(file.get("format")) or text(file.get("mediaType")))
        yield Resource(
            listed_id=usable_id(f"{dataset_id}/{own_id}"),
            url=url,
            title=text(file.get("title")),
            format=stated,
            dataset=dataset,
            whole_link_id=usable_id(f"{dataset_id}/{_link_id(url)}"),
        )


def _link_id(url: str) -> str:
    """The same under either scheme."""
    return digest(url.partition("://")[2] or url)


def _names_in_links(*links: str) -> Iterator[str]:
    """A dataset's page goes by the end of its address: `/d/abcd-1234`, `/datasets/city::parks`."""
    return (unquote(link.rstrip("/").rpartition("/")[2]) for link in links if "/" in link)


def _unwrapped(entry: dict[str, Any]) -> dict[str, Any]:
    """DKAN can give a referenced object as `{"identifier": ..., "data": {...}}`."""
    return entry["data"] if isinstance(entry.get("data"), dict) else entry

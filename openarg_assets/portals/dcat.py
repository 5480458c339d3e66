"""DCAT datasets, as a `data.json` holds them and as DKAN's metastore lists them."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from openarg_assets.portals.formats import stated_format
from openarg_assets.portals.listing import (
    CatalogueError,
    Dataset,
    Resource,
    ResourcePage,
    digest,
    entries,
    objects,
    text,
    usable_id,
    whole_text,
)
from source_files.download.credentials import without_credentials
from source_files.download.errors import TRANSIENT, DownloadError

DATA_JSON_PATH = "/data.json"
DKAN_PATH = "/api/1/metastore/schemas/dataset/items"
# CKAN's DCAT extension serves this many datasets, and the others under `?page=2` and so on.
CKAN_PAGE_DATASETS = 100
MAX_PAGES = 10_000


def pages(get_json: Callable[[str], Any], url: str) -> Iterator[ResourcePage]:
    datasets = parse_catalogue(get_json(url), url)
    seen: set[str] = set()
    for number in range(2, MAX_PAGES):
        page = [resource for dataset in datasets for resource in resources_of(dataset)]
        ids = {resource.listed_id for resource in page}
        if seen and ids <= seen:
            return  # The site knows no pages, and has sent the first again.
        seen |= ids
        yield page
        if len(datasets) != CKAN_PAGE_DATASETS or not ids or "page=" in url:
            return
        next_url = f"{url}{'&' if '?' in url else '?'}page={number}"
        try:
            datasets = parse_catalogue(get_json(next_url), next_url)
        except DownloadError as error:
            if error.failure in TRANSIENT:
                raise
            return
    raise CatalogueError(url, f"has more than the limit of {MAX_PAGES:,} pages")


def parse_catalogue(reply: Any, url: str) -> list[dict[str, Any]]:
    datasets = reply.get("dataset") if isinstance(reply, dict) else reply
    if isinstance(datasets, list):
        found = objects(datasets)
        if not datasets or any(entry.keys() & {"distribution", "identifier"} for entry in found):
            return found
    raise CatalogueError(url, "the reply is JSON, but not a list of DCAT datasets")


def resources_of(entry: dict[str, Any]) -> Iterator[Resource]:
    title = text(entry.get("title"))
    dataset_id = text(entry.get("identifier")) or digest(title)
    dataset = Dataset(
        title=title,
        description=text(entry.get("description")),
        names=(dataset_id, *_names_in_links(dataset_id, text(entry.get("landingPage")))),
        organizations=tuple(
            text(_unwrapped(publisher).get("name") if isinstance(publisher, dict) else publisher)
            for publisher in entries(entry.get("publisher"))
        ),
        keywords=tuple(map(text, entries(entry.get("keyword")))),
    )
    for listed in objects(entry.get("distribution")):
        file = _unwrapped(listed)
        url = whole_text(file.get("downloadURL")) or whole_text(file.get("accessURL"))
        # Many catalogues number distributions within each dataset, or not at all.
        own_id = text(file.get("identifier")) or _link_id(url)
        stated = stated_format(text(file.get("format")) or text(file.get("mediaType")))
        yield Resource(
            listed_id=usable_id(f"{dataset_id}/{own_id}"),
            url=url,
            title=text(file.get("title")),
            format=stated,
            dataset=dataset,
        )


def _link_id(url: str) -> str:
    """The same under either scheme, and under a new signature."""
    public = without_credentials(url)
    return digest(public.partition("://")[2] or public)


def _names_in_links(*links: str) -> Iterator[str]:
    """A dataset's page goes by the end of its address: `/d/abcd-1234`, `/datasets/city::parks`."""
    return (unquote(link.rstrip("/").rpartition("/")[2]) for link in links if "/" in link)


def _unwrapped(entry: dict[str, Any]) -> dict[str, Any]:
    """DKAN can give a referenced object as `{"identifier": ..., "data": {...}}`."""
    return entry["data"] if isinstance(entry.get("data"), dict) else entry

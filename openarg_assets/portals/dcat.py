"""DCAT datasets, as a `data.json` holds them and as DKAN's metastore lists them."""

from collections.abc import Callable, Iterator
from typing import Any

from openarg_assets.portals.formats import stated_format
from openarg_assets.portals.listing import (
    CatalogueError,
    Dataset,
    Resource,
    digest,
    entries,
    objects,
    text,
    usable_id,
)

DATA_JSON_PATH = "/data.json"
DKAN_PATH = "/api/1/metastore/schemas/dataset/items"


def resources(get_json: Callable[[str], Any], url: str) -> Iterator[Resource]:
    for dataset in parse_catalogue(get_json(url), url):
        yield from resources_of(dataset)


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
        names=(dataset_id,),
        organizations=tuple(
            text(_unwrapped(publisher).get("name") if isinstance(publisher, dict) else publisher)
            for publisher in entries(entry.get("publisher"))
        ),
        keywords=tuple(map(text, entries(entry.get("keyword")))),
    )
    for listed in objects(entry.get("distribution")):
        file = _unwrapped(listed)
        url = text(file.get("downloadURL")) or text(file.get("accessURL"))
        # Many catalogues number distributions within each dataset, or not at all.
        own_id = text(file.get("identifier")) or digest(url.partition("://")[2] or url)
        stated = stated_format(text(file.get("format")) or text(file.get("mediaType")))
        yield Resource(
            listed_id=usable_id(f"{dataset_id}/{own_id}"),
            url=url,
            title=text(file.get("title")),
            format=stated,
            dataset=dataset,
        )


def _unwrapped(entry: dict[str, Any]) -> dict[str, Any]:
    """DKAN can give a referenced object as `{"identifier": ..., "data": {...}}`."""
    return entry["data"] if isinstance(entry.get("data"), dict) else entry

"""Finding a portal's catalogue, and reading every resource in it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urljoin

from openarg_assets.portals import ckan, dcat
from openarg_assets.portals.formats import link_format
from openarg_assets.portals.listing import CatalogueError, Resource, digest
from openarg_assets.portals.portal import Kind
from source_files.decode import detect_encoding, open_utf8
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader
from source_files.download.errors import DownloadError, Failure
from source_files.identify import Format
from source_files.unpack import SourceFile

MAX_CATALOGUE_BYTES = 256 * 2**20

_PATHS: dict[Kind, str] = {
    "ckan": ckan.SEARCH_PATH,
    "dkan": dcat.DKAN_PATH,
    "dcat": dcat.DATA_JSON_PATH,
}
# What people paste after a portal's root: one of its pages, or its API.
_AFTER_THE_ROOT = re.compile(r"(?<!/)(/(datasets?|organization|group|api)(/.*)?)?/*$")
_SITE_IS_DOWN = (Failure.CONNECTION, Failure.TLS, Failure.TIMEOUT, Failure.BAD_URL)


@dataclass(frozen=True)
class Catalogue:
    kind: Kind
    resources: Iterator[Resource]
    """Each once, with an absolute link. Further pages are fetched as they are needed."""


def open_catalogue(downloader: Downloader, url: str, kind: Kind | None, scratch: Path) -> Catalogue:
    """Try the places where a catalogue may be, and start reading the first that answers."""

    def get_json(page_url: str) -> Any:
        with TemporaryDirectory(dir=scratch) as folder:
            page = SourceFile(Path(folder, "page"), label=without_credentials(page_url))
            downloader.download(page_url, page.path, max_bytes=MAX_CATALOGUE_BYTES, site=url)
            return _parse_json(page)

    problems = []
    for candidate, location in _locations(url, kind):
        resources = (ckan.resources if candidate == "ckan" else dcat.resources)(get_json, location)
        try:
            first = list(islice(resources, 1))
        except (CatalogueError, DownloadError) as error:
            if isinstance(error, DownloadError) and error.failure in _SITE_IS_DOWN:
                raise
            problems.append(str(error))
        else:
            base = without_credentials(location).removesuffix(_PATHS[candidate].lstrip("/"))
            return Catalogue(candidate, _tidied(chain(first, resources), base))
    raise CatalogueError(url, "\n  ".join(["found no catalogue", *problems]))


def _locations(url: str, kind: Kind | None) -> list[tuple[Kind, str]]:
    path = re.split("[?#]", url)[0]
    if path.lower().endswith((".json", ".jsonld")):
        return [("dcat", url)]
    if path.endswith(dcat.DKAN_PATH):
        return [("dkan", url)]
    root = _AFTER_THE_ROOT.sub("", path, count=1)
    usual = [(each, root + _PATHS[each]) for each in _PATHS if kind in (None, each)]
    return [*usual, ("dcat", url)] if kind in (None, "dcat") else usual


def _parse_json(page: SourceFile) -> Any:
    """The media type is not asked: `data.json` is often served as a web page, and errors too."""
    if page.format is not Format.JSON:
        raise CatalogueError(page.name, f"the reply is {page.format.description}, not JSON")
    try:
        with open_utf8(page, detect_encoding(page)) as stream:
            return json.load(stream, strict=False)
    except (ValueError, RecursionError) as error:
        raise CatalogueError(page.name, f"the reply is broken JSON: {error}") from error


def _tidied(resources: Iterator[Resource], base: str) -> Iterator[Resource]:
    links: dict[str, str] = {}
    for resource in resources:
        link, listed_id = _absolute(resource.url, base), resource.listed_id
        if links.get(listed_id, link) != link:
            listed_id = f"{listed_id}/{digest(link)}"  # The publisher gave two files one id.
        if listed_id not in links:
            links[listed_id] = link
            stated = resource.format or link_format(link)
            yield replace(resource, listed_id=listed_id, url=link, format=stated)


def _absolute(link: str, base: str) -> str:
    if link.startswith("www."):
        return f"http://{link}"
    try:
        return urljoin(base, link) if link else ""
    except ValueError:
        return link  # Its download fails and says why, and the other resources go on.

"""Reading a portal's catalogue into `cached_datasets`, where its resources become due."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from catalog_layout.storage.scratch import scratch_folder
from openarg_assets.database import Connection, connect, explained, statement
from openarg_assets.errors import RawLayerError
from openarg_assets.harvest.identities import Listing, source_ids
from openarg_assets.harvest.lanes import LIGHT, occupy
from openarg_assets.harvest.outcomes import Crawl, Harvest
from openarg_assets.names import resource_identity
from openarg_assets.portals.catalogue import open_catalogue
from openarg_assets.portals.listing import Resource
from openarg_assets.portals.portal import Portal
from openarg_assets.portals.selection import is_wanted, reason_to_skip
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader
from source_files.errors import SourceError

MAX_DESCRIPTION_LENGTH = 2000


@dataclass
class _Reading:
    resources: list[Resource] = field(default_factory=list)
    selected: set[str] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)
    complete: bool = False
    problem: str | None = None


def crawl(harvest: Harvest, *, retry: bool = False) -> Crawl:
    """List the portal's resources. With `retry`, files that were refused will be read again.

    A catalogue that breaks off is a `problem` and not an error: what it did list is still due.
    """
    site = without_credentials(harvest.url)
    with (
        connect(harvest.postgres_url) as db,
        explained(f"cannot record the catalogue of {harvest.portal_id}"),
        Downloader(harvest.policy) as downloader,
        scratch_folder(harvest.scratch) as folder,
    ):
        occupy(db, harvest.portal_id, LIGHT)
        # A site may offer two kinds of catalogue, whose ids differ: an outage must not switch them.
        earlier = db.execute(statement("harvest/last_kind"), [harvest.portal_id, site]).fetchone()
        kind = harvest.portal.kind or (earlier.kind if earlier else None)
        catalogue = open_catalogue(downloader, harvest.url, kind, folder)
        reading = _read(catalogue.resources, harvest.portal)
        with db.transaction():
            _record_resources(db, harvest.portal_id, reading, retry)
            db.execute(
                statement("harvest/record_crawl"),
                {
                    "portal": harvest.portal_id,
                    "url": site,
                    "kind": catalogue.kind,
                    "complete": reading.complete,
                    "filtered": bool(harvest.portal.filters),
                    "resource_count": len(reading.resources),
                    "problem": reading.problem,
                },
            )
    counts = len(reading.resources), len(reading.selected), len(reading.skipped)
    return Crawl(catalogue.kind, *counts, reading.problem)


def _read(resources: Iterator[Resource], portal: Portal) -> _Reading:
    reading = _Reading()
    try:
        for resource in resources:
            reading.resources.append(resource)
            if not is_wanted(resource, portal):
                continue
            if reason := reason_to_skip(resource, portal):
                reading.skipped[resource.listed_id] = reason
            else:
                reading.selected.add(resource.listed_id)
            if len(reading.selected) == portal.limit:
                return reading
        reading.complete = True
    except (RawLayerError, SourceError) as error:
        reading.problem = str(error)
    return reading


def _record_resources(db: Connection, portal_id: str, reading: _Reading, retry: bool) -> None:
    known = {
        source_id: Listing(*listing)
        for source_id, *listing in db.execute(statement("harvest/known_listings"), [portal_id])
    }
    listings = [_listing(resource) for resource in reading.resources]
    rows = [
        {
            **listing._asdict(),
            "resource_identity": resource_identity(portal_id, source_id),
            "source_id": source_id,
            "description": resource.dataset.description[:MAX_DESCRIPTION_LENGTH],
            "selected": resource.listed_id in reading.selected,
            "skipped_because": reading.skipped.get(resource.listed_id),
        }
        for resource, listing, source_id in zip(
            reading.resources, listings, source_ids(listings, known, reading.complete), strict=True
        )
        if source_id in known
        or resource.listed_id in reading.selected
        or resource.listed_id in reading.skipped
    ]
    db.execute(
        statement("harvest/record_listed"),
        {"portal": portal_id, "rows": msgspec.json.encode(rows).decode(), "retry": retry},
    )
    db.execute(statement("harvest/forget_unlisted"), [portal_id])


def _listing(resource: Resource) -> Listing:
    dataset_title, title = resource.dataset.title, resource.title
    # The title names the table, and many resources are called just "CSV".
    if title.lower() in ("", resource.format):
        title = dataset_title
    return Listing(resource.listed_id, resource.url, dataset_title, title, resource.format)

"""Reading a portal's catalog into `cached_datasets`, where its resources become due."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import msgspec

from openarg_assets.database import Database, statement
from openarg_assets.errors import RawLayerError
from openarg_assets.harvest.identities import Listed, source_ids
from openarg_assets.harvest.lanes import LIGHT, Session
from openarg_assets.harvest.outcomes import Crawl, Harvest
from openarg_assets.names import resource_identity
from openarg_assets.portals.catalog import PortalCatalog, open_catalog
from openarg_assets.portals.listing import Resource, text, with_link
from openarg_assets.portals.portal import Portal
from openarg_assets.portals.selection import is_wanted, reason_to_skip
from source_files.download.credentials import REDACTED, with_public_links, without_credentials
from source_files.errors import SourceError

MAX_DESCRIPTION_LENGTH = 2000


class _Progress(msgspec.Struct):
    """What a crawl has read so far. `selected` and `skipped` go by listed id."""

    resources: list[Resource] = []
    selected: set[str] = set()
    skipped: dict[str, str] = {}
    is_cut: bool = False
    """The portal's `limit` left resources out."""
    reached_end: bool = False
    problem: str | None = None

    @property
    def complete(self) -> bool:
        return self.reached_end and not self.is_cut


def crawl(harvest: Harvest, *, retry: bool = False) -> Crawl:
    """List the portal's resources. With `retry`, files that were refused will be read again.

    A catalog that breaks off is a `problem` and not an error: what it did list is still due.
    """
    doing = f"cannot record the catalog of {harvest.portal_id}"
    with Session.open(harvest, LIGHT, doing) as session:
        db = session.db
        try:
            catalog = _open(session)
        except (RawLayerError, SourceError) as error:
            _record_crawl(db, harvest, None, _Progress(problem=str(error)))
            raise
        known, landed = _known_listings(db, harvest.portal_id)
        listed = _read(chain.from_iterable(catalog.pages), harvest.portal, known, landed)
        with db.transaction():
            _record_resources(db, harvest.portal_id, listed, known, retry)
            _record_crawl(db, harvest, catalog, listed)
    counts = len(listed.resources), len(listed.selected), len(listed.skipped)
    return Crawl(catalog.kind, *counts, listed.problem)


def signed_links(session: Session) -> dict[str, str]:
    """By identity, the links that the registry holds without their secrets.

    They are read from the catalog when they are needed, and so have not expired either.
    """
    portal_id = session.harvest.portal_id
    known, _ = _known_listings(session.db, portal_id)
    resources = []
    with suppress(RawLayerError, SourceError):  # The crawl reports a catalog that breaks off.
        for page in _open(session).pages:
            resources += page
    found = source_ids(list(map(_listing, resources)), known, complete=False)
    return {
        resource_identity(portal_id, source_id): resource.url
        for resource, source_id in zip(resources, found, strict=True)
        if source_id
    }


def _open(session: Session) -> PortalCatalog:
    harvest = session.harvest
    # A site may offer two kinds of catalog, whose ids differ: an outage must not switch them.
    site = [harvest.portal_id, without_credentials(harvest.url)]
    earlier = session.db.execute(statement("harvest/last_kind"), site).fetchone()
    kind = harvest.portal.kind or (earlier.kind if earlier else None)
    return open_catalog(session.downloader, harvest.url, kind, session.folder)


def _known_listings(db: Database, portal_id: str) -> tuple[dict[str, Listed], set[str]]:
    """The listings by source id, and the listed ids and links of those that have a live table."""
    known, landed = {}, set()
    for row in db.execute(statement("harvest/known_listings"), [portal_id]):
        link = row.listed_url
        known[row.source_id] = Listed(row.listed_id, link, row.dataset_title, row.title, row.format)
        if row.has_landed:
            landed |= {row.listed_id, link}
    return known, landed


def _read(
    resources: Iterator[Resource], portal: Portal, known: dict[str, Listed], landed: set[str]
) -> _Progress:
    listed = _Progress()
    try:
        for resource in resources:
            if not listed.is_cut and is_wanted(resource, portal):
                reason = reason_to_skip(resource, portal)
                if reason and not _has_live_table(resource, landed):
                    listed.skipped[resource.listed_id] = reason
                elif len(listed.selected) == portal.limit:
                    listed.is_cut = True
                    # Only the rest of the catalog can confirm that a file has merely been renamed.
                    if None not in source_ids(list(map(_listing, listed.resources)), known, False):
                        return listed
                else:
                    listed.selected.add(resource.listed_id)
            listed.resources.append(resource)
        listed.reached_end = True
    except (RawLayerError, SourceError) as error:
        listed.problem = str(error)
    return listed


def _has_live_table(resource: Resource, landed: set[str]) -> bool:
    """Such a file is kept fresh whatever its label now says, for as long as it has a link."""
    return bool(resource.url and landed & {resource.listed_id, _stored_link(resource.url)})


def _record_crawl(
    db: Database, harvest: Harvest, catalog: PortalCatalog | None, listed: _Progress
) -> None:
    filters = set(harvest.portal.filters)
    if listed.complete:
        filters.discard("limit")  # It cut nothing.
    db.execute(
        statement("harvest/record_crawl"),
        {
            "portal": harvest.portal_id,
            "url": without_credentials(harvest.url),
            "kind": catalog and catalog.kind,
            "complete": listed.complete,
            "filtered": bool(filters or (catalog and catalog.scope)),
            "resource_count": len(listed.resources),
            "problem": listed.problem and text(listed.problem),
        },
    )


def _record_resources(
    db: Database, portal_id: str, listed: _Progress, known: dict[str, Listed], retry: bool
) -> None:
    listings = [_listing(resource) for resource in listed.resources]
    chosen = listed.selected | listed.skipped.keys()
    rows = [
        {
            **listing._asdict(),
            "resource_identity": resource_identity(portal_id, source_id),
            "source_id": source_id,
            "dataset_names": [with_public_links(name) for name in resource.dataset.names],
            "description": resource.dataset.description[:MAX_DESCRIPTION_LENGTH],
            "selected": resource.listed_id in listed.selected,
            "skipped_because": listed.skipped.get(resource.listed_id),
        }
        for resource, listing, source_id in zip(
            listed.resources, listings, source_ids(listings, known, listed.reached_end), strict=True
        )
        if source_id and (source_id in known or resource.listed_id in chosen)
    ]
    db.execute(
        statement("harvest/record_listed"),
        {"portal": portal_id, "rows": msgspec.json.encode(rows).decode(), "retry": retry},
    )
    db.execute(statement("harvest/forget_unlisted"), [portal_id])


def _listing(resource: Resource) -> Listed:
    dataset_title, title = resource.dataset.title, resource.title
    # The title names the table, and many resources are called just "CSV".
    if title.lower() in ("", resource.format):
        title = dataset_title
    link = _stored_link(resource.url)
    other_ids = resource.whole_link_id, with_link(resource.listed_id, resource.url)
    return Listed(resource.listed_id, link, dataset_title, title, resource.format, other_ids)


def _stored_link(url: str) -> str:
    """If any secret was taken out of it, it says `REDACTED`."""
    public = without_credentials(url)
    return public if public == url or REDACTED in public else f"{public}#{REDACTED}"

"""The resources that await a visit, and what is known of the bytes that each last gave."""

from typing import Any, NamedTuple

from openarg_assets.database import statement
from openarg_assets.errors import ErrorCategory
from openarg_assets.harvest.crawl import signed_links
from openarg_assets.harvest.lanes import HEAVY, Session
from openarg_assets.harvest.options import Resource, ResourceOptions, matching_patterns, options_of
from openarg_assets.harvest.outcomes import Outcome
from openarg_assets.landing.land import parser_version
from openarg_assets.landing.registry import Edition, ResourceState, resource_states
from openarg_assets.portals.listing import digest
from source_files.download.credentials import REDACTED
from source_files.tables.options import ReadOptions


class Rules(NamedTuple):
    """How a resource's file is read and judged."""

    options: ResourceOptions
    reading: ReadOptions
    parser_version: str
    digest: str
    """Of everything besides a file's bytes that decides whether it is refused."""


class DueResource(NamedTuple):
    identity: str
    source_id: str
    title: str
    url: str
    format: str
    validators: dict[str, Any] | None
    content_hash: str | None
    unpacked_hash: str | None
    has_landed: bool
    unfinished_reads: int
    rules: Rules
    earlier: Outcome | None
    """The last result, if the parser and options are unchanged."""


def due_resources(session: Session, limit: int | None) -> list[DueResource]:
    """Those that have waited longest come first, so an interrupted harvest gains ground."""
    db, harvest = session.db, session.harvest
    values = {"portal": harvest.portal_id, "heavy": session.lane is HEAVY, "limit": limit}
    rows = db.execute(statement("harvest/due"), values).fetchall()
    states = resource_states(db, (row.identity for row in rows if row.content_hash))
    links = signed_links(session) if any(REDACTED in row.url for row in rows) else {}
    shared_rules: dict[tuple[str, ...], Rules] = {}
    found = []
    for row in rows:
        resource = Resource(row.identity, row.title, tuple(row.dataset))
        if (patterns := matching_patterns(resource, harvest.resources)) not in shared_rules:
            shared_rules[patterns] = _rules_of(session, resource)
        rules = shared_rules[patterns]
        earlier = _earlier_outcome(row, states.get(row.identity), rules, harvest.use_raw_layer)
        stored = {name: getattr(row, name) for name in row._fields if name in DueResource._fields}
        stored["url"] = links.get(row.identity, row.url)
        found.append(DueResource(**stored, rules=rules, earlier=earlier))
    return found


def _rules_of(session: Session, resource: Resource) -> Rules:
    harvest, memory = session.harvest, session.lane.memory_bytes
    options = options_of(resource, harvest.resources, harvest.portal)
    reading = ReadOptions(**options.stated(), scratch=session.folder, memory_bytes=memory)
    parser = parser_version(options)
    return Rules(
        options, reading, parser, digest(f"{parser} {harvest.caps} {options.share_allowed_lost}")
    )


def _earlier_outcome(
    row: Any, state: ResourceState | None, rules: Rules, use_raw_layer: bool
) -> Outcome | None:
    if row.refused_under == rules.digest and row.status in ("failed", "skipped"):
        category = row.error_category and ErrorCategory(row.error_category)
        return Outcome(
            row.identity, row.title, row.status, category=category, error=row.error_message
        )
    if row.refused_under or not state or not all(pointer.view_exists for pointer in state.live):
        return None
    landing = state.earlier_landing(
        Edition(row.content_hash, rules.parser_version),
        use_raw_layer=use_raw_layer,
        is_download=True,
        max_rows_lost=rules.options.share_allowed_lost,
    )
    return Outcome.of(row.identity, row.title, landing) if landing else None

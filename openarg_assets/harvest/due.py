"""The resources that await a visit, and what is known of the bytes that each last gave."""

from typing import Any, NamedTuple

from openarg_assets.database import statement
from openarg_assets.harvest.crawl import signed_links
from openarg_assets.harvest.lanes import HEAVY, Session
from openarg_assets.harvest.options import ResourceOptions, matching_patterns, options_of
from openarg_assets.landing.land import parser_version
from openarg_assets.landing.outcomes import Landing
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
    was_accepted: bool
    """Bytes were downloaded before, and were not refused."""
    refused_under: str | None
    """The digest of the rules that refused those bytes."""
    rules: Rules
    landing: Landing | None = None
    """What became of those bytes, if they have no need to land again."""

    @property
    def is_settled(self) -> bool:
        """Whether reading the same bytes again would change nothing."""
        return self.landing is not None or self.refused_under == self.rules.digest


def due_resources(session: Session, limit: int | None) -> list[DueResource]:
    """Those that have waited longest come first, so an interrupted harvest gains ground."""
    harvest = session.harvest
    values = {"portal": harvest.portal_id, "heavy": session.lane is HEAVY, "limit": limit}
    rows = session.db.execute(statement("harvest/due"), values).fetchall()
    states = resource_states(session.db, (row.identity for row in rows if row.was_accepted))
    rules: dict[tuple[str, ...], Rules] = {}  # Most resources share theirs.
    found = []
    for row in rows:
        if (patterns := matching_patterns(row.identity, harvest.resources)) not in rules:
            rules[patterns] = _rules_of(session, row.identity)
        due = DueResource(**row._asdict(), rules=rules[patterns])
        if state := states.get(due.identity):
            due = due._replace(landing=_earlier_landing(due, state, harvest.use_raw_layer))
        found.append(due)
    if any(REDACTED in due.url for due in found):
        links = signed_links(session)
        return [due._replace(url=links.get(due.identity, due.url)) for due in found]
    return found


def _rules_of(session: Session, identity: str) -> Rules:
    harvest, memory = session.harvest, session.lane.memory_bytes
    options = options_of(identity, harvest.resources, harvest.portal)
    reading = ReadOptions(**options.stated(), scratch=session.folder, memory_bytes=memory)
    parser = parser_version(options)
    return Rules(options, reading, parser, digest(f"{parser} {harvest.caps} {options.may_shrink}"))


def _earlier_landing(due: DueResource, state: ResourceState, use_raw_layer: bool) -> Landing | None:
    if not all(pointer.view_exists for pointer in state.live):
        return None
    return state.earlier_landing(
        Edition(str(due.content_hash), due.rules.parser_version),
        use_raw_layer=use_raw_layer,
        is_download=True,
        may_shrink=due.rules.options.may_shrink,
    )

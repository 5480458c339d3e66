"""Removing a resource, or a whole portal, with every version."""

from functools import partial
from typing import Any

import msgspec

from openarg_assets.cleanup.sweeps import obstacle
from openarg_assets.database import Database, explained, lock_resources, statement
from openarg_assets.errors import RawLayerError
from openarg_assets.harvest.lanes import HEAVY, LIGHT, occupy
from openarg_assets.landing import registry
from openarg_assets.landing.relations import Relation, between_readers
from openarg_assets.marts.definitions import Mart, record

AUDIT_REASON = "raw_remove"


class RemovedTable(msgspec.Struct, frozen=True):
    identity: str
    table: str
    rows: int | None


class RawRemoval(msgspec.Struct, frozen=True):
    target: str
    """A portal's id, or a resource's identity."""
    resources: list[str]
    tables: list[RemovedTable]
    marts: list[str]
    """Those that read the tables, and so hold their rows until they are rebuilt."""
    harvested: bool
    """A catalogue lists some of the resources, so a harvest would land them again."""

    @property
    def is_portal(self) -> bool:
        return "::" not in self.target


def plan_removal(db: Database, target: str, marts: list[Mart]) -> RawRemoval:
    """What removing `target` would drop. Raises if any of it may not be dropped."""
    record(db, marts)
    with explained(f"cannot remove {target}"):
        if (owner := registry.owner_of(db, target)) not in (None, target):
            raise RawLayerError(f"{target} is one table of {owner}, which is only removed whole")
        resources = _resources(db, target)
        sources = [resource.resource_identity for resource in resources]
        tables = _droppable_tables(db, sources)
        readers = [row.mart_id for row in db.execute(statement("cleanup/marts_holding"), [target])]
    return RawRemoval(
        target,
        sources,
        [
            RemovedTable(row.resource_identity, str(Relation.of(row)), row.row_count)
            for row in tables
        ],
        sorted(readers),
        harvested=any(resource.listed_id for resource in resources),
    )


def remove(db: Database, removal: RawRemoval) -> None:
    """Each resource goes in one transaction, so after a crash the same call removes the rest."""
    portal = removal.target.partition("::")[0]
    with explained(f"cannot remove {removal.target}"):
        for lane in (LIGHT, HEAVY):  # A harvest that is under way would land them again.
            occupy(db, portal, lane)
        for source, _ in _resources(db, removal.target):
            with db.transaction():
                lock_resources(db, source)
                between_readers(db, partial(_drop_resource, db, source, removal), source)
        if removal.is_portal:
            db.execute("DELETE FROM crawls WHERE portal = %s", [portal])


def _resources(db: Database, target: str) -> list[Any]:
    return db.execute(
        "SELECT resource_identity, listed_id FROM cached_datasets"
        " WHERE portal = %(target)s OR resource_identity = %(target)s ORDER BY 1",
        {"target": target},
    ).fetchall()


def _droppable_tables(db: Database, sources: list[str]) -> list[Any]:
    query = statement("cleanup/tables_of_resources")
    tables = db.execute(query, {"sources": sources}, prepare=False).fetchall()
    for row in tables:
        if reason := obstacle(db, Relation.of(row), Relation("live", row.view_name)):
            raise RawLayerError(f"cannot remove {Relation.of(row)}: {reason}")
    return tables


def _drop_resource(db: Database, source: str, removal: RawRemoval) -> None:
    for row in _droppable_tables(db, [source]):
        Relation("live", row.view_name).drop_view(db)
        Relation.of(row).drop_table(db)
        db.execute(statement("cleanup/record_drop"), row._asdict() | {"reason": AUDIT_REASON})
    values = {"source": source, "whole_portal": removal.is_portal}
    db.execute(statement("cleanup/forget_resource"), values)

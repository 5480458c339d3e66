"""Removing a resource, a portal or a mart, with every version and every mart's copy of its rows.

Each step can be repeated, so after a crash the same removal does the rest.
"""

from functools import partial
from typing import Any

import msgspec
from psycopg.sql import SQL

from catalog_layout.lake import Lake
from openarg_assets.cleanup.sweeps import obstacle
from openarg_assets.database import Database, explained, lock_resources, statement
from openarg_assets.errors import RawLayerError
from openarg_assets.harvest.lanes import HEAVY, LIGHT, occupy
from openarg_assets.landing import registry
from openarg_assets.landing.relations import Relation, between_readers
from openarg_assets.marts.definitions import Mart, forget_others
from openarg_assets.marts.export import drop_export, erase_earlier_exports
from openarg_assets.marts.refresh import refresh, refresh_lock

AUDIT_REASON = "raw_remove"


class RemovedTable(msgspec.Struct, frozen=True):
    identity: str
    table: str
    rows: int | None


class RawRemoval(msgspec.Struct, frozen=True):
    target: str
    """A portal's id, a resource's identity, or `mart.NAME`."""
    resources: list[str]
    tables: list[RemovedTable]
    marts: list[str]
    """Those that have held its rows, directly or through another mart."""
    harvested: bool
    """A catalog lists some of the resources, so a harvest would land them again."""
    exists: bool
    """The registry has some trace of it, if only of a crawl that failed."""

    @property
    def is_portal(self) -> bool:
        return "::" not in self.target


def plan_removal(db: Database, target: str, marts: list[Mart]) -> RawRemoval:
    """What removing `target` would drop. Raises if any of it may not be dropped."""
    with explained(f"cannot remove {target}"):
        if (owner := registry.owner_of(db, target)) not in (None, target):
            raise RawLayerError(f"{target} is one table of {owner}, which is only removed whole")
        resources = _resources(db, target)
        sources = [resource.resource_identity for resource in resources]
        tables = [
            RemovedTable(row.resource_identity, str(Relation.of(row)), row.row_count)
            for row in _droppable_tables(db, sources)
        ]
        if mart := _droppable_mart(db, target, marts):
            tables.append(RemovedTable(target, target, mart.row_count))
        readers = _marts_holding(db, target)
        crawls = db.execute("SELECT FROM crawls WHERE portal = %s LIMIT 1", [target]).rowcount
    is_harvested = any(resource.listed_id for resource in resources)
    exists = bool(sources or tables or readers or crawls)
    return RawRemoval(target, sources, tables, readers, is_harvested, exists)


def remove(db: Database, lake: Lake, removal: RawRemoval, marts: list[Mart]) -> list[str]:
    """Returns the marts that were emptied, as they cannot be built without what was removed."""
    target, portal = removal.target, removal.target.partition("::")[0]
    with explained(f"cannot remove {target}"):
        for lane in (LIGHT, HEAVY):  # A harvest that is under way would land them again.
            occupy(db, portal, lane)
        for source, _ in _resources(db, target):
            with db.transaction():
                lock_resources(db, source)
                between_readers(db, partial(_drop_resource, db, source, removal), source)
        if removal.is_portal:
            db.execute("DELETE FROM crawls WHERE portal = %s", [portal])
        forget_others(db, marts)
        if mart := _droppable_mart(db, target, marts):
            _drop_mart(db, lake, mart)
        return _clear_marts(db, lake, target, marts)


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


def _droppable_mart(db: Database, target: str, marts: list[Mart]) -> Any:
    """The registry's row, if `target` names a mart."""
    query = "SELECT * FROM mart_definitions WHERE 'mart.' || mart_id = %s"
    if row := db.execute(query, [target]).fetchone():
        if any(mart.mart_id == row.mart_id for mart in marts):
            raise RawLayerError(f"{target} would be built again: first delete its file in marts/")
        if dependents := Relation("mart", row.mart_id).dependents(db):
            raise RawLayerError(f"cannot remove {target}: {', '.join(dependents)} depends on it")
    return row


def _drop_mart(db: Database, lake: Lake, mart: Any) -> None:
    table = Relation("mart", mart.mart_id)
    with refresh_lock(db, mart.mart_id):
        drop_export(lake, mart.mart_id)
        with db.transaction():
            if mart.refreshed_at:  # Otherwise a table of that name is someone else's.
                between_readers(db, partial(table.drop_table, db), table)
            db.execute("DELETE FROM mart_definitions WHERE mart_id = %s", [mart.mart_id])


def _marts_holding(db: Database, target: str) -> list[str]:
    return [row.mart_id for row in db.execute(statement("cleanup/marts_holding"), [target])]


def _clear_marts(db: Database, lake: Lake, target: str, marts: list[Mart]) -> list[str]:
    """Rebuild each mart that has held the rows, after those that it reads, or else empty it."""
    holding = _marts_holding(db, target)
    defined = {mart.mart_id: mart for mart in marts if mart.mart_id in holding}
    emptied = []
    for mart_id in [*(each for each in holding if each not in defined), *defined]:
        if mart_id in defined and not refresh(db, lake, defined[mart_id], force=True).error:
            erase_earlier_exports(lake, mart_id)
        else:
            _empty_mart(db, lake, mart_id)
            emptied.append(mart_id)
    db.execute(statement("cleanup/forget_source_of_marts"), {"target": target})
    return emptied


def _empty_mart(db: Database, lake: Lake, mart_id: str) -> None:
    """The table stays, with the views, indexes and grants that its users have put on it."""
    table = Relation("mart", mart_id)
    with refresh_lock(db, mart_id):
        if table.columns(db):
            db.execute(SQL("DELETE FROM {}").format(table.sql))
            db.execute(SQL("VACUUM (SKIP_LOCKED) {}").format(table.sql))
        db.execute("UPDATE mart_definitions SET row_count = 0 WHERE mart_id = %s", [mart_id])
        drop_export(lake, mart_id)

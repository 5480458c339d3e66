"""The views in schema `live`, which follow the pointers in `catalog_resources`."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace
from psycopg.sql import SQL, Composed, Identifier

from openarg_assets.database import Database, explained, lock_resources, statement
from openarg_assets.errors import BusyError
from openarg_assets.landing import registry
from openarg_assets.landing.outcomes import Landing
from openarg_assets.landing.relations import LOCK_WAITS, ONE_TRY, Relation, between_readers
from openarg_assets.names import Names

LONG_QUERY = "a long query or an open transaction"


def definition(view: Relation, table: Relation, columns: Sequence[str] = ()) -> Composed:
    selected = SQL(", ").join(map(Identifier, columns)) if columns else SQL("*")
    return SQL("CREATE OR REPLACE VIEW {} AS SELECT {} FROM {}").format(
        view.sql, selected, table.sql
    )


def lock(db: Database, view: Relation) -> None:
    """Lock a view exclusively. LOCK TABLE would also lock the table behind it."""
    db.execute(SQL("ALTER VIEW IF EXISTS {} RESET (check_option)").format(view.sql))


def lags(pointer: Any) -> bool:
    """Whether a pointer's view was blocked, or has been dropped."""
    return bool(pointer.view_blocked_by) or (pointer.table_exists and not pointer.view_exists)


def show(db: Database, source: str, landing: Landing, before: registry.ResourceState) -> Landing:
    """Move the views after a landing. Do it last: readers wait from here until the commit."""
    if not before.pointers:
        for table in landing.tables:
            db.execute(definition(Relation.parse(table.view), Relation.parse(table.table)))
        return landing
    changed = landing.status in ("landed", "promoted")
    if not changed and not any(map(lags, before.pointers.values())):
        return landing
    blocked = follow(db, source, LOCK_WAITS if changed else ONE_TRY)
    tables = [replace(t, view_blocked_by=blocked.get(t.identity, [])) for t in landing.tables]
    return replace(landing, tables=tables)


def follow(db: Database, source: str, waits: Sequence[float] = LOCK_WAITS) -> dict[str, list[str]]:
    """Make a resource's views show what its pointers name. The caller holds the resource's lock.

    A view that cannot be changed stays as it is. What blocks it is recorded, and returned by
    identity.
    """
    pointers = [
        pointer
        for pointer in registry.resource_state(db, source).pointers.values()
        if pointer.table_exists or (pointer.view_exists and not pointer.table_name)
    ]
    try:
        blockers = between_readers(
            db, lambda: {p.resource_identity: _follow(db, p) for p in pointers}, source, waits
        )
    except BusyError:
        blockers = {pointer.resource_identity: [LONG_QUERY] for pointer in pointers}
    blocked = {identity: names for identity, names in blockers.items() if names}
    db.execute(
        "UPDATE catalog_resources SET view_blocked_by = NULL"
        " WHERE source_identity = %s AND view_blocked_by IS NOT NULL",
        [source],
    )
    for identity, names in blocked.items():
        db.execute(
            "UPDATE catalog_resources SET view_blocked_by = %s WHERE resource_identity = %s",
            [names, identity],
        )
    return blocked


def catch_up(db: Database, portal: str | None = None) -> None:
    """Try again to move the blocked views, and restore dropped ones, of one portal or of all."""
    with explained("cannot update the live views"):
        lagging = db.execute(statement("landing/lagging_views"), [portal]).fetchall()
        for (source,) in lagging:
            with db.transaction():
                lock_resources(db, source)
                follow(db, source, ONE_TRY)


def _follow(db: Database, pointer: Any) -> list[str]:
    view = Relation("live", pointer.view_name)
    lock(db, view)  # before looking for dependents, so that none can appear in between
    if pointer.table_name:
        blockers = _point(db, view, Relation.of(pointer))
    elif not (blockers := view.dependents(db)):
        view.drop_view(db)
    overwritten = Relation(
        "public", Names(pointer.resource_identity, pointer.slug).kept_cache_table
    )
    if not blockers and overwritten.columns(db) and not overwritten.dependents(db):
        overwritten.drop_table(db)
    return blockers


def _point(db: Database, view: Relation, table: Relation) -> list[str]:
    """Point `view` at `table`, or else name the dependents that this would break."""
    old, new = view.columns(db), table.columns(db)
    if old == new[: len(old)]:
        db.execute(definition(view, table))
    elif not (dependents := view.dependents(db)):
        with view.keeping_grants(db):
            view.drop_view(db)
            db.execute(definition(view, table))
    elif set(old) <= set(new):
        # Postgres lets a view with dependents gain columns only at its end.
        db.execute(definition(view, table, list(dict(old) | dict(new))))
    else:
        return dependents
    return []

"""Cleanup: version retention, the orphan sweep and the empty-table sweep.

Each sweep is one query for candidates. What may then be dropped, and how, is decided once, here.
"""

import re
from enum import StrEnum
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from openarg_assets.cleanup.policy import CleanupPolicy
from openarg_assets.database import Database, explained, lock_resources, statement
from openarg_assets.errors import BusyError
from openarg_assets.harvest.patterns import known_resources
from openarg_assets.landing import live_views
from openarg_assets.landing.relations import ONE_TRY, Relation, between_readers
from openarg_assets.marts.definitions import Mart, record, recorded_marts
from openarg_assets.names import OWNER_MARK

Action = Literal["dropped", "would drop", "kept"]


class Sweep(StrEnum):
    """The value is the reason in the audit, and the name of the sweep's SQL file."""

    RETENTION = "retain_raw_versions"
    ORPHANS = "cleanup_raw_orphans"
    EMPTY = "cleanup_empty_raw_tables"


class SweptTable(msgspec.Struct, frozen=True):
    """What a sweep did about one table, or would do."""

    sweep: Sweep
    identity: str
    table: str
    size_bytes: int | None
    action: Action
    reason: str = ""


class CleanupReport(msgspec.Struct, frozen=True):
    applied: bool
    tables: list[SweptTable]
    missing: list[str]
    """Ready resources whose table someone else dropped."""

    def count(self, action: str) -> int:
        return sum(table.action == action for table in self.tables)


def clean_up(
    db: Database, sweeps: list[Sweep], policy: CleanupPolicy, marts: list[Mart], *, apply: bool
) -> CleanupReport:
    """Plan what `sweeps` would drop and, if `apply` is set, drop that and nothing more."""
    record(db, marts)  # a mart protects its sources even before its first refresh
    with explained("cleanup stopped"):
        tables = []
        for planned, candidate in _plan(db, sweeps, policy):
            if apply and planned.action != "kept":
                reason = _drop(db, planned.sweep, policy, candidate)
                planned = replace(planned, action="kept" if reason else "dropped", reason=reason)
            tables.append(planned)
        missing = _missing_tables(db) if Sweep.ORPHANS in sweeps else []
        missing = [source for source in missing if not apply or _mark_missing(db, source)]
    if apply:
        # Last, since moving a view frees a table that the dry run listed as kept.
        live_views.catch_up(db)
    return CleanupReport(apply, tables, missing)


def _plan(db: Database, sweeps: list[Sweep], policy: CleanupPolicy) -> list[tuple[SweptTable, Any]]:
    """A decision on each candidate, with its row of the sweep's query."""
    plan: dict[str, tuple[SweptTable, Any]] = {}
    for sweep in sweeps:
        drops = 0
        for candidate in _candidates(db, sweep, policy):
            table = str(Relation.of(candidate))
            if table in plan and plan[table][0].action != "kept":
                continue
            if sweep is not Sweep.RETENTION and drops >= policy.max_drops:
                reason = f"this run has reached max_drops, {policy.max_drops}"
            else:
                reason = _reason_to_keep(db, sweep, candidate)
            drops += not reason
            action: Action = "kept" if reason else "would drop"
            identity, size = candidate.resource_identity, candidate.size_bytes
            plan[table] = SweptTable(sweep, identity, table, size, action, reason), candidate
    return list(plan.values())


def _missing_tables(db: Database, only: str | None = None) -> list[str]:
    return [row[0] for row in db.execute(statement("cleanup/missing_tables"), {"source": only})]


def _mark_missing(db: Database, source: str) -> bool:
    """Have the next harvest land a resource whose table someone dropped."""
    # Postgres resolves names outside the query's snapshot, so a table that is being replaced can
    # look missing. Under the lock no landing is in progress.
    with db.transaction():
        lock_resources(db, source)
        if not _missing_tables(db, source):
            return False
        db.execute(statement("cleanup/mark_table_missing"), [source])
        return True


def _candidates(
    db: Database, sweep: Sweep, policy: CleanupPolicy, only: str | None = None
) -> list[Any]:
    rule = asdict(policy) | {"identity": only}
    return db.execute(statement(f"cleanup/{sweep}"), rule, prepare=False).fetchall()


def _reason_to_keep(db: Database, sweep: Sweep, candidate: Any) -> str:
    if candidate.soaks_until:
        return f"kept until {candidate.soaks_until:%Y-%m-%d %H:%M %Z}, in case you want it back"
    table, view = Relation.of(candidate), Relation("live", candidate.view_name)
    takes_view = sweep is Sweep.ORPHANS
    if marts := _marts_reading(db, candidate, by_identity=takes_view):
        return f"mart {', '.join(marts)} reads it"
    return obstacle(db, table, view if takes_view else None)


def obstacle(db: Database, table: Relation, view: Relation | None) -> str:
    """What forbids dropping a table, together with its live `view` if that is given."""
    found = db.execute(
        "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass(%s)",
        [str(table)],
    ).fetchone()
    if found and not (found[0] or "").startswith(OWNER_MARK):
        return "civiclake did not create the table that now has this name"
    dependents = table.dependents(db)
    if view and str(view) in dependents:
        dependents.remove(str(view))
        dependents += view.dependents(db)
    return f"{', '.join(dependents)} depends on it" if dependents else ""


def _marts_reading(db: Database, candidate: Any, *, by_identity: bool) -> list[str]:
    """The marts that name this very table or, if asked, any version of it."""
    names = {candidate.table_name, *([candidate.view_name] if by_identity else [])}
    identity = candidate.resource_identity
    resources = known_resources(db, identity=candidate.source_identity) if by_identity else []
    return [
        mart.mart_id
        for mart in recorded_marts(db)
        if names.intersection(re.findall(r"\w+", mart.sql.lower()))
        or any(macro.matches(identity, each) for each in resources for macro in mart.macros)
    ]


def _drop(db: Database, sweep: Sweep, policy: CleanupPolicy, candidate: Any) -> str:
    """Drop a table, or say why not. Everything is looked at again under the resource's lock."""
    table, view = Relation.of(candidate), Relation("live", candidate.view_name)

    def drop() -> str:
        lock_resources(db, candidate.source_identity)
        again = _candidates(db, sweep, policy, candidate.resource_identity)
        if candidate.version not in (other.version for other in again):
            return "it stopped being a candidate while cleanup ran"
        if reason := _reason_to_keep(db, sweep, candidate):
            return reason
        if str(view) in table.dependents(db):
            view.drop_view(db)
        table.drop_table(db)
        db.execute(statement("cleanup/record_drop"), candidate._asdict() | {"reason": sweep.value})
        return ""

    try:
        return between_readers(db, drop, table, ONE_TRY)
    except BusyError:
        return f"a landing, {live_views.LONG_QUERY} is using it"

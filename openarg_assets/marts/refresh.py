"""Refreshing a mart: resolve its macros, swap its table, export it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Literal

import msgspec
import psycopg
from psycopg.sql import SQL, Identifier

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from openarg_assets.database import Database, explained, statement
from openarg_assets.errors import DatabaseUnavailableError, MartError, RawLayerError
from openarg_assets.landing.relations import Relation, between_readers
from openarg_assets.marts.confinement import MART_ROWS, USERS_VIEW, confine, mart_role
from openarg_assets.marts.definitions import Mart, record
from openarg_assets.marts.macros import expand
from openarg_assets.marts.sources import SourceReport, match_tables, resolve
from openarg_assets.names import OWNER_MARK

BUILD_ATTEMPTS = 3


class Refresh(msgspec.Struct, frozen=True):
    """The state of one mart after it was refreshed, or found to need no refresh."""

    mart_id: str
    status: Literal["built", "unchanged", "failed"]
    rows: int | None = None
    sources: list[SourceReport] = []
    error: str | None = None

    @property
    def gaps(self) -> list[str]:
        """Why the mart may hold less than its author expects."""
        gaps = ["the query gives no rows"] if self.rows == 0 else []
        for source in self.sources:
            gaps += [f"left out {name}: {why}" for name, why in source.left_out.items()]
            gaps += [f"used {name} as it was: {why}" for name, why in source.stale.items()]
            gaps += [
                f"{name} leaves out a column of that name whose header differs: read {other} too,"
                " or name it with field_names"
                for name, other in source.namesakes.items()
            ]
        return gaps

    @property
    def adjustments(self) -> list[str]:
        """What was done to make the tables of each pattern fit together."""
        notes = []
        for source in self.sources:
            notes += [f"matched {name} by header: {how}" for name, how in source.renamed.items()]
            notes += [f"widened {name}: {how}" for name, how in source.widened.items()]
            notes += [
                f"{name} is NULL for {count} of the {source.tables} tables of {source.macro}"
                for name, count in source.partial.items()
            ]
        return notes


class DueMart(msgspec.Struct, frozen=True):
    """A mart with requests that no refresh has answered."""

    mart_id: str
    requests: str
    """Changes whenever another request arrives."""
    waited: timedelta
    more_to_come: bool


def due_marts(db: Database) -> list[DueMart]:
    with explained("cannot read the marts' refresh requests"):
        return [DueMart(*row) for row in db.execute(statement("marts/due_marts"))]


def mart_state(db: Database, mart: Mart) -> Refresh:
    """How a mart and its sources stand now. Nothing is built or written."""
    with explained(f"mart {mart.mart_id}"):
        state = db.execute(statement("marts/mart_state"), {"mart_id": mart.mart_id}).fetchone()
        sources = [match_tables(db, macro)[1] for macro in mart.macros]
    if mart.problem:
        error = mart.error
    elif state and state.status == "failed":
        error = state.error_message
    elif state and state.is_built:
        built = {each.macro: each for each in msgspec.convert(state.report, list[SourceReport])}
        for source in sources:
            source.namesakes = built.get(source.macro, source).namesakes
        return Refresh(mart.mart_id, "unchanged", state.row_count, sources)
    else:
        error = f"mart {mart.mart_id} has no table: materialize it, or run `civiclake raw marts`"
    return Refresh(mart.mart_id, "failed", error=error)


def refresh(db: Database, lake: Lake, mart: Mart, *, force: bool = False) -> Refresh:
    """Rebuild `mart` if it is due. A failure is recorded and returned, and keeps the last table."""
    with explained(f"mart {mart.mart_id}"), refresh_lock(db, mart.mart_id):
        record(db, [mart])
        state = db.execute(statement("marts/mart_state"), {"mart_id": mart.mart_id}).fetchone()
        try:
            if mart.problem or state is None:
                raise MartError(mart.error)
            if state.failed_source:
                raise MartError(f"mart {mart.mart_id}: {_reads_failed(state.failed_source)}")
            if state.status == "built" and state.is_built and not (state.requests or force):
                sources = msgspec.convert(state.report, list[SourceReport])
                return Refresh(mart.mart_id, "unchanged", state.row_count, sources)
            with _naming_errors(mart):
                built = _build_despite_drops(db, mart, is_ours=state.refreshed_at is not None)
                _export(db, lake, mart)
        except DatabaseUnavailableError:
            raise
        except RawLayerError as error:
            _record_result(db, mart, str(error), answered=[])
            return Refresh(mart.mart_id, "failed", error=str(error))
        # Only now are the requests answered, so a crash before the export leaves the mart due.
        _record_result(db, mart, None, answered=state.requests)
        return built


def _build_despite_drops(db: Database, mart: Mart, *, is_ours: bool) -> Refresh:
    """A source may be superseded and dropped between being resolved and being read."""
    for _ in range(BUILD_ATTEMPTS - 1):
        with suppress(psycopg.errors.UndefinedTable):
            return _build(db, mart, is_ours=is_ours)
        db.execute("DISCARD TEMP")
    return _build(db, mart, is_ours=is_ours)


def _build(db: Database, mart: Mart, *, is_ours: bool) -> Refresh:
    table = Relation("mart", mart.mart_id)
    if not is_ours and table.columns(db):
        raise MartError(f"{table} exists and civiclake did not create it: rename it, or the file")
    views = {macro: Relation("pg_temp", f"source_{n}") for n, macro in enumerate(mart.macros)}
    sources = {view: resolve(db, macro, view) for macro, view in views.items()}
    role = mart_role(db)
    with db.transaction():
        for view, source in sources.items():
            db.execute(SQL("CREATE TEMP VIEW {} AS {}").format(view.sql, source.query))
        confine(db, expand(mart.sql, lambda macro: str(views[macro])), role)
        reports = [each.report.about(_columns_read(db, view)) for view, each in sources.items()]
        rows = _swap_in(db, table)
        values = {
            "mart_id": mart.mart_id,
            "rows": rows,
            "report": msgspec.json.encode(reports).decode(),
            "query": str(USERS_VIEW),
            "identities": [name for source in sources.values() for name in source.identities],
            "owner_mark": OWNER_MARK,
        }
        db.execute(statement("marts/mart_built"), values)
        db.execute("DISCARD TEMP")
    db.execute(SQL("VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) {}").format(table.sql))
    return Refresh(mart.mart_id, "built", rows, reports)


def _columns_read(db: Database, source: Relation) -> set[str]:
    views = {"reader": str(USERS_VIEW), "source": str(source)}
    return {column.name for column in db.execute(statement("marts/columns_read"), views)}


def _swap_in(db: Database, table: Relation) -> int:
    """Put the query's rows in the mart's table, in the caller's transaction."""
    old, new = table.columns(db), MART_ROWS.columns(db)
    if old == new:
        return table.refill(db, MART_ROWS)
    incoming = Relation("mart", f"_incoming_{db.info.backend_pid}")
    rows = db.execute(
        SQL("CREATE TABLE {} AS TABLE {}").format(incoming.sql, MART_ROWS.sql)
    ).rowcount
    between_readers(db, lambda: _replace(db, table, incoming), table)
    return rows


def _replace(db: Database, table: Relation, incoming: Relation) -> None:
    """Give the mart other columns. If it has dependents, it can only gain some at its end."""
    old, new = table.columns(db), incoming.columns(db)
    if not (dependents := table.dependents(db)):
        with table.keeping_grants(db):
            table.drop_table(db)
            incoming.rename(db, table.name)
    elif old == new[: len(old)]:
        for name, type_ in new[len(old) :]:
            add = SQL("ALTER TABLE {} ADD COLUMN {} {}")
            db.execute(add.format(table.sql, Identifier(name), SQL(type_)))
        table.refill(db, incoming)
        incoming.drop_table(db)
    else:
        raise MartError(
            f"its new columns would break {', '.join(dependents)}: drop that, refresh, and create"
            " it again"
        )


def _export(db: Database, lake: Lake, mart: Mart) -> None:
    # Arrow is slow to import, and listing marts or finding them current has no use for it.
    from openarg_assets.marts.export import export

    try:
        export(db, lake, mart)
    except (CatalogError, OSError) as error:
        raise MartError(f"its table is refreshed, but the export is not: {error}") from error


def _record_result(db: Database, mart: Mart, error: str | None, answered: list[int]) -> None:
    values = {"mart_id": mart.mart_id, "error": error, "answered": answered}
    db.execute(statement("marts/conclude_mart"), values | {"cause": _reads_failed(mart.mart_id)})


def _reads_failed(mart_id: str) -> str:
    return f"it depends on mart.{mart_id}, whose last refresh failed, so it is out of date"


@contextmanager
def refresh_lock(db: Database, mart_id: str) -> Iterator[None]:
    """Let one session at a time refresh a mart, and leave no temporary table behind."""
    key = [f"refresh_mart:{mart_id}"]
    db.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", key)
    try:
        yield
    finally:
        if not db.closed:
            db.execute("DISCARD TEMP")
            db.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", key)


@contextmanager
def _naming_errors(mart: Mart) -> Iterator[None]:
    """Begin the message of any failure with the mart's name."""
    with explained(f"mart {mart.mart_id}"):
        try:
            yield
        except RawLayerError as error:
            raise MartError(f"mart {mart.mart_id}: {error}") from error

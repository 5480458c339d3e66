"""What a landing reads and writes in the registry, under the lock of its resource."""

from collections.abc import Iterable
from typing import Any

import msgspec
from psycopg.sql import SQL

from openarg_assets.database import Connection, Deferred, statement
from openarg_assets.landing.outcomes import Arrival, LandedTable, Landing, Lineage
from openarg_assets.landing.relations import Relation
from openarg_assets.names import OWNER_MARK, Names
from source_files.tables.table import Table


def pointers(db: Connection, source: str) -> dict[str, Any]:
    """A resource's rows of `catalog_resources`, by identity."""
    rows = db.execute(statement("landing/pointers"), [source], prepare=True)
    return {row.resource_identity: row for row in rows}


def knows_any(db: Connection, sources: Iterable[str]) -> bool:
    """Whether one of these resources has, or once had, a table."""
    query = "SELECT FROM catalog_resources WHERE source_identity = ANY (%s)"
    return db.execute(query, [list(sources)], prepare=False).rowcount > 0


def owner_of(db: Connection, identity: str) -> str | None:
    query = "SELECT source_identity FROM catalog_resources WHERE resource_identity = %s"
    row = db.execute(query, [identity], prepare=True).fetchone()
    return row.source_identity if row else None


def register(
    db: Connection | Deferred,
    arrival: Arrival,
    names: Names,
    target: Relation,
    version: int | None,
    table: Table,
    rows: int,
    lineage: Lineage,
) -> LandedTable:
    """Make `target` the live table of its identity. A cache table has no `version`."""
    set_aside, notes = len(table.set_aside), list(map(str, table.notes))
    values = vars(lineage) | {
        "identity": names.identity,
        "source": arrival.identity,
        "portal": arrival.portal,
        "slug": names.slug,
        "view": names.view,
        "schema": target.schema,
        "table": target.name,
        "version": version,
        "rows": rows,
        "rows_read": table.row_count + set_aside,
        "set_aside": set_aside,
        "columns": _json([{"name": c.name, "type": c.type} for c in table.columns]),
        "notes": _json([_storable(note) for note in notes]),
    }
    db.execute(SQL("COMMENT ON TABLE {} IS {}").format(target.sql, OWNER_MARK + names.identity))
    db.execute(statement("landing/register_table"), values, prepare=True)
    view = f"live.{names.view}"
    return LandedTable(names.identity, str(target), view, version, rows, set_aside, notes)


def keep_set_aside(db: Connection, identity: str, target: Relation, table: Table) -> None:
    if not table.set_aside:
        return
    with db.cursor().copy("COPY rows_set_aside FROM STDIN") as copy:
        for line, reason, cells, _ in table.set_aside:
            content = _json([_storable(cell) for cell in cells])
            copy.write_row((identity, target.name, line, reason, content))


def retire(db: Connection, identities: list[str], *, supersede: bool) -> None:
    """Record that these sheets or members are gone from their file. Their tables stay."""
    db.execute(
        statement("landing/retire_tables"), {"identities": identities, "supersede": supersede}
    )


def mark_ready(db: Connection | Deferred, arrival: Arrival, landing: Landing) -> None:
    """Point the resource at its tables and, if they are new, request its marts' refresh."""
    values = {
        "source": arrival.identity,
        "portal": arrival.portal,
        "source_id": arrival.source_id,
        "title": _storable(arrival.title),
        "source_url": arrival.source_url,
        "by_hand": arrival.by_hand,
        "table": Relation.parse(landing.tables[0].table).name,
        "changed": landing.status == "landed",
    }
    db.execute(statement("landing/mark_ready"), values, prepare=True)


def _storable(text: str) -> str:
    """Postgres has no NUL in text."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()

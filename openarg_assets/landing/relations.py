"""Inspecting and replacing tables and views that other people may be using."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import psycopg
from psycopg.sql import SQL, Identifier

from openarg_assets.database import Database, statement
from openarg_assets.errors import BusyError, ErrorCategory

# A statement that waits for an exclusive lock holds up every query behind it. So we wait in short
# turns, of these many seconds, and let the queue drain in between.
LOCK_WAITS = (0.25, 0.5, 1.0, 2.0, 4.0)
ONE_TRY = LOCK_WAITS[:1]

# Each type holds every value of those before it.
_WIDENINGS = (
    ("smallint", "integer", "bigint", "numeric"),
    ("date", "timestamp without time zone"),
)

T = TypeVar("T")


class Relation(NamedTuple):
    """A table or view. The names that we make need no quotes, so its text has none."""

    schema: str
    name: str

    @classmethod
    def parse(cls, qualified: str) -> "Relation":
        return cls(*qualified.split("."))

    @classmethod
    def of(cls, registered: Any) -> "Relation":
        """The table that a row of the registry names."""
        return cls(registered.schema_name, registered.table_name)

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def sql(self) -> Identifier:
        return Identifier(self.schema, self.name)

    def columns(self, db: Database) -> list[tuple[str, str]]:
        """Names and types in order; none if the relation does not exist."""
        found = db.execute(statement("landing/columns"), [[self.sql.as_string(db)]])
        return [(column.name, column.type) for column in found]

    def dependents(self, db: Database) -> list[str]:
        """The views and other objects that would keep this relation from being dropped."""
        return [row.name for row in db.execute(statement("landing/dependents"), [str(self)])]

    def drop_table(self, db: Database) -> None:
        db.execute(SQL("DROP TABLE IF EXISTS {}").format(self.sql))

    def drop_view(self, db: Database) -> None:
        db.execute(SQL("DROP VIEW IF EXISTS {}").format(self.sql))

    def rename(self, db: Database, name: str) -> None:
        db.execute(SQL("ALTER TABLE {} RENAME TO {}").format(self.sql, Identifier(name)))

    def refill(self, db: Database, source: "Relation") -> int:
        """Replace the rows without blocking a reader, or touching views, indexes and grants."""
        db.execute(SQL("DELETE FROM {}").format(self.sql))
        insert = SQL("INSERT INTO {} OVERRIDING SYSTEM VALUE SELECT * FROM {}")
        return db.execute(insert.format(self.sql, source.sql)).rowcount

    @contextmanager
    def keeping_grants(self, db: Database) -> Iterator[None]:
        """Give what was granted on this relation to the one that has its name afterwards."""
        grants = db.execute(statement("landing/grants"), [str(self)]).fetchall()
        yield
        for grant in grants:
            db.execute(grant.command)


def widest_type(types: set[str]) -> str:
    """The one of these types that holds the values of them all, or else text."""
    if len(types) == 1:
        return min(types)
    chain = next((chain for chain in _WIDENINGS if types <= set(chain)), None)
    return max(types, key=chain.index) if chain else "text"


def between_readers(
    db: Database, change: Callable[[], T], what: object, waits: Sequence[float] = LOCK_WAITS
) -> T:
    """Run `change`, which takes exclusive locks, all or nothing in the caller's transaction."""
    for turn, seconds in enumerate(waits):
        if turn:
            time.sleep(seconds / 4)
        try:
            with db.transaction():
                db.execute("SELECT set_config('lock_timeout', %s, true)", [f"{seconds}s"])
                result = change()
                db.execute("SET LOCAL lock_timeout TO DEFAULT")
                return result
        except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
            continue
    raise BusyError(
        f"{what} is held by a long query or an open transaction: try again when that has ended",
        ErrorCategory.DATABASE,
    )

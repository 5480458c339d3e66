"""The landings of several small files, in one transaction.

Such a landing is mostly the cost of taking turns with Postgres, which a group pays only once.
That halves the time of a harvest that does not have to wait for the network.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from openarg_assets.database import Database, Deferred, lock_resources
from openarg_assets.landing import live_views, registry
from openarg_assets.landing.audit import TableShape
from openarg_assets.landing.land import Lander
from openarg_assets.landing.outcomes import Arrival, Landing
from openarg_assets.landing.relations import ONE_TRY, Relation
from source_files.tables.options import ReadOptions
from source_files.tables.table import SourceTable

MAX_FILE_BYTES = 256 << 10
# An inserted row stores its own lineage, where a table that is copied stores it once.
MAX_INSERTED_ROWS = 1000

# Threads that read at once only take turns in the interpreter, and take a third longer.
_reading = threading.Lock()


def land_together(db: Database, files: Sequence[tuple[Arrival, ReadOptions]]) -> dict[str, Landing]:
    """Land the files that need no special handling, and give their landings by identity.

    The others are left as they are, for `land` to deal with or to say what is wrong.
    """
    sources = [arrival.identity for arrival, _ in files]
    # If anything fails, each file lands alone, and the error is reported for the right one.
    with suppress(Exception), db.transaction():
        lock_resources(db, *sources)
        states = registry.resource_states(db, sources)
        landers = [Lander(db, file, options, states[file.identity]) for file, options in files]
        with _reading:
            tables = [_plain_table(lander) for lander in landers]
        writes = Deferred(db)
        landings = {
            source: _write(writes, lander, table)
            for source, lander, table in zip(sources, landers, tables, strict=True)
            if table
        }
        db.execute(f"SET LOCAL lock_timeout = '{ONE_TRY[0]}s'")  # A query may be holding a view.
        writes.send()
        return landings
    return {}


def _plain_table(lander: Lander) -> SourceTable | None:
    """The file's one table, if it is new or can simply take the live one's place."""
    identity, pointers = lander.arrival.identity, lander.before.pointers
    # An identity with a further `::` could be that of another resource's sheet.
    if identity.count("::") > 1 or pointers.keys() - {identity}:
        return None
    if lander.earlier_landing(lander.file_hash):
        return None
    try:
        [table] = lander.read()
    except Exception:
        return None
    shapes = {identity: TableShape.of(table)}
    if table.part or lander.skipped or lander.reason_to_hold(shapes):
        return None
    return table if not pointers or _view_can_follow(pointers[identity], table) else None


def _view_can_follow(pointer: Any, table: SourceTable) -> bool:
    old, new = (
        [(column.name, column.type) for column in columns]
        for columns in (registry.columns_of(pointer), table.columns)
    )
    return old == new and pointer.schema_name == "raw" and not pointer.view_blocked_by


def _write(writes: Deferred, lander: Lander, table: SourceTable) -> Landing:
    from openarg_assets.landing.bulk_copy import load_table, whole_table  # This loads Arrow.

    db, arrival, lineage = lander.db, lander.arrival, lander.lineage
    names, version = lander.names_of(table)
    target = Relation("raw", names.raw_table(version))
    if table.row_count <= MAX_INSERTED_ROWS:
        writes.execute(whole_table(db, target.schema, target.name, table, lineage))
    else:
        load_table(db, target.schema, target.name, table, lineage)
    writes.execute(live_views.definition(Relation("live", names.view), target))
    stored = lander.register(writes, names, target, version, table)
    landing = lander.make_live(writes, [stored])
    registry.mark_ready(writes, arrival, landing)
    return landing

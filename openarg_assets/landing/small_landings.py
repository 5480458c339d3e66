"""The landings of several small files, in one transaction.

Such a landing is mostly the cost of taking turns with Postgres, which a group pays only once.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from openarg_assets.database import Database, Deferred, lock_resources
from openarg_assets.landing import live_views, registry
from openarg_assets.landing.audit import TableShape
from openarg_assets.landing.land import earlier_landing, lineage_of, names_of, reason_to_hold
from openarg_assets.landing.outcomes import Arrival, Landing, Lineage
from openarg_assets.landing.registry import Edition, ResourceState
from openarg_assets.landing.relations import ONE_TRY, Relation
from source_files.tables.options import ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile

MAX_FILE_BYTES = 256 << 10
# An inserted row stores its own lineage, where a table that is copied stores it once.
MAX_INSERTED_ROWS = 1000

# Threads that read at once only take turns in the interpreter, and take a third longer.
_reading = threading.Lock()


def land_together(db: Database, files: Sequence[tuple[Arrival, ReadOptions]]) -> dict[str, Landing]:
    """Land the files that need no special handling, and give their landings by identity.

    The others are left as they are, for `land` to deal with or to say what is wrong.
    """
    writes, landings = Deferred(db), {}
    sources = [arrival.identity for arrival, _ in files]
    # If anything fails, each file lands alone, and the error is reported for the right one.
    with suppress(Exception), db.transaction():
        lock_resources(db, *sources)
        states = registry.resource_states(db, sources)
        with _reading:
            for arrival, options in files:
                before, lineage = states[arrival.identity], lineage_of(arrival, options)
                if table := _plain_table(arrival, options, lineage, before):
                    landings[arrival.identity] = _write(writes, arrival, table, lineage, before)
        db.execute(f"SET LOCAL lock_timeout = '{ONE_TRY[0]}s'")  # A query may be holding a view.
        writes.send()
        return landings
    return {}


def _plain_table(
    arrival: Arrival, options: ReadOptions, lineage: Lineage, before: ResourceState
) -> SourceTable | None:
    """The file's one table, if it is new or can simply take the live one's place."""
    from openarg_assets.landing.postgres_limits import read_for_postgres  # This loads Arrow.

    identity = arrival.identity
    # An identity with a further `::` could be that of another resource's sheet.
    if identity.count("::") > 1 or before.pointers.keys() - {identity}:
        return None
    if earlier_landing(arrival, lineage, before, use_raw_layer=True):
        return None
    skipped: list[str] = []
    try:
        file = SourceFile(arrival.path, arrival.label, content=arrival.path.read_bytes())
        [table] = read_for_postgres(file, before.reading(options), skipped)
    except Exception:
        return None
    shapes = {identity: TableShape(table.row_count, table.columns)}
    if table.part or skipped or reason_to_hold(arrival, lineage, before, shapes):
        return None
    pointer = before.pointers.get(identity)
    return table if pointer is None or _view_can_follow(pointer, table) else None


def _view_can_follow(pointer: Any, table: SourceTable) -> bool:
    old, new = (
        [(column.name, column.type) for column in columns]
        for columns in (registry.columns_of(pointer), table.columns)
    )
    return old == new and pointer.schema_name == "raw" and not pointer.view_blocked_by


def _write(
    writes: Deferred, arrival: Arrival, table: SourceTable, lineage: Lineage, before: ResourceState
) -> Landing:
    from openarg_assets.landing.bulk_copy import load_table, whole_table

    names, last_version = names_of(writes.db, arrival, table, before)
    version = last_version + 1
    target = Relation("raw", names.raw_table(version))
    arguments = (writes.db, target.schema, target.name, table, lineage)
    if table.row_count <= MAX_INSERTED_ROWS:
        writes.execute(whole_table(*arguments))
    else:
        writes.first(partial(load_table, *arguments))
    writes.first(partial(registry.keep_set_aside, writes.db, names.identity, target, table))
    writes.execute(live_views.definition(Relation("live", names.view), target))
    rows = table.row_count
    landed = registry.register(writes, arrival, names, target, version, table, rows, lineage)
    stored = [(landed, table.columns)]
    landing = registry.make_live(writes, arrival.identity, before, stored, Edition.of(lineage))
    registry.mark_ready(writes, arrival, landing)
    return landing

"""The first landings of several small files, in one transaction.

Such a landing is mostly the cost of taking turns with Postgres, which a group pays only once.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from openarg_assets.database import Connection, Deferred, lock_resources
from openarg_assets.landing import live_views, registry
from openarg_assets.landing.land import lineage_of
from openarg_assets.landing.outcomes import Arrival, Landing
from openarg_assets.landing.relations import Relation
from openarg_assets.names import Names
from source_files.tables.options import ReadOptions
from source_files.tables.table import Table
from source_files.unpack import SourceFile

MAX_FILE_BYTES = 256 << 10
# An inserted row stores its own lineage, where a table that is copied stores it once.
MAX_INSERTED_ROWS = 1000

# Threads that read at once only take turns in the interpreter, and take a third longer.
_reading = threading.Lock()


def land_together(
    db: Connection, arrivals: Sequence[Arrival], options: ReadOptions
) -> dict[str, Landing]:
    """Land the new files that hold one plain table, and give their landings by identity.

    The others are left as they are, for `land` to deal with or to say what is wrong.
    """
    writes, landings = Deferred(db), {}
    # If anything fails, each file lands alone, and the error is reported for the right one.
    with suppress(Exception):
        with _reading:
            for arrival, table in list(_plain_tables(arrivals, options)):
                landings[arrival.identity] = _write(writes, arrival, table, options)
        with db.transaction():
            lock_resources(db, landings)
            if not registry.knows_any(db, landings):
                writes.send()
                return landings
    return {}


def _plain_tables(
    arrivals: Sequence[Arrival], options: ReadOptions
) -> Iterator[tuple[Arrival, Table]]:
    from openarg_assets.landing.postgres_limits import read_for_postgres  # This loads Arrow.

    # An identity with a further `::` could be that of another resource's sheet.
    for arrival in (each for each in arrivals if each.identity.count("::") == 1):
        skipped: list[str] = []
        with suppress(Exception):
            file = SourceFile(arrival.path, arrival.label, content=arrival.path.read_bytes())
            [table] = read_for_postgres(file, options, skipped)
            if not (table.part or table.set_aside or skipped):
                yield arrival, table


def _write(writes: Deferred, arrival: Arrival, table: Table, options: ReadOptions) -> Landing:
    from openarg_assets.landing.bulk_copy import load_table, whole_table

    names = Names.first(arrival.identity, arrival.title or arrival.source_id, table.part)
    target, lineage = Relation("raw", names.raw_table(1)), lineage_of(arrival, options)
    arguments = (writes.db, target.schema, target.name, table, lineage)
    if table.row_count <= MAX_INSERTED_ROWS:
        writes.execute(whole_table(*arguments))
    else:
        writes.first(partial(load_table, *arguments))
    writes.execute(live_views.definition(Relation("live", names.view), target))
    landed = registry.register(writes, arrival, names, target, 1, table, table.row_count, lineage)
    landing = Landing("landed", [landed])
    registry.mark_ready(writes, arrival, landing)
    return landing

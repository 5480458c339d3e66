"""Running a user's own SQL on the raw layer."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec
import psycopg
from psycopg.rows import tuple_row
from psycopg.types.json import set_json_loads

from openarg_assets.database import Database, explained
from openarg_assets.errors import RawLayerError

ROWS_PER_FETCH = 1000
SEARCH_PATH = "SET search_path = public, mart, live, raw"


class QueryResult(msgspec.Struct, frozen=True):
    """Rows, or else the `status` of a statement that gives none."""

    columns: list[str] = []
    rows: Iterator[tuple[Any, ...]] = msgspec.field(default_factory=lambda: iter(()))
    status: str | None = None


@contextmanager
def run_sql(db: Database, text: str) -> Iterator[QueryResult]:
    """Answer one query as its rows arrive, or run a script and answer its last statement."""
    query = text.encode(errors="surrogateescape")
    with explained("the query failed"), db.cursor(row_factory=tuple_row) as cursor:
        set_json_loads(partial(json.loads, parse_float=Decimal), cursor)
        cursor.execute(SEARCH_PATH)
        if columns := result_columns(db, query):
            size = ROWS_PER_FETCH if psycopg.capabilities.has_stream_chunked() else 1
            rows = cursor.stream(query, size=size)
            try:
                yield QueryResult(columns, rows)
            finally:
                rows.close()  # type: ignore[attr-defined]
            return
        cursor.execute(query)
        while cursor.nextset():
            pass
        if db.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            raise RawLayerError("the script begins a transaction and does not commit it")
        if cursor.description:
            yield QueryResult([column.name for column in cursor.description], iter(cursor))
        else:
            yield QueryResult(status=cursor.statusmessage)


def result_columns(db: Database, query: bytes) -> list[str]:
    """The columns that a single statement would give, found without running it."""
    if db.pgconn.prepare(b"", query).status != psycopg.pq.ExecStatus.COMMAND_OK:
        return []
    described = db.pgconn.describe_prepared(b"")
    return [(described.fname(index) or b"").decode() for index in range(described.nfields)]

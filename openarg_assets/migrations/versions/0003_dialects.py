"""Add dialects and the marts' sources, and take credentials out of stored URLs."""

from collections.abc import Callable
from typing import Any

from alembic import op
from psycopg.rows import namedtuple_row
from psycopg.sql import SQL, Identifier

from openarg_assets.migrations.upgrade import run_script
from source_files.download.credentials import with_public_links, without_credentials

revision = "0003"
down_revision = "0002"

_URL_COLUMNS = {
    "cached_datasets": ("source_url", "listed_url"),
    "raw_table_versions": ("source_url",),
    "cache_drop_audit": ("source_url",),
    "crawls": ("url",),
}
_TEXT_COLUMNS = {
    "cached_datasets": ("error_message", "title", "dataset_title", "description", "validators"),
    "crawls": ("problem",),
}
_LANDED_TABLES = """
SELECT schema_name, table_name, source_url FROM (
    SELECT schema_name, table_name, source_url FROM raw_table_versions
    UNION ALL
    SELECT schema_name, pointer.table_name, source_url
    FROM catalog_resources AS pointer
    JOIN cached_datasets AS resource ON resource.resource_identity = source_identity
    WHERE schema_name = 'public'
) AS tables
JOIN pg_attribute ON attrelid = to_regclass(schema_name || '.' || table_name)
WHERE attname = '_source_url' AND source_url IS NOT NULL
"""


def upgrade() -> None:
    run_script(__file__)
    connection: Any = op.get_bind().connection.driver_connection
    with connection.cursor(row_factory=namedtuple_row) as cursor:
        _redact_tables(cursor)
        for tables, redact in (
            (_URL_COLUMNS, without_credentials),
            (_TEXT_COLUMNS, with_public_links),
        ):
            for table, columns in tables.items():
                for column in columns:
                    _redact_column(cursor, table, column, redact)


def _redact_tables(cursor: Any) -> None:
    redact = SQL(
        "ALTER TABLE {table} ALTER _source_url SET DEFAULT {url};"
        " UPDATE {table} SET _source_url = DEFAULT;"
        # A mart may have copied the column.
        " INSERT INTO mart_refresh_requests (mart_id)"
        " SELECT mart_id FROM mart_definitions WHERE status <> 'removed'"
    )
    for schema, name, url in cursor.execute(_LANDED_TABLES).fetchall():
        if (public := without_credentials(url)) != url:
            cursor.execute(redact.format(table=Identifier(schema, name), url=public))


def _redact_column(cursor: Any, table: str, column: str, redact: Callable[[str], str]) -> None:
    found = cursor.execute(f"SELECT ctid, {column}::text FROM {table} WHERE {column} IS NOT NULL")
    changes = [(new, row) for row, old in found if (new := redact(old)) != old]
    cursor.executemany(f"UPDATE {table} SET {column} = %s WHERE ctid = %s::tid", changes)

"""Bring a database's registry up to this release's revision."""

import threading
from pathlib import Path

import psycopg
import sqlalchemy
from alembic import command, op
from alembic.config import Config

from catalog_layout.storage.keepalive import CLIENT_KEEPALIVE, SERVER_KEEPALIVE

# Alembic keeps the running migration in module globals.
_ONE_THREAD = threading.Lock()


def upgrade(url: str) -> None:
    """Migrate in one transaction. Of several processes that try at once, one does the work."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(url, client_encoding="utf8", **CLIENT_KEEPALIVE),
        poolclass=sqlalchemy.NullPool,
    )
    try:
        with _ONE_THREAD, engine.begin() as connection:
            connection.exec_driver_sql(f"SET search_path = public; SELECT {SERVER_KEEPALIVE}")
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('raw_layer'))")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except sqlalchemy.exc.DBAPIError as error:
        raise (error.orig or error) from None


def run_script(migration: str) -> None:
    """Run the .sql file that stands beside a migration's module."""
    script = Path(migration).with_suffix(".sql").read_text(encoding="utf-8")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})

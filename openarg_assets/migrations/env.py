"""Alembic's entry point: run the migrations on the connection that `upgrade` opened."""

from alembic import context

from openarg_assets.database import VERSION_TABLE

# A version table of our own, because Dagster's storage may share the database.
context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()

"""Alembic's entry point: run the migrations on the connection that `upgrade` opened."""

from alembic import context

from openarg_assets.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()

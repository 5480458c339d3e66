"""The registry's schema, managed by alembic."""

"""The registry's schema, managed by alembic."""

# A version table of our own, because Dagster's storage may share the database.
VERSION_TABLE = "raw_layer_version"

"""The catalog itself, in SQLite, Postgres or AWS Glue."""

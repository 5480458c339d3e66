"""Formats whose columns have names and types of their own: Parquet, SQLite, dBase."""

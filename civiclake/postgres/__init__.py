"""The embedded Postgres server, and the databases on any server."""

"""From a local file to typed tables, and from a typed table into Postgres."""

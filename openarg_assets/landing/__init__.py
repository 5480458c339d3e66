"""A file becomes versioned Postgres tables behind a resource's live views."""

"""Dropping old versions, orphans and empty tables."""

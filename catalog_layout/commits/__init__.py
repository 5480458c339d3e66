"""Commit records, and checking or rebuilding the catalog from them."""

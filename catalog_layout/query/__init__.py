"""Resolving the tables of a query to registered files."""

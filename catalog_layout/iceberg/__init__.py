"""Iceberg tables over the lake's own files, for other engines. Our catalog stays the authority."""

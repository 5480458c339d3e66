"""One reader for each layout of a price file. Each feeds the same `stated` tables."""

READER_VERSION = 4
"""Raise this when Python code changes a run's rows: unpacking, decoding, reading or rejecting.

It is part of the fingerprint, so every file is then built again. A test of recorded outputs fails
when rows change and the fingerprint does not.
"""

"""One reader for each layout of a price file. Each feeds the same `stated` tables."""

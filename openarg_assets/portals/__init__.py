"""Open-data portals: which ones there are, and what their catalogs list."""

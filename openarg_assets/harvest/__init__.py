"""Keeping a portal fresh: `crawl` lists what is due, and `batch` has each resource visited."""

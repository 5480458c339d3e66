"""Keeping a portal fresh: `crawl` makes resources `due`, and a `batch` pays each a `visit`."""

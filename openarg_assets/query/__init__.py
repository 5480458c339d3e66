"""Looking at what has landed: listings, search, differences and the user's own SQL."""

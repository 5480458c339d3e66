"""The checks of each portal, read from the registry."""

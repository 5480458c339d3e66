"""The state of each portal, read from the registry: its checks and its counts."""

"""Which hospitals there are, where they are, and which of them each price file covers."""

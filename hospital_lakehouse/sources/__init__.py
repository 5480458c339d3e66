"""Loading many files at once: those in a folder, and those at the publishers' URLs."""

"""The demo: the real graph, run on invented samples in a home of its own."""

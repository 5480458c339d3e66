"""Benchmarks of whole commands. Each module is a suite with a `run(bench)`; see `harness`."""

"""Answers arranged for reading: in a terminal, as a page, and in Dagster."""

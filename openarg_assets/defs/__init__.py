"""The raw layer in Dagster."""

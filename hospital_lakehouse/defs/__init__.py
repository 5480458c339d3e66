"""The hospital lakehouse in Dagster. The logic is outside this folder."""

"""Running Dagster for a home: its storage, the UI and daemon, and Celery workers."""

"""The settings in civiclake.toml: their schema, their faults, and saving entries."""

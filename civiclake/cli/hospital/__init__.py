"""The `civiclake hospital` commands."""

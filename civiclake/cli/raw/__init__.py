"""The `civiclake raw` commands."""

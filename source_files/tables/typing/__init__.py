"""Deciding a column's type on all of its values."""

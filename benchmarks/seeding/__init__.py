"""Homes with many publishers and resources, made once and kept in .bench/."""

"""Marts: users' SQL files, built into tables of schema `mart` and exported to the lake."""

"""Finds the entities that a text names."""

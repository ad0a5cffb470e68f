"""The staged recipe that builds a pack."""

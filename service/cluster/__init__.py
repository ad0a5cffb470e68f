"""Several servers that follow one ordered log of changes."""

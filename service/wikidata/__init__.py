"""Live Wikidata. Nothing here runs unless a user asks for it."""

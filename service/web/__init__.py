"""The web page, and what it and chat clients need beyond the plain routes."""

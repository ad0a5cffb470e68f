"""Joins the store and the model, and serves them over HTTP and the command line."""

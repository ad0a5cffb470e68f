"""The knowledge tasks beside /answer. Each is one file over `statement.py`, and `runner.py` batches them."""

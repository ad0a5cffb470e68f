"""Entities, facts and their knowledge prompts, in LMDB. Slots are opaque bytes here."""

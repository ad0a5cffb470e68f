"""Failures whose message is written for the user."""


class ModelError(Exception):
    """A model or a device cannot be used."""


class PackError(ModelError):
    """A pack is missing or damaged, or does not fit the store."""


class TrainingError(ModelError):
    """Training stopped without a result."""


class BadVectors(ValueError):
    """A raw KP that the pack cannot read."""

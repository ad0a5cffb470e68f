"""Failures whose message is written for the user."""


class StoreError(Exception):
    """The store cannot be opened or read."""


class WriteFailed(StoreError):
    """The disk refused a change; the store is as it was."""


class Unavailable(StoreError):
    """The cluster's log cannot be reached just now."""


class Rejected(Exception):
    """A change or a request that cannot be carried out as given."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFound(Rejected):
    def __init__(self, entity_id: str, field: str | None = None) -> None:
        super().__init__(f"No entity has the id {entity_id!r}.", field)


class VersionConflict(Rejected):
    """The entity is not at the version that the change expects."""


class HasUploadedVectors(Rejected):
    def __init__(self, entity_id: str) -> None:
        super().__init__(
            f"The KP of {entity_id!r} was uploaded, so it cannot follow a change of its facts. Remove the vectors "
            "first, with DELETE /kp/{qid}/vectors; GET saves a copy."
        )


class TooLarge(Rejected):
    """A change that the cluster's log cannot carry."""


class BadFile(Rejected):
    """A file that cannot be imported at all."""


class NoHeader(BadFile):
    """A table that does not say what its rows are about."""

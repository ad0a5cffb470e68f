class CommandError(Exception):
    """A command cannot go on; the message is written for the user."""


class Unreachable(CommandError):
    """A server is down or busy, which may pass."""

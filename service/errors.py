class CommandError(Exception):
    """A command cannot go on; the message is written for the user."""

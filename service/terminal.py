import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Stored text must not steer the terminal."""
    return _CONTROL.sub(" ", text)

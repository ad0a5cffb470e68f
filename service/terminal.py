from kpstore.records import CONTROL


def printable(text: str) -> str:
    """Stored text must not steer the terminal."""
    return CONTROL.sub(" ", text)

"""Matches a question's answers with the choices that the caller allows."""

import re
from collections.abc import Sequence

from anyascii import anyascii

from kpstore.names import NameKind, fold_name
from kpstore.view import View

# That a wrong relation holds one of the choices is this much less likely than that the right one does.
BY_CHANCE = 0.15
_ISO_DATE = re.compile(r"(\d{4})-\d\d(-\d\d)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_NUMBER = re.compile(r"(?:(?<!\w)[-<>])?\d+(?:\.\d+)?")


def _plain(text: str) -> tuple[str, ...]:
    """Folded as a name is, but its numbers keep their signs and points."""
    text = _THOUSANDS.sub("", anyascii(text).strip())
    return fold_name(text).removeprefix("the ") or text, *_NUMBER.findall(text)


def borne_out(confidence: float) -> float:
    """The confidence in an answer, given that it turns out to be one of the choices."""
    return confidence / (confidence + (1 - confidence) * BY_CHANCE)


def before_matching(least: float) -> float:
    """The inverse of `borne_out`."""
    return least * BY_CHANCE / (1 - least + least * BY_CHANCE)


class Choices:
    def __init__(self, texts: Sequence[str], view: View | None = None) -> None:
        """With a view, a choice may be any name of an entity: its label, an alias or its id."""
        self._texts = texts
        self._by_text = {_plain(text): text for text in reversed(texts)}
        self.by_entity: dict[str, str] = {}
        if view:
            self._link(view)

    def _link(self, view: View) -> None:
        named = [(kind, entity, text) for text in self._texts for entity, kind in view.named(fold_name(text) or " ")]
        for kind, entity, text in sorted(named):
            if kind is not NameKind.TAIL and (header := view.header(entity)):
                self.by_entity.setdefault(header.id, text)

    def match(self, value: str, entity: str | None = None) -> str | None:
        if value in self._texts:
            return value
        date = _ISO_DATE.fullmatch(value)
        by_year = self._by_text.get(_plain(date[1])) if date else None
        return self._by_text.get(_plain(value)) or self.by_entity.get(entity or "") or by_year

"""Reads how a question leans on earlier turns: by a pronoun, or as a fragment such as "and the currency?"."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from kpstore.names import Word, words
from models.spans import FUNCTION_WORDS
from service.linking.tagged import has_digit

Kind = Literal["he", "she", "it", "any"]
Span = tuple[int, int]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["he", "him", "his"], "he"),
    **dict.fromkeys(["she", "her", "hers"], "she"),
    **dict.fromkeys(["it", "its", "there"], "it"),
    **dict.fromkeys(["they", "them", "their", "this", "that"], "any"),
}
_LEAD_IN = re.compile(r"(?:(?:and|also|so|then|but|now|ok|okay|well|thanks|thank you|great|please)\b[\s,.!]+)+", re.I)
_ASKING = re.compile(r"(?:(?:what|how) about|(?:(who)|what|which)(?: is| was| are| were|['’]s))\s+", re.I)
_PLEASANTRY = re.compile(
    r"(?:(?:thanks?|you|ok|okay|great|good|nice|cool|wow|hi|hello|yes|right|i|see|very|so|much|a|lot|interesting)\b\W*)+",
    re.I,
)
_QUESTION_WORDS = frozenset(["who", "what", "which", "when", "where", "how"])
_NEW_CLAUSE = re.compile(r"[,;:.?]|\b(?:and|when|where|before|after|while|if)\b", re.I)
_COPULAS = frozenset(["is", "was", "are", "were"])
_PREPOSITIONS = frozenset(["of", "in", "for", "at", "on", "by", "from", "to", "with"])


class Gap(NamedTuple):
    """A question with a place for a name."""

    before: str
    after: str
    kind: Kind = "any"

    def filled(self, name: str) -> str:
        return self.before + name + self.after


def is_pleasantry(text: str) -> bool:
    return bool(_PLEASANTRY.fullmatch(text))


def without_lead_in(text: str) -> str:
    """Turns "OK, and where was she born?" into "where was she born?"."""
    lead_in = _LEAD_IN.match(text)
    return (lead_in and text[lead_in.end() :]) or text


def fragment(text: str) -> str:
    """Turns "What about France?" into "France"."""
    asking = _ASKING.match(text)
    return text[asking.end() if asking else 0 :].rstrip("?!. ")


def asks_what_about(text: str) -> bool:
    """Whether the text is a bare phrase, or "what about" one. "Who is X?" is a question of its own."""
    asking = _ASKING.match(text)
    return not asking or "about" in asking[0].lower()


def _looks_like_a_name(text: str, word: Word) -> bool:
    capital = word.start > 0 and text[word.start].isupper() and not text.isupper()
    return word.text not in FUNCTION_WORDS and (capital or has_digit(word.text))


def _is_named(text: str, word: Word, mentions: Sequence[Span]) -> bool:
    """A pronoun alone is a name only with a capital, as in "Who wrote It?": "it" is also short for Italy."""
    if word.text in _KINDS and (word.start, word.end) in mentions:
        return word.start > 0 and text[word.start].isupper() and not text.isupper()
    return _looks_like_a_name(text, word) or any(start <= word.start < end for start, end in mentions)


def pronoun_gap(text: str, mentions: Sequence[Span]) -> Gap | None:
    """The first pronoun that stands for something outside the text."""
    found = words(text)
    named = [_is_named(text, word, mentions) for word in found]
    texts = ["", *(word.text for word in found), "", ""]
    for at, word in enumerate(found):
        previous, following = texts[at], texts[at + 2]
        if named[at] or not (kind := _KINDS.get(word.text)):
            continue
        # In "What time is it in Oslo?" the name is the subject; in "When did she move to Oslo?" it is not.
        if word.text in ("it", "there", "this", "that") and any(named[at:]):
            return None
        if word.text == "there" and not _COPULAS.isdisjoint([previous, following]):
            continue
        before, after = text[: word.start], text[word.end :]
        noun_follows = bool(following) and following not in FUNCTION_WORDS
        is_possessive = word.text in ("his", "its", "their") or (word.text == "her" and noun_follows)
        # It may stand for an earlier name, as in "Who was Curie, and where did she die?" or "Did Curie like her job?".
        if any(named[:at]) and (
            is_possessive
            or word.text in ("this", "that")
            or _NEW_CLAUSE.search(text, found[named.index(True)].end, word.start)
        ):
            return None
        if word.text in ("this", "that"):
            if previous not in FUNCTION_WORDS and texts[at + 3]:  # as in "the river that flows north"
                continue
            is_a_verb = previous in _COPULAS | {"did", "does"} and not texts[at + 3]  # as in "When was that built?"
            after = text[found[at + 1].end :] if noun_follows and not is_a_verb else after
        elif word.text == "there":
            before += "in "
        elif is_possessive:
            after = "'s" + after
        return Gap(before, after, kind)
    return None


def asked_otherwise(gap: Gap, phrase: str) -> Gap | None:
    """Turns "Where was … born?" and "when" into "When was … born?"."""
    first, _, rest = without_lead_in(gap.before).partition(" ")
    return Gap(f"{phrase} {rest}", gap.after) if {first.lower(), phrase.lower()} <= _QUESTION_WORDS else None


def fragment_gap(text: str) -> Gap | None:
    """Turns "What about the currency?" into "What is the currency of …?", unless it seems to hold a name."""
    phrase, asking = fragment(text), _ASKING.match(text)
    found = words(phrase)
    if not found or any(_looks_like_a_name(text, word) for word in words(text)):
        return None
    if found[0].text in _QUESTION_WORDS:
        return None
    noun = phrase[found[0].end :].strip() if found[0].text == "the" else phrase
    return Gap(f"{'Who' if asking and asking[1] else 'What'} is the {noun} of ", "?") if noun else None


def may_name_a_subject(text: str) -> bool:
    """Whether a fragment could hold an unknown name, as "narnia" and "the capital of narnia" do."""
    found = [word.text for word in words(fragment(text))]
    return found[:1] != ["the"] or len(found) > 3 or not _PREPOSITIONS.isdisjoint(found)

"""Spots questions that need more than a lookup: counts, rankings, comparisons, negation, yes or no.

The words alone do not settle it. "How many seats has _?" and "the highest point of _" may be stored as they are
asked, so the answer that was found decides.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kpstore.tables import Side
from kpstore.view import View
from models.reasoning.parser import Hop
from service.answering import Step
from service.reasoning.links import is_link, relation_name

# In these patterns \0 stands for the subject's name.
_NAME = r"(?-i:[A-Z0-9])"
_PLAIN_EST = (
    r"(?:(?:north|south|mid)west|(?:re|con|in)quest|(?:sug|di|in)gest|(?:con|pro|at)test|interest|\w*forest|honest"
    r"|arrest|harvest|invest|manifest|priest|modest)"
)
_ORDINAL = r"(?:first|last|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|\d+(?:st|nd|rd|th))"
_RANK = (
    rf"(?:most|least|worst|best|(?!{_PLAIN_EST}\b)[a-z]{{3,}}est|{_ORDINAL})"
    r"(?![- ](?:known|be |describe|associated|famous|notable|name|language|level|class|base))"
)
_JOINER = r"(?:or|vs\.?|versus|and) (?:the )?\W?"
_HELPING_VERB = r"(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would)(?:n['’]t)?"
_PATTERNS = [
    rf"\0 {_JOINER}{_NAME}|(?<=\w )\W?{_NAME}\S* {_JOINER}\0|\b(?<!other )than (?:the )?\W?(?:\0|{_NAME})"
    r"|[,:] (?:the )?\0 or |[,:] [\w ]+ or (?:the )?\0",
    rf"^\s*{_HELPING_VERB} (?!you\b|there\b|we have\b|any(?:one|body)\b)(?!.*\b(?:or|what|which\W*$)\b)",
    r"\bhow many\b|\bhow old .* when\b|^count\b|\bnumber of \w+s\b",
    rf"\b{_RANK}\b",
    r"\bboth\b"
    rf"|\band (?:also|{_HELPING_VERB}|\w+ed|won|wrote|stars|in|of|who|that)\b",
    r"\b(?:not|never|cannot|except|excluding|besides|(?:other|rather) than|(?:apart|aside) from)\b|n['’]t\b",
]
_COMPARISON, _YES_OR_NO, _COUNT, _RANKING, _NARROWING, _NEGATION = (
    re.compile(text, re.IGNORECASE) for text in _PATTERNS
)
_ANY = re.compile("|".join(_PATTERNS), re.IGNORECASE)
_RANKED_THING = re.compile(rf"(?:\bthe|['’]s) {_RANK}\b", re.IGNORECASE)
_CONDITION = re.compile(r"(?:\bif|\bunless|(?<=\w) when) [^,]*", re.IGNORECASE)  # its "not" is no part of what is asked
_TRUTH = re.compile(r"(?:y|n|yes|no|not|true|false|0|1|on|off)\b", re.IGNORECASE)
_SMALL_NUMBER = r"\b(?:no|none|one|two|three|four|five|six|seven|eight|nine|ten|twelve|unlimited)\b"
_AMOUNT = re.compile(rf"(?<![\w-])\d(?!\d*(?:st|nd|rd|th)\b|\d{{3}}-\d\d)|{_SMALL_NUMBER}", re.IGNORECASE)
_OTHER_NAME = re.compile(r" \W?(?!I\b)[A-Z]")


class Found(NamedTuple):
    """What a lookup gave, apart from its text."""

    relations: Sequence[str]
    several: bool  # some step has more than one value
    linked: bool  # the answer is an entity, or describes one
    unnamed: bool = False  # trained and uploaded vectors do not say which relation answered

    @classmethod
    def of(cls, view: View, steps: Sequence[Step]) -> "Found":
        groups = [step.group for step in steps]
        linked = is_link(groups[-1]) or groups[-1].side is Side.DESCRIPTION
        names, several = [relation_name(view, group) for group in groups], any(len(g.items) > 1 for g in groups)
        return cls(names, several, linked, groups[-1].side in (Side.TRAINED, Side.UPLOADED))


class Demand(NamedTuple):
    question: str

    @classmethod
    def of(cls, question: Hop) -> "Demand | None":
        text = question.about("\0")
        if text.isupper() or text.istitle():  # capitals then mark no name
            text = text.lower()
        return cls(text) if _ANY.search(text) else None

    @property
    def is_never_met(self) -> bool:
        return bool(_COMPARISON.search(self.question))

    def is_met(self, found: Found, value: str) -> bool:
        text, is_attribute = self.question, not (found.several or found.linked)
        is_measure = is_attribute and any(map(str.isdigit, value))
        if self.is_never_met or (_COUNT.search(text) and not (is_attribute and _AMOUNT.search(value))):
            return False
        # "Is _ open?" is answered by a status, where "Is _ in Paris?" proposes an answer of its own.
        settles_it = _TRUTH.match(value) or is_measure or (is_attribute and not _OTHER_NAME.search(text))
        if _YES_OR_NO.search(text) and (found.unnamed or not settles_it):
            return False
        is_ranked = _RANKING.search(text) and not (found.unnamed or any(map(_RANKING.search, found.relations)))
        if is_ranked and (found.several or (_RANKED_THING.search(text) and not is_measure)):
            return False
        is_negated = _NEGATION.search(_CONDITION.sub("", text)) and not any(map(_NEGATION.search, found.relations))
        if is_negated and not _YES_OR_NO.search(text):
            return False
        return not (found.several and _NARROWING.search(text))

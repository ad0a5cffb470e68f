"""Checks search hits against a question's words. Search always finds something, so it is never trusted alone."""

from itertools import islice
from typing import NamedTuple

from kpstore.names import join, words
from kpstore.tables import Header, key
from kpstore.view import View
from service.linking.linker import CONTEXT_FACTS, known_words
from service.linking.tagged import TaggedText, has_digit

_RELATIVE = frozenset(["who", "that", "which", "whose", "where"])
_LONGEST_NOUN_PHRASE = 4
_STEM = 6  # "discovered" and "discoverer" agree this far


class Reference(NamedTuple):
    """The words [first, last) stand for the entity."""

    header: Header
    first: int
    last: int
    explained: int


def _noun_phrases(tagged: TaggedText) -> list[tuple[int, int]]:
    """Each "the" with the content words after it."""
    phrases, count = [], len(tagged.words)
    for first in (at for at, word in enumerate(tagged.words) if word.text == "the"):
        last = next((at for at in range(first + 1, count) if not tagged.is_content(at)), count)
        if last > first + 1:
            phrases.append((first, last))
    return phrases


def relative_clause(tagged: TaggedText) -> int | None:
    """Where "the chemist who ..." has its "who"."""
    for first, last in _noun_phrases(tagged):
        if last - first <= _LONGEST_NOUN_PHRASE and last < len(tagged.words) and tagged.words[last].text in _RELATIVE:
            return last
    return None


def narrows_its_clause(tagged: TaggedText) -> bool:
    """As "Polish" does in "the Polish chemist who ..."."""
    clause = relative_clause(tagged)
    return any(last == clause and last - first > 2 for first, last in _noun_phrases(tagged))


def worth_searching(tagged: TaggedText) -> bool:
    return any(last - first > 1 for first, last in tagged.runs) or bool(_noun_phrases(tagged))


def _reordered(view: View, tagged: TaggedText, header: Header) -> Reference | None:
    """The name's words in another order, or without its initials."""
    name = [word.text for word in words(header.label)]
    if has_digit(header.label):  # "2 x 4" is not "4 x 2"
        return None
    middle = [word for word in name[1:-1] if len(word) > 1]
    spellings = [sorted(name), sorted(name[:1] + middle + name[-1:])]
    for first, last in tagged.runs:
        run = tagged.words[first:last]
        texts = [word.text for word in run]  # in the name's own order, the linker has already turned it down
        if len(run) > 1 and texts != name and sorted(texts) in spellings and not view.was_a_name(join(run)):
            return Reference(header, first, last, 2 * len(run))
    return None


def _borne_out(tagged: TaggedText, first: int, noun_end: int, values: set[str], stems: set[str]) -> list[int]:
    """The words after "the" that facts explain, as far as the first miss. One plain word, such as a verb, may pass."""
    explained, strays = [], 0
    for at in filter(tagged.is_content, range(first + 1, len(tagged.words))):
        text = tagged.words[at].text
        if text in values:
            explained.append(at)
            continue
        strays += text[:_STEM] not in stems
        if strays > 1 or at < min(noun_end, first + 3) or tagged.is_name_like(at):
            break
    return explained


def _described(view: View, tagged: TaggedText, header: Header) -> Reference | None:
    values, clause = known_words(view, header, CONTEXT_FACTS), relative_clause(tagged) or 0
    relations = {fact.relation for fact in islice(view.facts(key(header.id)), CONTEXT_FACTS)}
    stems = {word.text[:_STEM] for relation in relations for word in words(view.relation_label(relation))}
    for first, noun_end in _noun_phrases(tagged):
        explained = _borne_out(tagged, first, noun_end, values, stems)
        if len(explained) < 2 or (last := explained[-1] + 1) < clause:
            continue
        # What follows must be the question, and not more of a description that the entity fails.
        unmet = any(tagged.is_name_like(at) or tagged.odds[at] > 1 for at in range(last, len(tagged.words)))
        # A mere name, even one that the entity's facts mention, describes nothing.
        is_a_name = all(tagged.is_name_like(at) for at in explained) or view.was_a_name(
            join(tagged.words[first + 1 : last])
        )
        # In "What is the capital of X?" the phrase is the question, and not its subject.
        asks_more = any(tagged.is_content(at) for at in range(len(tagged.words)) if not first <= at < last)
        if asks_more and not unmet and not is_a_name:
            return Reference(header, first, last, len(explained))
    return None


def references(view: View, tagged: TaggedText, hits: list[Header]) -> list[Reference]:
    """The hits that the question's words fit best. Several make a tie."""
    found = [_reordered(view, tagged, header) or _described(view, tagged, header) for header in hits]
    most = max((reference.explained for reference in found if reference), default=0)
    return [reference for reference in found if reference and reference.explained == most]

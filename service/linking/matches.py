"""Matches runs of words against the name table: exactly, in part, or with a typo."""

import re
import string
from collections.abc import Iterator
from functools import cache
from itertools import islice, product, starmap
from typing import NamedTuple

from kpstore.names import FULL_NAMES, NameKind, Word, join
from kpstore.view import NameRun, View
from service.linking.tagged import TaggedText, has_digit

MAX_TYPO_WORDS = 3
MAX_COMPLETIONS = 24
SHORTEST_NAME_WITH_TYPO = 5
RETIRED_REACH = 4  # words on each side
_LETTERS = string.ascii_lowercase
# One letter is all that tells these from their siblings: sizes, grades and numerals.
_DESIGNATION = re.compile(r"[a-z]|x{0,3}[sl]|x{0,3}(?:ix|iv|v?i{0,3})")

_PRONOUN = re.compile(r"it|its|he|him|his|she|her|they|them|their|this|that|these|those|we|you|me")


class Match(NamedTuple):
    first: int
    last: int
    name: str  # as the table has it
    kind: NameKind  # the strongest among its bearers
    typo: bool = False
    real_word: bool = False  # the mistyped word is one that other names hold
    completed: bool = False  # the text has only the name's first words
    loose: bool = False  # may stand for entities that it names only in part


def _one_edit_away(word: str) -> set[str]:
    splits = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    edits = {head + tail[1:] for head, tail in splits}
    edits.update(head + tail[1::-1] + tail[2:] for head, tail in splits)
    edits.update(head + letter + rest for head, tail in splits for rest in (tail, tail[1:]) for letter in _LETTERS)
    edits.update(f"{head} {tail}" for head, tail in splits[1:-1])
    return {edit for edit in edits if len(edit) > 1 and not _DESIGNATION.fullmatch(edit)}


def _is_whole(tagged: TaggedText, first: int, last: int) -> bool:
    """An inexact match must account for all of the name that the text seems to hold."""
    content = [at for at in range(first, last) if tagged.is_content(at)]
    unexplained = [at for at in tagged.left_out(first, last) if tagged.is_content(at) and tagged.odds[at] > 1]
    return bool(content) and tagged.mass(first, last) > 0 and not unexplained


def _with_typos(view: View, tagged: TaggedText) -> Iterator[Match]:
    """One letter wrong in one word, and never in a word with digits."""
    texts = {at: word.text for at, word in enumerate(tagged.words) if tagged.odds[at] > -1}
    known = view.name_words(texts.values())
    suspects = [
        at for at, text in texts.items() if text.isalpha() and len(text) < 40 and not _DESIGNATION.fullmatch(text)
    ]
    suspects.sort(key=lambda at: (texts[at] in known, -tagged.odds[at]))
    for at in suspects[:MAX_TYPO_WORDS]:
        word = tagged.words[at]
        for correction in view.name_words(sorted(_one_edit_away(word.text))):
            start = max(0, at - 10)
            corrected: list[Word] = [
                *tagged.words[start:at],
                word._replace(text=correction),
                *tagged.words[at + 1 : at + 11],
            ]
            for first, last, name, kind in view.name_runs(corrected, through=at - start):
                if kind in FULL_NAMES and len(name) >= SHORTEST_NAME_WITH_TYPO:
                    yield Match(start + first, start + last, name, kind, typo=True, real_word=word.text in known)


def _completions(view: View, tagged: TaggedText, first: int, last: int) -> Iterator[Match]:
    beginning = join(tagged.words[first:last])
    rows = islice(view.names_from(beginning + " "), MAX_COMPLETIONS)
    for name in dict.fromkeys(name for _, name, named in rows if named.kind is NameKind.LABEL):
        if not has_digit(name):  # "Router X200" is not "Router X200 Pro"
            yield Match(first, last, name, NameKind.LABEL, completed=True)


def _not_retired(view: View, tagged: TaggedText, matches: list[Match], exact: list[NameRun]) -> list[Match]:
    """Where the text names a deleted or renamed entity, nothing similar may stand in for it."""
    living = {(run.first, run.last) for run in exact if run.kind is not NameKind.TAIL}

    @cache
    def is_retired(first: int, last: int) -> bool:
        return (first, last) not in living and view.was_a_name(join(tagged.words[first:last]))

    def around(match: Match) -> Iterator[tuple[int, int]]:
        lasts = range(match.last, min(len(tagged.words), match.last + RETIRED_REACH) + 1)
        return product(range(max(0, match.first - RETIRED_REACH), match.first + 1), lasts)

    return [match for match in matches if not any(starmap(is_retired, around(match)))]


def _goes_on(tagged: TaggedText, match: Match, exact: list[NameRun]) -> bool:
    """Whether the text goes on to spell a longer name: "Darvo" in "Darvo's Pantry"."""
    longer = (run for run in exact if run.first == match.first and run.kind in FULL_NAMES)
    return any(tagged.is_content(at) for run in longer for at in range(match.last, run.last))


def _is_a_variant(view: View, tagged: TaggedText, match: Match) -> bool:
    """Whether a word beside the match makes it another model of a product line: "Pump A10 Ultra" for "Pump A10".

    The tagger cannot know such words, but the store's other names do.
    """
    if not has_digit(match.name):
        return False
    texts = [word.text for word in tagged.words]
    before, after = (match.first - 1, match.first - 1), (match.last, match.last - 1)
    for at, left in (before, after) if match.kind is NameKind.TAIL else (after,):
        if not (0 <= at < len(texts) and tagged.is_content(at) and tagged.are_adjacent(left)):
            continue
        odds = tagged.odds[at]
        # The surer the tagger is that the word is no part of the name, the more evidence it takes.
        evidence = texts[at] if odds > -4 else f"{texts[left]} {texts[left + 1]}"
        if odds > 0 or view.name_words([evidence]):
            return True
    return False


def _is_a_pronoun(tagged: TaggedText, run: NameRun) -> bool:
    """Unless it is written as a name, "it" is neither Italy nor the novel."""
    return bool(_PRONOUN.fullmatch(run.name)) and not (run.first and tagged.is_name_like(run.first))


def find_matches(view: View, tagged: TaggedText) -> list[Match]:
    exact = [run for run in view.name_runs(tagged.words) if not _is_a_pronoun(tagged, run)]
    matches = [Match(*run, loose=_is_whole(tagged, run.first, run.last)) for run in exact]
    matches = [match for match in matches if match.loose or match.kind is not NameKind.TAIL]
    matches = [match for match in matches if not _goes_on(tagged, match, exact)]
    named_in_full = [(m.first, m.last) for m in matches if m.loose and m.kind is not NameKind.TAIL]
    unmatched = [(a, b) for a, b in tagged.runs if not any(first < b and a < last for first, last in named_in_full)]
    if unmatched or not tagged.runs:
        inexact = [*_with_typos(view, tagged), *(m for run in unmatched for m in _completions(view, tagged, *run))]
        matches += [match for match in inexact if _is_whole(tagged, match.first, match.last)]
    matches = [match for match in matches if not _is_a_variant(view, tagged, match)]
    return _not_retired(view, tagged, matches, exact) if view.count(view.tables.retired) else matches

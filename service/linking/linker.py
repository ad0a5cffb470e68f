"""Scores the entities that a text's words match, by a small linear model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice
from operator import mul
from typing import NamedTuple

import msgspec

from kpstore.names import FULL_NAMES, NameKind, fold_name, words
from kpstore.tables import Header, key
from kpstore.view import View
from service.linking.matches import Match, find_matches
from service.linking.tagged import TaggedText

CONTEXT_FACTS = 40
NAMESAKES_WITH_CONTEXT = 8
CALLED_OTHERWISE = -8.0  # "the pilot X" all but rules out an X who is no pilot, if another is one
# The most log-odds that an inexact match can reach. Where the typo is itself a word of other names, as "Velora Mix"
# is beside "Velora Max", it is only ever suggested.
GUESS, SUGGESTION = 2.5, -1.5
QUALIFIERS = frozenset(
    [
        *("north", "south", "east", "west", "northern", "southern", "eastern", "western", "central", "equatorial"),
        *("new", "old", "upper", "lower", "inner", "outer", "great", "greater", "little", "non", "anti", "not"),
    ]
)
HOPELESS = 12.0  # a mention this far behind the best is not looked up when only the subject matters
SURE_LINK, NEGLIGIBLE = 2.0, 7.0  # nor is one that cannot come this near to a candidate with such log-odds


class Features(NamedTuple):
    bias: float = 1
    tagged: float = 0  # the mean log-odds of its words
    untagged: float = 0  # the sum of those below zero
    left_out: float = 0
    cut_short: float = 0
    nested: float = 0  # inside a longer name
    function_words: float = 0
    length: float = 0
    typo: float = 0
    completed: float = 0
    elsewhere: float = 0
    # Those above belong to the mention, those below to the entity.
    alias: float = 0  # or id
    tail: float = 0
    spelled_alike: float = 0
    obscurity: float = 0  # against the best-known bearer of the name
    missed_context: float = 0  # against the bearer that explains most of the other words


WEIGHTS = Features(**msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes()))


@dataclass
class Candidate:
    """`odds` are log-odds against the text naming no entity of the store."""

    header: Header
    start: int
    end: int
    features: Features
    penalty: float = 0.0  # from rules, where the fitted model has seen too few cases

    @property
    def odds(self) -> float:
        return _weigh(self.features) + self.penalty


def _weigh(features: Features) -> float:
    return float(sum(map(mul, features, WEIGHTS)))


def _at_best(mention: Features) -> float:
    """The most that any of its bearers can reach."""
    return _weigh(mention._replace(left_out=0, spelled_alike=1))


def shares(odds: list[float]) -> list[float]:
    """Softmax beside one more option, "none of them", whose log-odds are 0."""
    top = max([0.0, *odds])
    weights = [math.exp(value - top) for value in odds]
    total = sum(weights) + math.exp(-top)
    return [weight / total for weight in weights]


def known_words(view: View, header: Header, incoming: int = 0, among: set[str] | None = None) -> set[str]:
    """The words of the entity's description and first facts, and of the first `incoming` names that point at it."""
    values = [view.spell(fact) or "" for fact in islice(view.facts(key(header.id)), CONTEXT_FACTS)]
    values += [view.label(subject) or "" for subject in islice(view.pointing_at(key(header.id)), incoming)]
    texts = [text[:200].lower() for text in [header.description or "", *values]]
    if among is not None:  # far cheaper than folding them all
        texts = [text for text in texts if not text.isascii() or any(map(text.__contains__, among))]
    found = {word.text for word in words(" ".join(texts))}
    return found if among is None else found & among


def fame(view: View, header: Header) -> float:
    # The constant keeps a fact or two from settling a tie between little-known namesakes.
    return math.log(8 + header.facts + len(header.aliases) + view.degree(key(header.id)))


def _mention_features(tagged: TaggedText, match: Match, matches: list[Match], as_subject: bool) -> Features:
    first, last = match.first, match.last
    odds = tagged.odds[first:last]
    longer = (m for m in matches if m.first <= first and last <= m.last and m.last - m.first > last - first)
    return Features(
        tagged=sum(odds) / len(odds),
        untagged=sum(min(0.0, value) for value in odds),
        left_out=math.sqrt(sum(tagged.odds[at] for at in tagged.left_out(first, last))),
        cut_short=len(tagged.name_like_neighbours(first, last)),
        nested=any(m.kind in FULL_NAMES and not m.completed for m in longer),
        function_words=not any(map(tagged.is_content, range(first, last))),
        length=math.log(len(match.name)) - 2,
        typo=match.typo,
        completed=match.completed,
        elsewhere=math.sqrt(tagged.elsewhere(first, last)) if as_subject else 0,
    )


def _qualified(header: Header, match: Match) -> bool:
    """York is not New York, though Austen is Jane Austen."""
    return not QUALIFIERS.isdisjoint(fold_name(header.label).removesuffix(match.name).split())


def _bearers(view: View, tagged: TaggedText, match: Match, mention: Features) -> Iterator[Candidate]:
    surface = tagged.surface(match.first, match.last)
    ceiling = SUGGESTION if match.real_word else GUESS if match.typo or match.completed else math.inf
    for entity, kind in view.named(match.name):
        if kind is NameKind.TAIL and not match.loose:
            return
        header = view.header(entity)
        if header and not view.names_a_relation(header) and not (kind is NameKind.TAIL and _qualified(header, match)):
            names = [header.label, header.id, *header.aliases]
            alike = surface in names if tagged.cased else surface.lower() in map(str.lower, names)
            features = mention._replace(
                alias=kind in (NameKind.ALIAS, NameKind.ID), tail=kind is NameKind.TAIL, spelled_alike=alike
            )
            yield Candidate(header, *tagged.span(match.first, match.last), features, min(0, ceiling - _weigh(mention)))


def _compare(view: View, tagged: TaggedText, first: int, last: int, rivals: list[Candidate]) -> list[Candidate]:
    """Weighs the bearers of one mention by how well known they are, then the best of them by context."""
    if len(rivals) > 1:
        fames = [fame(view, rival.header) for rival in rivals]
        most = max(fames)
        for rival, own in zip(rivals, fames, strict=True):
            rival.features = rival.features._replace(obscurity=most - own)
        rivals = sorted(rivals, key=lambda rival: -rival.odds)
    left_out, called = tagged.left_out(first, last), tagged.apposition(first, last)
    if len(rivals) < 2 and not left_out:
        return rivals
    others = {w.text for at, w in enumerate(tagged.words) if not first <= at < last and tagged.is_content(at)}
    rivals = rivals if called else rivals[:NAMESAKES_WITH_CONTEXT]
    explained = [known_words(view, rival.header, among=others) if others else set() for rival in rivals]
    most_words, most_called = (
        max((len(found & wanted) for found in explained), default=0) for wanted in (others, called)
    )
    for rival, found in zip(rivals, explained, strict=True):
        unexplained = sum(tagged.odds[at] for at in left_out if tagged.words[at].text not in found)
        rival.features = rival.features._replace(
            missed_context=most_words - len(found), left_out=math.sqrt(unexplained)
        )
        rival.penalty += CALLED_OTHERWISE * (len(found & called) < most_called)
    return rivals


def find_candidates(view: View, tagged: TaggedText, as_subject: bool) -> list[Candidate]:
    """Best first. `as_subject` asks which entity a question is about, and lists each entity once."""
    matches = find_matches(view, tagged)
    mentions = [_mention_features(tagged, match, matches, as_subject) for match in matches]
    bar = max(map(_weigh, mentions), default=0) - HOPELESS if as_subject else -math.inf
    by_run: dict[tuple[int, int], list[tuple[Match, Features]]] = {}
    for match, mention in sorted(zip(matches, mentions, strict=True), key=lambda pair: -_at_best(pair[1])):
        if _weigh(mention) >= bar:
            by_run.setdefault((match.first, match.last), []).append((match, mention))
    found, best = [], -math.inf
    for run, own in by_run.items():
        if as_subject and best >= SURE_LINK and _at_best(own[0][1]) <= best - NEGLIGIBLE:
            break
        found += _compare(view, tagged, *run, [bearer for pair in own for bearer in _bearers(view, tagged, *pair)])
        best = max((candidate.odds for candidate in found), default=best)
    found.sort(key=lambda candidate: -candidate.odds)
    return once_each(found) if as_subject else found


def once_each(candidates: list[Candidate]) -> list[Candidate]:
    best: dict[str, Candidate] = {}
    for candidate in candidates:
        best.setdefault(candidate.header.id, candidate)
    return list(best.values())


def find_mentions(view: View, tagged: TaggedText) -> Iterator[list[tuple[Candidate, float]]]:
    """Mentions that do not overlap, best first; each with its bearers and their probabilities."""
    waiting = find_candidates(view, tagged, as_subject=False)
    while waiting:
        best = waiting[0]
        overlapping = once_each([rival for rival in waiting if rival.start < best.end and best.start < rival.end])
        waiting = [rival for rival in waiting if rival.start >= best.end or best.start >= rival.end]
        scored = zip(overlapping, shares([rival.odds for rival in overlapping]), strict=True)
        if not best.features.function_words or best.features.tagged > 0:
            yield [(rival, share) for rival, share in scored if (rival.start, rival.end) == (best.start, best.end)]


def named_best(tagged: TaggedText, headers: list[Header]) -> list[Header]:
    """Of entities that the caller gave, those that the text names best; all of them if it names none."""
    if len(headers) < 2:
        return headers
    weights: dict[str, float] = {}
    for word, odds in zip(tagged.words, tagged.odds, strict=True):
        weights[word.text] = max(weights.get(word.text, 0), 0.05 + 1 / (1 + math.exp(-odds)))

    def fit(name: str) -> float:
        parts = {word.text for word in words(name)}
        present = parts & weights.keys()
        return sum(weights[part] for part in present) * len(present) / max(1, len(parts))

    fits = [max(map(fit, [header.label, header.id, *header.aliases])) for header in headers]
    best = max(fits)
    return [header for header, own in zip(headers, fits, strict=True) if own > 0.95 * best or best < 0.2]

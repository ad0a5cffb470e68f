"""The ways to word each hop, from the one-hop training data, and multi-hop questions composed of them."""

import re
from collections import Counter
from itertools import pairwise
from random import Random
from typing import NamedTuple

from models.reasoning import phrases
from models.reasoning.parser import Hop
from models.spans import FUNCTION_WORDS
from models.text import relation_words
from models.training import variety
from models.training.corpus import DESCRIPTION, Corpus, Predicate, Split

# Model-written. They ask for the phrase itself, or lengthen a question, and so add no hop.
_FRAMES = [
    "what is {}?", "who is {}?", "what is the name of {}?", "what is the name of {}?", "name {}", "who was {}?",
    "can you tell me {}?", "which {k} is {}?", "what {k} is {}?", "what is {} called?", "which {k} serves as {}?",
    "what {k} was {}?", "who is currently {}?", "{}", "what is {}'s name?", "do you know {}?",
    "which {k} is considered {}?", "{} is what?", "{} is which {k}?", "identify {}",
]  # fmt: skip
# These add none only to a phrase that is a place already.
_PLACE_FRAMES = ["where is {}?", "where is {} located?", "in which city is {} located?", "where was {}?"]
_PLACE_PHRASE = re.compile(
    r"(?:the |\{\}'s )(?:\w+ ){0,2}?(?:\w*place|location|headquarters|address|site|seat|base)\b(?! wh| that)"
)
# These too are model-written. They suit many relations, and mostly close with a verb, where phrases are hard to end.
_LOOSE_PHRASES = [
    "the {k} where {} is located", "the {k} where {} is based", "the {k} in which {} is situated",
    "the {k} that {} is located in", "the {k} {} is from", "the {k} {} comes from", "the {k} associated with {}",
    "the {k} that {} is associated with", "the {k} with which {} is affiliated", "the {k} that {} belongs to",
    "the {k} to which {} belongs", "the {k} that {} is a member of", "the {k} of which {} is a part",
    "the {k} where {} has a {r}", "the {k} in which {} holds {r}", "the {k} known for {}", "the {k} that is home to {}",
    "the {k} where the headquarters of {} is located", "the {k} that {} is known for", "the {k} where {} {v}",
    "the {k} where {} was {p}", "the {k} in which {} was {p}", "the {k} {p} by {}", "the {k} that {p} {}",
    "the {k} who {p} {}", "the {k} by which {} was {p}", "the {k} from which {} {v}", "the {k} {p} in {}",
    "the {k} that {} {v} for", "the {k} in charge of {}", "the {k} that {} {v} in", "the {k} {} {v}",
]  # fmt: skip
_LOOSE_QUESTIONS = [
    "in which {k} is {} located?", "which {k} is {} located in?", "what {k} is {} in?", "which {k} does {} belong to?",
    "on which {k} is {} situated?", "in which {k} was {} {p}?", "where was {} {p}?", "when was {} {p}?",
    "what {k} is {p} in {}?", "which {k} was {p} by {}?", "what is the {k} where {} was {p}?", "who {v} {}?",
    "what {k} is {} associated with?", "what is the {k} in which {} {v}?", "to which {k} does {} belong?",
    "which {k} is home to {}?", "who holds the position of {r} in {}?", "which {k} was {} {p} in?",
    "where is {} located?", "where is {} based?", "where is {}?", "what is the location of {}?", "who {v} {}?",
]  # fmt: skip
_PADDINGS = ["the {k} that is {}", "the person who is {}", "the {k} which was {}", "the {k} that serves as {}"]
_PLACES = ["country", "country", "city", "continent", "region", "place", "state"]
_ADJECTIVES = ["current", "main", "original", "official", "primary", "famous", "former", "present", "same"]
COMMON_KINDS = 3


class Wordings(NamedTuple):
    """Of one relation, from one side."""

    questions: list[str]
    phrases: list[list[str]]  # in families, so that a question with many rewritings is drawn no more often
    kinds: list[str]  # nouns for its answer


def as_hop(template: str) -> Hop:
    before, _, after = template.partition("{}")
    return Hop(before, after)


def _takes_only_a_name(hop: Hop) -> bool:
    """As "the {}" and "the film {}" do."""
    *_, first, last = ["", "", *hop.before.lower().split()]
    return last in ("the", "a") or (first == "the" and last not in FUNCTION_WORDS and not hop.after.strip("? "))


def _wordings(names: list[str], questions: list[str], inverse: bool, kinds: list[str]) -> Wordings:
    role = names[0] if phrases.is_noun(names[0]) and not inverse else ""
    generic = variety.GENERIC_INVERSE_QUESTIONS if inverse else variety.GENERIC_QUESTIONS
    asked = [question for question in questions if question.count("{}") == 1]
    asked += [other for question in asked for other in phrases.fronted(question)]
    rewritten = [family for question in asked if (family := phrases.from_question(question, role))]
    named = [found for name in names if (found := [p for k in kinds for p in phrases.from_relation(name, inverse, k)])]
    # The label counts for as much as all the rewritten questions.
    families = rewritten + named + named[:1] * (len(rewritten) // (4 if inverse else 1))
    nouns = [name for name in names if phrases.is_noun(name)][:2] or names[:1]
    plain = [template.replace("{r}", name) for name in nouns for template in generic]
    return Wordings(asked * (1 + 2 * len(plain) // max(1, len(asked))) + plain, families, kinds)


class Phrasebook:
    def __init__(self, corpus: Corpus, split: Split) -> None:
        self._corpus = corpus
        self._kinds = {
            name: text.lower() for entity, facts in corpus.facts.items() for pid, text in facts if pid == "P31"
            if (name := corpus.labels[entity]) and text.count(" ") < 2
        }  # fmt: skip
        self.kinds = [domain.kind for domain in split.domains] + [
            k for k, _ in Counter(self._kinds.values()).most_common(300)
        ]
        self.public = {p: self._of_property(p, split) for p in sorted(corpus.values) if p.id != DESCRIPTION}
        self.private: list[dict[tuple[int, bool], Wordings]] = []
        for domain in split.domains:
            self.private.append({})
            for at, relation in enumerate(domain.relations):
                names = [relation_words(name) or name for name in relation.names]
                kinds = ["person", "company", "place", self.kinds[(at + len(self.private)) % len(self.kinds)]]
                self.private[-1][at, False] = _wordings(names, relation.questions, False, kinds)
                if relation.inverse_questions:
                    self.private[-1][at, True] = _wordings(names, relation.inverse_questions, True, [domain.kind])
        self.human = [a.template for asked in split.asked.values() for a in asked if a.template.count("{}") == 1]
        written = [question for questions in corpus.templates.values() for question in questions]
        written += [question for domain in split.domains for row in domain.relations for question in row.questions]
        self._verbs = phrases.verb_forms(written)
        self._roles = [name for p in self.public if phrases.is_noun(name := corpus.properties[p.id]["label"].lower())]
        self._linking = [wordings for p, wordings in self.public.items() if self.links(p)]
        self._linking_weights = [self.weight(p) for p in self.public if self.links(p)]
        self._all_private = [wordings for domain in self.private for wordings in domain.values()]
        self._private_links = [w for d in self.private for (at, _), w in d.items() if (at, True) in d and w.phrases]

    def links(self, predicate: Predicate) -> bool:
        return bool(self.public[predicate].phrases) and Predicate(predicate.id, True) in self.public

    def weight(self, predicate: Predicate) -> float:
        return float(len(self._corpus.values[predicate]) ** 0.3 * (0.3 if predicate.inverse else 1))

    def _of_property(self, predicate: Predicate, split: Split) -> Wordings:
        corpus, row = self._corpus, self._corpus.properties[predicate.id]
        names = [relation_words(name) or name for name in [row["label"], *row["aliases"][:6]]]
        common = Counter(self._kinds.get(value) for value in corpus.values[predicate][:300]).most_common(COMMON_KINDS)
        kinds = ["person" if kind == "human" else kind for kind, _ in common if kind] or ["one"]
        asked = [asked.template for asked in split.asked.get(predicate, [])[:12]]
        wordings = _wordings(names, [*corpus.templates.get(predicate, []), *asked], predicate.inverse, kinds)
        for pattern in [] if predicate.inverse else corpus.patterns.get(predicate.id, []):
            if family := [phrase for kind in kinds for phrase in phrases.from_statement(pattern, kind)]:
                wordings.phrases.append(family)
        return wordings

    def phrase(self, wordings: Wordings, rng: Random) -> Hop:
        text = rng.choice(rng.choice(wordings.phrases))
        if text.startswith("the ") and rng.random() < 0.08:
            text = rng.choice(["a ", *(f"the {word} " for word in _ADJECTIVES)]) + text[4:]
        return as_hop(text)

    def question(self, wordings: Wordings, rng: Random) -> Hop:
        if wordings.phrases and rng.random() < 0.3:
            phrase = self.phrase(wordings, rng)
            frames = _FRAMES + _PLACE_FRAMES * 5 * bool(_PLACE_PHRASE.match(phrase.about("{}")))
            return as_hop(rng.choice(frames).replace("{k}", rng.choice(wordings.kinds))).around(phrase)
        return as_hop(variety.reword(rng.choice(wordings.questions), rng))

    def _any(self, rng: Random, private: list[Wordings], public_share: float) -> Wordings:
        public = rng.random() < public_share
        return rng.choices(self._linking, self._linking_weights)[0] if public else rng.choice(private)

    def _fill(self, template: str, wordings: Wordings, rng: Random) -> Hop:
        kind = rng.choice(rng.choice([wordings.kinds, self.kinds, _PLACES, self._roles]))
        present, participle = rng.choice(self._verbs)
        words = {
            "{k}": kind,
            "{r}": rng.choice(self._roles),
            "{v}": rng.choice([present, participle]),
            "{p}": participle,
        }
        return as_hop(re.sub(r"\{[krvp]\}", lambda slot: words[slot[0]], template))

    def _inner_hop(self, wordings: Wordings, rng: Random) -> Hop:
        roll = rng.random()
        if roll < 0.22:
            return self._fill(rng.choice(_LOOSE_PHRASES), wordings, rng)
        phrase = self.phrase(wordings, rng)
        if roll < 0.27 and phrase.before.endswith(" of "):
            return self._fill(rng.choice([*_PADDINGS, "the location of {}"]), wordings, rng).around(phrase)
        return phrase

    def _last_hop(self, wordings: Wordings, alone: bool, rng: Random) -> Hop:
        roll = rng.random()
        if roll < (0.35 if alone else 0.1):
            return as_hop(rng.choice(self.human))
        return self._fill(rng.choice(_LOOSE_QUESTIONS), wordings, rng) if roll > 0.87 else self.question(wordings, rng)

    def compose(self, count: int, rng: Random) -> list[Hop]:
        """Hops of any relations: where a phrase ends is a matter of grammar, and hardly of sense."""
        share = rng.choice([0.1, 0.9])
        hops = [self._inner_hop(self._any(rng, self._private_links, share), rng) for _ in range(count - 1)]
        hops.append(self._last_hop(self._any(rng, self._all_private, share), count == 1, rng))
        for inner, outer in pairwise(hops):
            misread = outer.after.startswith("'s") and len(inner.before.split()) > 1  # as "the head of [_'s team]"
            if _takes_only_a_name(outer) or (misread and rng.random() < 0.85):
                return self.compose(count, rng)
        if rng.random() < 0.15 and not _takes_only_a_name(hops[0]):
            kind = rng.choice(self.kinds)
            hops[0] = hops[0].around(as_hop(rng.choice([*[f"the {kind} {{}}"] * 2, f"the {{}} {kind}", "the {}"])))
        return hops

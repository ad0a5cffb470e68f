"""Draws training episodes: some facts, and questions that one of them answers or none does."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from models.spans import Span
from models.text import Passage, Question, Vocabulary, relation_words
from models.training import variety
from models.training.corpus import DESCRIPTION, Corpus, Predicate, Sentence, Split
from models.training.domains import Relation


class Example(NamedTuple):
    question: Question
    mention: Span | None
    options: list[int]  # windows, counted through the episode's passages
    right: list[int]  # empty where the model should abstain


@dataclass
class Episode:
    source: str
    passages: list[Passage] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)

    def add(self, passage: Passage) -> int:
        """-> the number of the passage's first window"""
        self.passages.append(passage)
        return sum(len(earlier.windows) for earlier in self.passages[:-1])


class Episodes:
    def __init__(self, corpus: Corpus, split: Split, vocabulary: Vocabulary) -> None:
        self.corpus, self.split, self.vocabulary = corpus, split, vocabulary
        self.names = list(corpus.labels.values())
        self.private_names = [name for domain in split.domains for name in domain.entities]
        self.distinct_values = {predicate: sorted(set(values)) for predicate, values in corpus.values.items()}
        self.holders: dict[Predicate, list[str]] = defaultdict(list)
        for entity, predicates in corpus.predicates.items():
            for predicate in predicates if len(predicates) >= 7 else ():
                self.holders[predicate].append(entity)
        self.asked = sorted(split.asked)
        self.asked_weights = [len(split.asked[predicate]) ** 0.7 for predicate in self.asked]
        self.written = sorted({*corpus.templates, *(p for p in corpus.values if not p.inverse)})
        self.written_weights = [(20 + len(corpus.values.get(p, ()))) ** 0.2 for p in self.written]
        # Two thirds of all properties are identifiers; a few of them are enough.
        self.properties = [
            pid for at, pid in enumerate(split.properties) if at % 12 == 0 or " ID" not in self._label(pid)
        ]
        self.sharing_a_word: dict[str, list[str]] = defaultdict(list)
        for pid in self.properties:
            for word in re.findall(r"\w{4,}", self._label(pid).lower()):
                self.sharing_a_word[word].append(pid)

    def _label(self, pid: str) -> str:
        return str(self.corpus.properties[pid]["label"])

    def _names(self, pid: str) -> list[str]:
        return [self._label(pid), *self.corpus.properties[pid]["aliases"]]

    def _any_name(self, rng: Random) -> str:
        roll = rng.random()
        if roll < 0.12:
            return rng.choice([variety.code(rng), f"{rng.choice(self.private_names).split()[0]} {variety.code(rng)}"])
        if roll < 0.2:  # "Bell's Corner" and "KX-450 Tourer" do not end where a name could
            name, word = rng.choice(self.private_names), rng.choice(self.private_names).split()[-1]
            return f"{name.split()[0]}'s {word}" if roll < 0.15 else f"{name} {word}"
        return rng.choice(self.private_names if roll < 0.35 else self.names)

    def _any_value(self, rng: Random) -> str:
        return variety.literal(rng) if rng.random() < 0.4 else rng.choice(self.names)

    def _value(self, predicate: Predicate, rng: Random) -> str:
        if predicate not in self.corpus.values or rng.random() < 0.12:
            return self._any_value(rng)
        return rng.choice((self.corpus.values if rng.random() < 0.4 else self.distinct_values)[predicate])

    def _ask(
        self, template: str, name: str, options: list[int], right: list[int], rng: Random, kind: str = ""
    ) -> Example:
        before, slot, after = variety.reword(template, rng).partition("{}")
        if slot and kind and rng.random() < 0.12:
            before = before.removesuffix("the ") + rng.choice(["the ", "the ", "", "our "]) + kind + " "
        mention = (len(before), len(before) + len(name)) if slot else None
        return Example(self.vocabulary.question(before + name * bool(slot) + after), mention, options, right)

    def _generic(self, relation: str, rng: Random, inverse: bool = False) -> str:
        templates = variety.GENERIC_INVERSE_QUESTIONS if inverse else variety.GENERIC_QUESTIONS
        return rng.choice(templates).replace("{r}", relation if rng.random() < 0.1 else relation_words(relation))

    def _template(self, predicate: Predicate, rng: Random) -> str:
        written = self.corpus.templates.get(predicate)
        if written and rng.random() < 0.8:
            return rng.choice(written)
        return self._generic(self._label(predicate.id), rng, predicate.inverse)

    def graph(self, rng: Random, human: int, written: int, facts: int) -> Episode:
        """Wikidata. A question's options are the relations that entities like its subject really have."""
        drawn = []
        for predicate in rng.choices(self.asked, self.asked_weights, k=human):
            template, subject = rng.choice(self.split.asked[predicate])
            name = self.corpus.labels[subject] if rng.random() < 0.6 else self._any_name(rng)
            drawn.append((predicate, template, name, self.corpus.predicates[subject]))
        for predicate in rng.choices(self.written, self.written_weights, k=written):
            drawn.append((predicate, self._template(predicate, rng), self._any_name(rng), set()))
        rivals = [
            own | self.corpus.predicates[rng.choice(self.holders.get(predicate) or [""])]
            for predicate, _, _, own in drawn
        ]
        pool = list(dict.fromkeys(predicate for predicate, *_ in drawn))
        demand = Counter(predicate for group in rivals for predicate in sorted(group) if predicate not in pool)
        pool += sorted(demand, key=lambda p: rng.expovariate(demand[p]))[: max(0, facts - len(pool))]
        episode = Episode("graph")
        for predicate in pool:
            episode.add(self.vocabulary.fact(self._label(predicate.id), self._value(predicate, rng), predicate.inverse))
        for (predicate, template, name, _), group in zip(drawn, rivals, strict=True):
            stray = 0.08 if len(group) > 6 else 0.5
            options = [at for at, p in enumerate(pool) if p == predicate or p in group or rng.random() < stray]
            kind = rng.choice(self.corpus.values[Predicate(rng.choice(["P106", "P31"]))]) if rng.random() < 0.5 else ""
            episode.examples.append(self._ask(template, name, options, [pool.index(predicate)], rng, kind))
        return episode

    def domain(self, rng: Random, questions: int) -> Episode:
        """A private knowledge base, whose relations are all each other's rivals."""
        domain, episode = rng.choice(self.split.domains), Episode("domain")
        sides: list[tuple[Relation, bool]] = [(relation, False) for relation in domain.relations]
        sides += [
            (relation, True) for relation in domain.relations if relation.inverse_questions and rng.random() < 0.6
        ]
        names = [rng.choice(relation.names) for relation, _ in sides]
        for (relation, inverse), name in zip(sides, names, strict=True):
            value = variety.redraw_digits(rng.choice(domain.entities if inverse else relation.values), rng)
            episode.add(self.vocabulary.fact(name, self._any_value(rng) if rng.random() < 0.15 else value, inverse))
        options = list(range(len(sides)))
        if rng.random() < 0.3:
            text = domain.kind if rng.random() < 0.5 else self._value(Predicate(DESCRIPTION), rng)
            options.append(episode.add(self.vocabulary.fact(DESCRIPTION, text)))
            template = self._template(Predicate(DESCRIPTION), rng)
            episode.examples.append(self._ask(template, self._any_name(rng), options, options[-1:], rng))
        for at in rng.sample(range(len(sides)), min(questions, len(sides))):
            relation, inverse = sides[at]
            template, right = rng.choice(relation.inverse_questions if inverse else relation.questions), [at]
            if rng.random() < 0.2:
                template = self._generic(rng.choice([names[at], *relation.names]), rng, inverse)
            links = [other for other, _ in sides if other.inverse_questions and other is not relation]
            if links and rng.random() < 0.04:  # two hops: the question is about someone else
                link = relation_words(rng.choice(links).names[0])
                template, right = template.replace("{}", rng.choice([f"the {link} of {{}}", f"{{}}'s {link}"])), []
            own_names = relation.values if inverse else domain.entities
            name = rng.choice(own_names) if rng.random() < 0.5 else self._any_name(rng)
            episode.examples.append(self._ask(template, name, options, right, rng, "" if inverse else domain.kind))
        return episode

    def aliases(self, rng: Random, size: int) -> Episode:
        """Property labels asked for by their aliases, beside others that share a word with them."""
        chosen: list[str] = []
        while len(chosen) < size:
            pid = rng.choice(self.properties)
            words = re.findall(r"\w{4,}", self._label(pid).lower())
            similar = self.sharing_a_word[rng.choice(words)] if words else []
            chosen = list(dict.fromkeys([*chosen, pid, *rng.sample(similar, min(2, len(similar)))]))
        episode = Episode("aliases")
        stored = [self._label(pid) if rng.random() < 0.7 else rng.choice(self._names(pid)) for pid in chosen]
        for pid, name in zip(chosen, stored, strict=True):
            episode.add(self.vocabulary.fact(name, self._value(Predicate(pid), rng)))
        for at, pid in enumerate(chosen):
            asked = stored[at] if rng.random() < 0.25 else rng.choice(self._names(pid))
            options = [other for other, rival in enumerate(chosen) if other == at or asked not in self._names(rival)]
            episode.examples.append(self._ask(self._generic(asked, rng), self._any_name(rng), options, [at], rng))
        return episode

    def _made_up_sentence(self, rng: Random) -> tuple[Sentence, dict[str, list[str]]]:
        """Two statements about one subject, with questions for each."""
        subject, parts, answers, questions = self._any_name(rng), [], {}, {}
        if rng.random() < 0.5:
            for pid in rng.sample([pid for pid in self.corpus.patterns if Predicate(pid) in self.corpus.values], 2):
                answers[pid] = [rng.choice(self.distinct_values[Predicate(pid)])]
                parts.append(
                    rng.choice(self.corpus.patterns[pid]).replace("[X]", subject).replace("[Y]", answers[pid][0])
                )
        else:
            for relation in rng.sample(rng.choice(self.split.domains).relations, 2):
                name, value = relation_words(rng.choice(relation.names)), rng.choice(relation.values)
                answers[name], questions[name] = [value], relation.questions
                parts.append(rng.choice(variety.STATEMENTS).format(s=subject, r=name, o=value))
        return Sentence(" ".join(parts), "", subject, answers), questions

    def sentences(self, rng: Random, real: int, made_up: int) -> Episode:
        """Spans of sentences, asked for by a question or by the sentence with the span masked."""
        episode = Episode("sentences")
        drawn: list[tuple[Sentence, dict[str, list[str]]]] = [(s, {}) for s in rng.sample(self.split.sentences, real)]
        for sentence, questions in drawn + [self._made_up_sentence(rng) for _ in range(made_up)]:
            text = sentence.text
            spans = self.corpus.spans(text, linked=rng.random() < 0.7)
            if not spans:
                continue
            first = episode.add(self.vocabulary.sentence(text, spans))
            options = list(range(first, first + len(spans)))
            for key, values in sentence.answers.items():
                if right := [first + at for at in _spelling(values, text, spans)]:
                    template = rng.choice(questions[key]) if questions else self._template(Predicate(key), rng)
                    episode.examples.append(self._ask(template, sentence.subject, options, right, rng))
            if rng.random() < 0.3:
                start, end = masked = rng.choice(spans)
                wh = "when" if re.search(r"\d{4}", text[start:end]) else rng.choice(["what", "what", "who", "which"])
                cloze = " ".join(["{}", *text[:start].split()[-rng.randint(3, 5) :], wh, *text[end:].split()[:1]])
                episode.examples.append(self._ask(cloze, sentence.subject, options, [first + spans.index(masked)], rng))
            if rng.random() < 0.25:
                template = self._template(rng.choices(self.written, self.written_weights)[0], rng)
                episode.examples.append(self._ask(template, sentence.subject, options, [], rng))
        return episode

    def step(self, rng: Random) -> list[Episode]:
        domains = [self.domain(rng, 14) for _ in range(3)]
        return [self.graph(rng, 22, 10, 42), *domains, self.aliases(rng, 6), self.sentences(rng, 3, 1)]


def _spelling(values: Sequence[str], text: str, spans: Sequence[Span]) -> list[int]:
    """The spans that spell one of the values, or failing that, overlap one."""
    places = [match.span() for value in values for match in re.finditer(re.escape(value), text, re.IGNORECASE)]
    exact = [at for at, span in enumerate(spans) if span in places]
    return exact or [at for at, (a, b) in enumerate(spans) if any(a < end and start < b for start, end in places)]

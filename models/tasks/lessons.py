"""Draws the parser's lessons: whole statements, statements with a mask, and unfinished ones."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from models.spans import FUNCTION_WORDS, Span
from models.tasks.english import BRIDGES, COARSE_TYPES, DEMONYMS, PREPOSITIONS, TYPE_RELATION, coarse_types
from models.tasks.heads import PROFILE, STEPS, Match
from models.tasks.tokens import BLANK, Mark
from models.tasks.topics import PLACEHOLDER, Fact, Topic, commonest_types, domain_topics, graph_topics
from models.text import Vocabulary, relation_words
from models.training import variety
from models.training.corpus import DESCRIPTION, Corpus, Predicate, Split, is_test_subject
from models.training.episodes import Episodes

OPTIONS, TYPES = 16, 1500
TOWNS = ["P19", "P20", "P119", "P159", "P551", "P740", "P937"]  # may be given as a country, which is no other value
_JOINS = [" and ", " and ", ", and ", " but ", ", ", " while ", " because ", " after ", " with ", " in a ", " "]
_HARMLESS = ["it is true that ", "in fact, ", "today, ", "as we know, ", "indeed ", "by all accounts ", "actually, "]


@dataclass(eq=False)
class Piece:
    """Some words of a statement."""

    text: str
    is_argument: bool = False
    is_extra: bool = False
    span: Span = (0, 0)


class Pair(NamedTuple):
    subject: Piece
    value: Piece
    bonded: bool
    options: list[Fact] = []  # noqa: RUF012 (the right one first, if they are bonded)


class Typing(NamedTuple):
    mention: Piece
    labels: list[Fact]
    profile: list[Fact]  # one fact of each of its relations, but for its types and description


@dataclass
class Lesson:
    pieces: list[Piece] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    matches: list[tuple[Piece, Fact, Match]] = field(default_factory=list)
    typing: Typing | None = None
    blank: Piece | None = None
    mark: Mark = Mark.MASK
    step: int | None = None
    fully_tagged: bool = True  # a real sentence has arguments that nobody has marked
    text: str = ""


class Subject(NamedTuple):
    name: str
    topics: list[Topic]  # of its own facts
    incoming: list[Topic]
    types: list[str]


class Said(NamedTuple):
    subject: Piece
    topic: Topic
    value: Piece
    pattern: str
    stored: Fact
    match: Match


def _shape(value: str) -> tuple[bool, bool]:
    return any(map(str.isdigit, value)), value[0].isupper()


def _plain(pattern: str) -> str:
    return re.sub(r"\b(?:a|an|the|is|was)\b|\W", "", pattern.lower())


def _restructured(pattern: str, rng: Random) -> str:
    """Now and then a list of values, or the value first: "In [Y], [X] was born"."""
    roll, (*head, last, value) = rng.random(), ["", "", *pattern.rstrip(" .").split()]
    if value != "[Y]" or roll > 0.12:
        return pattern
    if roll < 0.07:
        return " ".join([*head, last, rng.choice(["[Y] and [Y]", "[Y] and [Y]", "[Y], [Y] and [Y]"])]).strip()
    return f"{last} [Y], {' '.join(head).strip()}" if last in PREPOSITIONS and pattern.startswith("[X] ") else pattern


class Lessons(Episodes):
    def __init__(self, corpus: Corpus, split: Split, vocabulary: Vocabulary) -> None:
        super().__init__(corpus, split, vocabulary)
        self.topics = graph_topics(corpus, Random(0))
        self.domains = [(domain, domain_topics(domain, Random(domain.kind))) for domain in split.domains]
        self.pids = list(self.topics)
        self.weights = [len(t.values) ** 0.25 * (1 + min(len(t.written), 12) / 3) for t in self.topics.values()]
        written = ((pid, pattern) for pid, topic in self.topics.items() for pattern in topic.written)
        self.compound = [(pid, pattern) for pid, pattern in written if len(PLACEHOLDER.findall(pattern)) > 2]
        self.towns = {self.topics[pid] for pid in TOWNS if pid in self.topics}
        self.types = set(commonest_types(corpus, TYPES))
        self.owners: dict[str, list[str]] = defaultdict(list)
        for entity, facts in corpus.facts.items():
            for pid in dict.fromkeys(pid for pid, _ in facts) if not is_test_subject(entity) else ():
                self.owners[pid].append(entity)
        self.typed = [entity for entity in self.owners["P31"] if len(corpus.predicates[entity]) > 2]
        self.stating: dict[str, set[Topic]] = defaultdict(set)  # "X is in Y" states several relations
        for topic in self.topics.values():
            for pattern in topic.written + topic.converted:
                self.stating[_plain(pattern)].add(topic)
        runs = (run for s in split.sentences for run in re.findall(r"(?<= )[a-z]+(?: [a-z]+){0,4}(?=[ ,.])", s.text))
        self.asides = [run for run in runs if run.split()[-1] not in FUNCTION_WORDS] or ["gladly"]

    def facts(self) -> list[Fact]:
        """All that lessons may hold, to draft beforehand."""
        topics = [*self.topics.values(), *(topic for _, own in self.domains for topic in own)]
        labels = [*sorted(self.types), *COARSE_TYPES, *(domain.kind for domain, _ in self.domains)]
        facts = [fact for topic in topics for fact in topic.facts + topic.inverse_facts]
        return facts + [Fact(TYPE_RELATION, label) for label in labels]

    def _entity(self, entity: str) -> Subject:
        predicates = sorted(self.corpus.predicates[entity])
        own, incoming = ([self.topics[p.id] for p in predicates if p.inverse == side] for side in (False, True))
        types = [value for pid, value in self.corpus.facts[entity] if pid == "P31" and value in self.types]
        coarse = list(dict.fromkeys(name for fine in types for name in coarse_types(fine)))
        return Subject(self.corpus.labels[entity], own, incoming, types + coarse)

    def _private_subject(self, rng: Random) -> tuple[Subject, Topic]:
        domain, topics = rng.choice(self.domains)
        name = rng.choice(domain.entities) if rng.random() < 0.6 else self._any_name(rng)
        incoming = [topic for topic in topics if topic.inverse_facts and rng.random() < 0.5]
        return Subject(name, topics, incoming, [domain.kind]), rng.choice(topics)

    def _graph_subject(self, rng: Random, pid: str | None = None) -> tuple[Subject, Topic]:
        if pid is None and rng.random() < 0.2:
            subject = self._entity(rng.choice(self.typed))
            return subject, rng.choice(subject.topics)
        pid = pid or rng.choices(self.pids, self.weights)[0]
        owners = self.holders[Predicate(pid)] if rng.random() < 0.4 else []
        entity = rng.choice(
            [e for e in rng.sample(owners, min(3, len(owners))) if not is_test_subject(e)]
            or self.owners[pid]
            or self.typed
        )
        return self._entity(entity), self.topics[pid]

    def _options(self, subject: Subject, said: Said, backwards: bool, rng: Random) -> list[Fact]:
        """The right fact, then rivals: the same relation the wrong way round, and the subject's others."""
        topic = said.topic
        same = [(topic, backwards), *((mirror, not backwards) for mirror in topic.mirrors)]
        same = [(t, inverse) for t, inverse in same if t.inverse_facts or not inverse]
        rivals = [(t, not inverse) for t, inverse in [(topic, backwards), *same[1:]]]
        others = [*((t, False) for t in subject.topics), *((t, True) for t in subject.incoming)]
        others = rng.sample(others, min(len(others), OPTIONS))
        strays = rng.choices(list(self.topics.values()), self.weights, k=OPTIONS)
        rivals += others + [(t, rng.random() < (0.6 if backwards else 0.15)) for t in strays]
        also_right = {(t, backwards) for t in self.stating.get(_plain(said.pattern), ())}.union(same)
        sides = [side for side in dict.fromkeys(rivals) if side not in also_right]
        sides = [*rng.sample(same, min(1, len(same))), *((t, i) for t, i in sides if t.inverse_facts or not i)]
        return [rng.choice(t.inverse_facts if inverse else t.facts) for t, inverse in sides[:OPTIONS]]

    def _claimed(self, subject: Subject, topic: Topic, stored: str, rng: Random) -> tuple[str, Match]:
        """The stored value, or one that replaces it (WKLM)."""
        roll = rng.random()
        if topic in self.towns and stored not in DEMONYMS and roll < 0.2:
            return rng.choice(list(DEMONYMS)), Match.UNLIKE
        if roll < 0.07 and _shape(other := rng.choice(rng.choice(subject.topics).values)) != _shape(stored):
            return other, Match.UNLIKE
        rival = variety.redraw_digits(rng.choice(topic.values), rng) if roll < 0.6 else stored
        if topic in self.towns and (rival in DEMONYMS) != (stored in DEMONYMS):
            return rival, Match.UNLIKE
        return rival, Match.SAME if rival == stored else Match.RIVAL

    def _clause(
        self, subject: Subject, name: Piece, topic: Topic, pattern: str, rng: Random
    ) -> tuple[list[Piece], list[Said]]:
        pieces, said, at = [], [], 0
        for found in PLACEHOLDER.finditer(pattern):
            pieces.append(Piece(pattern[at : found.start()]))
            at = found.end()
            if found[1] == "X":
                pieces.append(name)
                continue
            own = topic if found[1] == "Y" else self.topics[found[1]]
            stored = rng.choice(own.facts)
            text, match = self._claimed(subject, own, stored.value, rng)
            if found[2]:
                country = (
                    stored.value if stored.value in DEMONYMS and rng.random() < 0.5 else rng.choice(list(DEMONYMS))
                )
                text, match = DEMONYMS[country], Match.SAME if country == stored.value else Match.RIVAL
            elif re.fullmatch(r"\d{4}-\d\d-\d\d", text):
                text = rng.choice([text, text[:4], text[:4], f"{int(text[8:])} May {text[:4]}", variety.date(rng)])
                match = match if match is Match.UNLIKE else Match.SAME if text in stored.value else Match.RIVAL
            if pieces[-1].text.endswith((" of ", " in ", " by ", " to ", " at ", " is ")) and rng.random() < 0.08:
                pieces[-1].text += "the "
            pieces.append(Piece(text, is_argument=True))
            said.append(Said(name, own, pieces[-1], pattern, stored, match))
        return [*pieces, Piece(pattern[at:])], said

    def _second_clause(self, subject: Subject, first: list[Piece], said: list[Said], rng: Random) -> list[Piece]:
        """Joins a further fact on: of the same subject, or of the value that the first clause ends with."""
        name, chained = said[0].subject, not first[-1].text and first[-2] is said[-1].value and rng.random() < 0.35
        topic = rng.choice(subject.topics)
        pattern = topic.pattern(rng)
        if topic is said[0].topic or not re.match(r"\[X\](?: |'s)", pattern):
            return first
        (_, _, *rest), more = self._clause(subject, said[-1].value if chained else name, topic, pattern, rng)
        said += more
        if rest[0].text.startswith("'s"):
            rest[0].text = rest[0].text[2:]
            return [
                *first,
                Piece(", whose" if chained else rng.choice([" and its", ". Its", ", and her", " and his"])),
                *rest,
            ]
        if not chained and first[1] is name and first[2].text.startswith(" ") and rng.random() < 0.3:
            lead = rng.choice([", which", ", who", ","]) if rest[0].text.startswith((" was ", " is ")) else ", which"
            rest[0].text = re.sub(r"^ (?:was|is)", "", rest[0].text) if lead == "," else rest[0].text
            return [*first[:2], Piece(lead), *rest, Piece(","), *first[2:]]
        leads = [", which", ", who", " that"] if chained else [" and", " and", " and", ", and it", ". She", ". It"]
        return [*first, Piece(rng.choice(leads)), *rest]

    def _embellish(self, lesson: Lesson, subject: Subject, said: list[Said], rng: Random) -> bool:
        """Adds words that say more than the facts, or nothing at all. -> whether the facts are now someone else's"""
        pieces, roll, aside = lesson.pieces, rng.random(), rng.choice(self.asides)
        at = pieces.index(said[0].subject)
        if roll < 0.05:
            role = Piece(relation_words(rng.choice(rng.choice(subject.topics).names)) or "owner", is_extra=True)
            name = pieces[at]
            pieces[at : at + 1] = (
                [name, Piece("'s "), role] if roll < 0.03 else [Piece("the "), role, Piece(" of "), name]
            )
            return True
        if roll < 0.12:
            pieces += [Piece(rng.choice(_JOINS)), Piece(aside, is_extra=True)]
        elif roll < 0.17:
            pieces.insert(pieces.index(said[0].value), Piece(aside.split()[-1] + " ", is_extra=True))
        elif roll < 0.18:
            pieces[at + 1 : at + 1] = [Piece(", "), Piece(aside, is_extra=True), Piece(",")]
        elif roll < 0.2:
            pieces[:0] = [Piece(aside, is_extra=True), Piece(", ")]
        elif roll < 0.26 and subject.types and not pieces[at - 1].text.endswith("the "):
            pieces.insert(at, Piece(f"the {rng.choice(subject.types)} ".lower()))
        elif roll < 0.3:
            pieces.insert(0, Piece(rng.choice([*_HARMLESS, "it is not true that ", "it is false that "])))
        elif roll < 0.38:
            for piece in (piece for piece in pieces if not piece.is_argument):
                denied = re.sub(r"\b(is|was|are|has) ", rng.choice([r"\1 not ", r"\1n't "]), piece.text, count=1)
                if denied == piece.text and piece is pieces[at + 1] and piece.text.startswith(" "):
                    denied = rng.choice([" never", " does not", " did not", " doesn't"]) + piece.text
                if denied != piece.text:
                    piece.text = denied
                    break
        return False

    def _cut(self, lesson: Lesson, said: Said, rng: Random) -> bool:
        """Ends the text at the value, or some words short of it. -> whether it still asks for the value"""
        at = lesson.pieces.index(said.value)
        before = lesson.pieces[at - 1]
        words = before.text.split(" ")[:-1]
        kept = len(words) if rng.random() < 0.6 or len(words) < 2 else rng.randrange(max(1, len(words) - 2), len(words))
        dropped = words[kept:]
        lesson.step = STEPS.index(dropped[0] if dropped[0] in BRIDGES else "[other]") if dropped else 0
        before.text = " ".join([*words[:kept], ""])
        lesson.pieces, lesson.mark = lesson.pieces[: at + 1], Mark.NEXT
        return not dropped

    def _pair_up(self, lesson: Lesson, subject: Subject, said: list[Said], is_anothers: bool, rng: Random) -> None:
        for one in said:
            for backwards in (False, True):
                first, second = (one.value, one.subject) if backwards else (one.subject, one.value)
                if first is lesson.blank or (backwards and second is not lesson.blank and rng.random() < 0.3):
                    continue
                bonded = not (is_anothers and one.subject is said[0].subject)
                readable = bonded and (
                    one.match is not Match.UNLIKE or one.topic in self.towns or one.value is lesson.blank
                )
                readable = readable and (not backwards or bool(one.topic.inverse_facts))
                options = self._options(subject, one, backwards, rng) if readable else []
                lesson.pairs.append(Pair(first, second, bonded, options))
            if one.value is not lesson.blank:
                lesson.matches.append((one.value, one.stored, one.match))
        bonds = {frozenset([one.subject, one.value]) for one in said}
        arguments = [piece for piece in lesson.pieces if piece.is_argument]
        apart = [(a, b) for a in arguments for b in arguments if a is not b and {a, b} not in bonds]
        lesson.pairs += [Pair(a, b, False) for a, b in rng.sample(apart, min(2, len(apart))) if a is not lesson.blank]

    def _typing(self, subject: Subject, name: Piece, rng: Random) -> Typing:
        hidden = [self.topics.get("P31"), self.topics.get(DESCRIPTION)]
        profile = [rng.choice(t.facts) for t in subject.topics if t not in hidden]
        profile += [rng.choice(t.inverse_facts) for t in subject.incoming if t.inverse_facts and t not in hidden]
        count = min(PROFILE, len(profile), len(profile) if rng.random() < 0.6 else rng.randint(1, 8))
        return Typing(name, [Fact(TYPE_RELATION, label) for label in subject.types], rng.sample(profile, count))

    def made_up(self, rng: Random, private: bool) -> Lesson:
        """Values are drawn apart from their subjects, so the parser learns no fact."""
        subject, topic = self._private_subject(rng) if private else self._graph_subject(rng)
        name, lesson, form = Piece(subject.name, is_argument=True), Lesson(), rng.random()
        pattern = topic.pattern(rng)
        if not private and self.compound and rng.random() < 0.08:
            pid, pattern = rng.choice(self.compound)
            subject, topic = self._graph_subject(rng, pid)
            name.text = subject.name
        lesson.pieces, said = self._clause(subject, name, topic, _restructured(pattern, rng), rng)
        if rng.random() < 0.25:
            lesson.pieces = self._second_clause(subject, lesson.pieces, said, rng)
        is_anothers = self._embellish(lesson, subject, said, rng) if form > 0.45 or rng.random() < 0.5 else False
        last = [piece for piece in lesson.pieces if piece.is_argument][-1]
        ending = [one for one in said if last in (one.value, one.subject)]
        before = lesson.pieces[lesson.pieces.index(last) - 1]
        if form < 0.2 and before.text.endswith(" ") and not before.is_extra:
            lesson.blank = last
            if not self._cut(lesson, ending[0]._replace(value=last), rng):
                said = [one for one in said if one not in ending]
                last.is_argument = False
        else:
            if form < 0.45:
                lesson.blank = rng.choice(said).value if rng.random() < 0.8 else name
            lesson.pieces.append(Piece(rng.choice([".", ".", ".", "", " ."])))
        self._pair_up(lesson, subject, said, is_anothers, rng)
        if subject.types and name is not lesson.blank:
            lesson.typing = self._typing(subject, name, rng)
        return _spelled_out(lesson, rng)

    def real(self, rng: Random) -> Lesson:
        """A sentence from Wikipedia, with a subject and a value that it names."""
        text, _, name, answers = rng.choice(self.split.sentences)
        pid = rng.choice(sorted(answers))
        value = rng.choice(answers[pid])
        parts = re.split(f"({re.escape(name)}|{re.escape(value)})", text, maxsplit=2)
        if pid not in self.topics or len(text) > 180 or name == value or sorted(parts[1::2]) != sorted([name, value]):
            return self.made_up(rng, private=False)
        lesson = Lesson([Piece(part, is_argument=at % 2 == 1) for at, part in enumerate(parts)], fully_tagged=False)
        first, second = lesson.pieces[1::2] if parts[1] == name else lesson.pieces[3::-2]
        subject, topic = self._graph_subject(rng, pid)
        lesson.blank = second if rng.random() < 0.4 else None
        self._pair_up(lesson, subject, [Said(first, topic, second, "", topic.facts[0], Match.SAME)], False, rng)
        lesson.matches.clear()
        return _spelled_out(lesson, rng)

    def prompt(self, pid: str, pattern: str, rng: Random) -> Lesson:
        """A pattern with its value masked."""
        subject, topic = self._graph_subject(rng, pid)
        pieces, said = self._clause(subject, Piece(subject.name, is_argument=True), topic, pattern + ".", rng)
        lesson = Lesson(pieces, blank=said[0].value)
        self._pair_up(lesson, subject, said, False, rng)
        return _spelled_out(lesson, rng)

    def batch(self, rng: Random, size: int) -> list[Lesson]:
        rolls = [rng.random() for _ in range(size)]
        return [self.real(rng) if roll < 0.1 else self.made_up(rng, private=roll < 0.5) for roll in rolls]


def _spelled_out(lesson: Lesson, rng: Random) -> Lesson:
    if lesson.blank:
        lesson.blank.text = BLANK
    for piece in lesson.pieces:
        piece.span = (len(lesson.text), len(lesson.text) + len(piece.text))
        lesson.text += piece.text
    recased = lesson.text.lower() if rng.random() < 0.15 else lesson.text[0].upper() + lesson.text[1:]
    if len(recased) == len(lesson.text):  # "ß" becomes "SS"
        lesson.text = recased
    return lesson

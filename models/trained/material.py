"""What a trained pack's reader learns from: entities, and questions filed under the query that answers them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from random import Random

from models.trained.queries import fact_query
from models.trained.writer import Syllabus
from models.training import variety
from models.training.corpus import Corpus, Predicate, Split

RICH_FACTS = 6
PRIVATE_SHARE = 0.15  # of the entities
MOST_INCOMING = 4
HUMAN_QUESTIONS = 400  # of each relation, at most


class Material:
    def __init__(self, corpus: Corpus, split: Split, templates: Mapping[str, str], entities: int) -> None:
        self._corpus, self._split, self._templates, self._rng = corpus, split, templates, Random(0)
        self._names = list(corpus.labels.values())
        self.questions: dict[str, list[str]] = defaultdict(list)  # query -> ways to ask it
        self.about: list[tuple[str, str, str]] = []  # (entity, a question that a person asked of it, its query)
        self.syllabi = dict(self._wikidata(round(entities * (1 - PRIVATE_SHARE))))
        self.syllabi |= dict(self._private(entities - len(self.syllabi)))
        self._wikidata_questions(min(HUMAN_QUESTIONS, entities))
        self._private_questions(2 * entities)

    def _label(self, predicate: Predicate) -> str:
        return str(self._corpus.properties[predicate.id]["label"])

    def _query(self, predicate: Predicate) -> str:
        return fact_query(self._templates, self._label(predicate), predicate.inverse)

    def _wikidata(self, count: int) -> Iterator[tuple[str, Syllabus]]:
        corpus, asked = self._corpus, defaultdict(list)
        for predicate, group in self._split.asked.items():
            for template, subject in () if predicate.inverse else group:
                asked[subject].append((template.replace("{}", corpus.labels[subject]), self._query(predicate)))
        subjects = self._rng.sample(sorted(asked), len(asked))
        for subject in sorted(subjects, key=lambda subject: len(corpus.facts[subject]) <= RICH_FACTS)[:count]:
            own = {Predicate(pid): value for pid, value in reversed(corpus.facts[subject])}
            incoming = sorted(p for p in corpus.predicates[subject] if p.inverse)[:MOST_INCOMING]
            values = own | {predicate: self._rng.choice(corpus.values[predicate]) for predicate in incoming}
            self.about += [(subject, *question) for question in asked[subject]]
            yield subject, (corpus.labels[subject], [(self._label(p), v, p.inverse) for p, v in values.items()], [])

    def _private(self, count: int) -> Iterator[tuple[str, Syllabus]]:
        rng = self._rng
        for number, domain in enumerate(self._split.domains[:count]):
            relations = rng.sample(domain.relations, rng.randint(min(3, len(domain.relations)), len(domain.relations)))
            statements = [
                (rng.choice(r.names), variety.redraw_digits(rng.choice(r.values), rng), False) for r in relations
            ]
            yield f"private {number}", (rng.choice(domain.entities), statements, [])

    def _worded(self, template: str) -> str:
        return variety.reword(template, self._rng).replace("{}", self._rng.choice(self._names))

    def _literal(self, relation: str, inverse: bool) -> None:
        template = self._rng.choice(variety.GENERIC_INVERSE_QUESTIONS if inverse else variety.GENERIC_QUESTIONS)
        query = fact_query(self._templates, relation, inverse)
        self.questions[query].append(self._worded(template.replace("{r}", relation.replace("_", " "))))

    def _wikidata_questions(self, most: int) -> None:
        for predicate, group in self._split.asked.items():
            asked = self._rng.sample(group, min(most, len(group)))
            self.questions[self._query(predicate)] += [t.replace("{}", self._corpus.labels[s]) for t, s in asked]
        for predicate in sorted({*self._corpus.templates, *self._corpus.values})[: 4 * most]:
            self.questions[self._query(predicate)] += map(self._worded, self._corpus.templates.get(predicate, []))
            self._literal(self._label(predicate), predicate.inverse)

    def _private_questions(self, domains: int) -> None:
        rng = self._rng
        for number, domain in enumerate(self._split.domains[:domains]):
            is_written = f"private {number}" in self.syllabi
            for relation in domain.relations if is_written else rng.sample(domain.relations, 2):
                worded = [self._worded(question) for question in relation.questions]
                for name in relation.names:
                    self.questions[fact_query(self._templates, name, False)] += worded
                    self._literal(name, inverse=bool(relation.inverse_questions) and rng.random() < 0.2)

"""Makes a private knowledge base, and questions on it, from model-written domains."""

from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from benchmarks.peers import Case
from models.training.domains import Domain, read_domains
from service.examples import Example

HELD_OUT = Path(__file__).parent / "domains"
KEPT_SHARE = 0.75  # of a domain's relations that an entity has


class PrivateBase(NamedTuple):
    rows: list[dict[str, Any]]
    examples: list[Example]
    cases: list[Case]


def held_out(name: str) -> PrivateBase:
    return private_base(read_domains(HELD_OUT / f"{name}.txt"))


def private_base(domains: list[Domain]) -> PrivateBase:
    """Each question is asked once, about a random entity. It is unanswerable where that entity lacks the relation."""
    rng, base = Random(0), PrivateBase([], [], [])
    for number, domain in enumerate(domains):
        columns = [rng.choice(relation.names) for relation in domain.relations]
        entities: list[tuple[str, str, dict[str, str]]] = []
        for name in domain.entities:
            kept = [at for at in range(len(columns)) if rng.random() < KEPT_SHARE]
            facts = {columns[at]: rng.choice(domain.relations[at].values) for at in kept}
            entities.append((f"e{number}-{len(entities)}", name, facts))
            records = [{"relation": relation, "object": value} for relation, value in facts.items()]
            base.rows.append({"id": entities[-1][0], "label": name, "facts": records})
        for column, relation in zip(columns, domain.relations, strict=True):
            for template in relation.questions:
                entity, name, facts = rng.choice(entities)
                question = template.replace("{}", name)
                base.examples.append(
                    Example.model_validate({"question": question, "entity": entity, "answer": facts.get(column)})
                )
                base.cases.append(Case(question, name, list(facts.items())))
    return base

"""Reads the model-written knowledge bases and question phrasings."""

from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


class Relation(NamedTuple):
    names: list[str]
    values: list[str]
    questions: list[str]  # `{}` stands for the entity
    inverse_questions: list[str]  # `{}` stands for the value


class Domain(NamedTuple):
    kind: str
    entities: list[str]
    relations: list[Relation]


def _fields(line: str, count: int) -> list[list[str]]:
    fields = [[item.strip() for item in field.split(" | ")] for field in line.split(" :: ")]
    return fields + [[] for _ in range(count - len(fields))]


def read_domains(path: Path) -> list[Domain]:
    """A domain is `# kind`, then `@ name | name`, then `names :: values :: questions [:: inverse questions]` lines."""
    domains = []
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        kind, entities, *lines = block.strip().splitlines()
        domains.append(Domain(kind[2:], entities[2:].split(" | "), [Relation(*_fields(line, 4)) for line in lines]))
    return domains


def training_domains() -> list[Domain]:
    return [domain for path in sorted((HERE / "domains").glob("*.txt")) for domain in read_domains(path)]


def property_phrasings() -> dict[str, tuple[list[str], list[str]]]:
    """Wikidata property -> its questions from the subject's side, and from the object's."""
    lines = (HERE / "phrasings.txt").read_text(encoding="utf-8").splitlines()
    return {ids[0]: (forward, inverse) for ids, forward, inverse in (_fields(line, 3) for line in lines if line)}

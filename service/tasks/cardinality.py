"""Says whether a relation takes one value, so that another value refutes a claim."""

from collections import Counter
from importlib.resources import files
from itertools import islice

from kpstore import tables
from kpstore.tables import scan
from kpstore.view import Group, View
from models.tasks.english import PREPOSITIONS
from models.text import relation_words
from service.linking.tagged import has_digit
from service.tasks.labels import is_type_relation

FACTS_SAMPLED = 200
SEVERAL_SHARE = 0.15  # of a relation's subjects; fewer with a second value are taken for duplicates or history
TELLING_SUBJECTS = 10
# Model-written: words that name a relation of many values, and words that may. A store that lists one occupation for
# each person does not say that they have no other, but one that lists one customer for each order does.
_WORDS = files(__package__).joinpath("many_valued.txt").read_text(encoding="utf-8")
_MANY, _PERHAPS_MANY = (frozenset(part.split()) for part in _WORDS.split("\n\n"))


def _is_plural(word: str) -> bool:
    return word.endswith(("s", "(s)")) and not word.endswith(("ss", "us", "is"))


def takes_one_value(view: View, group: Group, label: str, value: str) -> bool:
    """A label is judged by its head: "team size" is a size, and "member of" is about members."""
    words = relation_words(label).replace(",", " ").split() or [""]
    head = next((words[at - 1] for at, word in enumerate(words) if at and word in PREPOSITIONS), words[-1])
    is_count = has_digit(value[:2])  # "employees: 42"
    sounds_many = head in _MANY or _is_plural(head) or _is_plural(words[0]) or words[0] in ("has", "notable")
    if len(group.items) > 1 or (sounds_many and not is_count):
        return False
    rows = islice(scan(view.txn, view.tables.uses, group.key), FACTS_SAMPLED)
    counts = Counter(tables.parts(rest)[0] for rest, _ in rows).values()
    several = sum(count > 1 for count in counts)
    if (head in _PERHAPS_MANY or is_type_relation(label)) and not is_count:
        return not several and len(counts) >= TELLING_SUBJECTS
    return several <= SEVERAL_SHARE * len(counts)

"""The few facts of English that training and serving share."""

import re
from importlib.resources import files

# The plain words that /complete may put before a value.
BRIDGES = ("a", "an", "the", "is", "was", "in", "on", "at", "by", "of", "to", "for", "from", "as", "with")
PREPOSITIONS = frozenset(
    [*BRIDGES[5:], "into", "under", "over", "through", "about", "after", "before", "since", "until"]
)

_PAIRS = re.split(r" \| |\n", files(__package__).joinpath("demonyms.txt").read_text(encoding="utf-8").strip())
DEMONYMS = {country: adjective for country, _, adjective in (pair.partition(" :: ") for pair in _PAIRS)}

# The types that /type offers where a store has none, each with words of the Wikidata classes that it stands for.
COARSE_TYPES = {
    "person": "human",
    "organization": "business|enterprise|company|organization|university|party|club|team|label|band|school|agency",
    "place": "city|town|village|municipality|commune|comune|county|country|state|district|parish|island|region",
    "natural feature": "river|lake|mountain|sea|asteroid|planet|star|galaxy",
    "building": "building|church|stadium|museum|castle|bridge|airport|station|cemetery",
    "creative work": "film|series|album|single|song|book|work|painting|game|novel",
    "event": "season|war|battle|election|competition|event|championship|festival|race",
    "product": "model|software|product|device|vehicle|brand|instrument",
    "language": "language|dialect",
    "living thing": "taxon|breed",
    "concept": "discipline|genre|profession|position|concept|ideology|religion|sport|disease|award",
}
TYPE_RELATION = "instance of"
_COARSE = {name: re.compile(rf"\b(?:{words})(?: of .*| in .*)?$") for name, words in COARSE_TYPES.items()}


def coarse_types(fine: str) -> list[str]:
    return [name for name, pattern in _COARSE.items() if pattern.search(fine)]


def plain_statement(relation: str) -> str:
    """A pattern that says a relation in its own words, with the value last."""
    first, last = relation.split()[0], relation.split()[-1]
    is_verb = first.endswith("s") and not first.endswith(("ss", "us", "is"))
    if first in ("is", "has", "was") or (is_verb and last in PREPOSITIONS):
        return f"[X] {relation} [Y]"
    is_passive = last in PREPOSITIONS or relation.startswith("located ")
    return f"[X] is {relation} [Y]" if is_passive else f"[X]'s {relation} is [Y]"

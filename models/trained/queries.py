"""How a trained pack asks a KP for each thing that it holds. Writing and reading must agree on it."""

import re
from collections.abc import Mapping

from models.spans import Span
from models.text import relation_words

MAX_VALUE_TOKENS = 32
TEMPLATES = {
    "own": "What is the {relation} of {subject}?",
    "incoming": "What has {subject} as its {relation}?",
    "span": "{subject} {before} {mask} {after}",
    "subject": "Arvo Keld",  # for every entity, so that a query is the same for all
}


def fact_query(templates: Mapping[str, str], relation: str, inverse: bool) -> str:
    template = templates["incoming" if inverse else "own"]
    return template.format(relation=relation_words(relation)[:100], subject=templates["subject"])


def span_query(templates: Mapping[str, str], sentence: str, span: Span) -> str:
    before, after = " ".join(sentence[: span[0]].split()[-4:]), " ".join(sentence[span[1] :].split()[:1])
    mask = "when" if re.search(r"\d{4}", sentence[slice(*span)]) else "what"
    return templates["span"].format(subject=templates["subject"], before=before, mask=mask, after=after)

"""How Wikidata spells its ids, whatever the format."""

import re

from kpstore.records import QID

MEDIA = re.compile(r"https?://commons\.wikimedia\.org/(?:wiki/Special:FilePath|data/main)/")
UNKNOWN_VALUE = re.compile(r"https?://www\.wikidata\.org/\.well-known/genid/")
BLANK_NODE = re.compile(r"_:|t\d{6,}$|" + UNKNOWN_VALUE.pattern)
# These point into Wikimedia's own sites, though their values are plain texts or items.
SITE_PROPERTIES = frozenset(["P373", "P935", "P1472", "P1612"])
# Among an entity's sources, this one says that it is Wikidata's, and whether its label and its facts came from there.
WIKIDATA, ITS_LABEL, ITS_FACTS = "@wikidata", "@label", "@facts"
_URI = re.compile(r"https?://www\.wikidata\.org/(?:entity/|prop/direct/|wiki/(?:Property:)?)([QP][1-9][0-9]{0,18})")
_QUARTERS = ("Q1", "Q2", "Q3", "Q4")


def entity_in(uri: str) -> str | None:
    found = _URI.fullmatch(uri)
    return found[1] if found else None


def is_link(subject: str, value: str) -> bool:
    """A QID is a link, but Q1 to Q4 are quarters of a year unless the subject is a QID too."""
    return bool(QID.fullmatch(value) and (value not in _QUARTERS or QID.fullmatch(subject)))

"""Finds the spans of a sentence that could answer a question."""

import re
from collections.abc import Iterable

Span = tuple[int, int]
MAX_SPANS = 48

_FUNCTION_WORDS = """
a about after against all also although among an and any are around as at be became because been before being
between both but by can could did do does during each either for from had has have he her hers him his how however i
if in including into is it its known made many may me more most much must my near no nor not now of off often on
once only onto or other our out over per s she should since so some such than that the their them then there these
they this those though through to too under until up upon us very via was we were what when where whether which
while who whom whose why will with within without would written you your
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = re.compile(rf"\b(?:{_DAY} {_MONTH},? \d{{3,4}}|{_MONTH} {_DAY},? \d{{4}}|{_MONTH} \d{{4}}|\d{{4}}-\d\d-\d\d)\b")
_WORD = re.compile(r"(?:[A-Z]\.)+(?!\w)|[$€£¥<>~+]?\w+(?:(?:[-./:@&+]+|['’](?!s\b)|,(?=\d{3}))\w+)*[%+#]*")
_QUOTED = re.compile(r'(?<=["“])\w[^"“”]{0,80}?(?=[,.]?["”])')
_NAME_JOINERS = frozenset(["of", "the", "de", "del", "der", "da", "di", "la", "van", "von"])


def _kind(word: str) -> str:
    if word.lower() in FUNCTION_WORDS and not (word.isupper() and len(word) > 1):
        return "joiner" if word in _NAME_JOINERS else "other"
    if word[0].isdigit() or not word[0].isalnum():
        return "year" if re.fullmatch(r"1\d{3}|20\d\d", word) else "number"
    if not word[0].islower():
        return "name"
    return "other" if word.endswith(("ed", "ly")) and len(word) > 4 else "plain"


# Over one letter a word, with a blank where punctuation parts two: names, quantities, years, plain phrases.
_LETTERS = {"name": "N", "joiner": "j", "number": "9", "year": "Y", "plain": "p", "other": "o"}
_PHRASE = re.compile(r"N(?:j{0,2}N|9(?!p))*|9+p{0,2}|Y|p+")


def _phrases(sentence: str) -> Iterable[Span]:
    letters, places, end = "", [], 0
    for word in _WORD.finditer(sentence):
        if sentence[end : word.start()].strip() not in ("", "&"):
            letters += " "
            places.append((end, end))
        letters += _LETTERS[_kind(word[0])]
        places.append(word.span())
        end = word.end()
    return ((places[run.start()][0], places[run.end() - 1][1]) for run in _PHRASE.finditer(letters))


def salient_spans(sentence: str, names: Iterable[Span] = ()) -> list[Span]:
    """Dates, quantities, quotations, names and whole phrases. `names` are mentions of known entities."""
    dates = [match.span() for match in _DATE.finditer(sentence)]
    known = [span for span in names if sentence[span[0] : span[1]].lower() not in FUNCTION_WORDS]
    phrases = list(_phrases(sentence))
    # A known name inside a longer proper name ("York" in "New York Times") is not what the sentence says.
    wholes = known + [span for span in phrases if not sentence[span[0]].islower()]
    known = [span for span in known if not any(_inside(span, whole) for whole in wholes)]
    spans = {
        span
        for span in [*known, *(span for span in phrases if not any(_inside(span, name) for name in known))]
        if not any(span[0] < end and start < span[1] for start, end in dates)
    }
    return sorted(spans.union(dates, (match.span() for match in _QUOTED.finditer(sentence))))[:MAX_SPANS]


def _inside(inner: Span, outer: Span) -> bool:
    return inner != outer and outer[0] <= inner[0] and inner[1] <= outer[1]

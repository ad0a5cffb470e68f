"""Turns question templates into statements, so that the reader's questions also teach the parser.

The result is not always good English, which does no harm in training.
"""

import re
from collections.abc import Iterator

from models.tasks.english import PREPOSITIONS

_PAST = """
come:came get:got go:went take:took do:did leave:left begin:began cost:cost pay:paid buy:bought give:gave make:made
send:sent write:wrote set:set build:built put:put have:had sell:sold hit:hit find:found win:won bring:brought run:ran
say:said lose:lost spend:spent become:became hear:heard break:broke draw:drew lead:led cut:cut hold:held see:saw
stop:stopped teach:taught grow:grew fly:flew speak:spoke meet:met fall:fell sing:sang drive:drove keep:kept
"""
_IRREGULAR = dict(pair.split(":") for pair in _PAST.split())
_BE, _MODAL = "is|was|are|were", "has|have|had|can|will|would|should|must"
_WH = rf"(?P<lead>(?:{'|'.join(sorted(PREPOSITIONS))}) )?(?P<wh>who|whom|what|which|when|where|why|how)"
_SUBJECT = r"(?:the (?:\w+ ){0,3})?\{\}(?:'s \w+)?|we|i|you|they|people"
_INVERTED = re.compile(
    rf"{_WH}(?P<sought>(?: [\w-]+){{0,4}}?)"
    rf" (?P<aux>{_BE}|{_MODAL}|does|do|did) (?P<subject>{_SUBJECT})(?P<rest>(?: .*)?)"
)
_NAMED = re.compile(
    rf"(?:(?:who|what|which|where|when) (?P<be>{_BE})|give me|tell me|name|list) (?P<what>(?:the |\{{\}}'s ).*)"
)
_DOER = re.compile(
    rf"(?:who|what|(?:which|what)(?: \w+){{1,2}}?|how many(?P<counted> \w+))"
    rf" (?P<deed>(?:{_BE}|{_MODAL}|\w+(?:ed|[^s]s)|{'|'.join(_IRREGULAR.values())}) .*)"
)
_ADVERB = re.compile(r"((?: (?:last|first|just|\w+ly))*) (\w+)(.*)")
_LEADS = {"when": ["in", "on"], "where": ["in", "at"], "why": ["because of"], "how": ["by"], "how long": ["for"]}
_LEADS |= {"what year": ["in"], "what day": ["on"], "what date": ["on"], "what time": ["at"]}


def _inflected(verb: str, aux: str) -> str:
    stem = re.sub(r"(?<=[^aeiou])y$", "ie", verb)
    if aux == "did":
        return _IRREGULAR.get(verb, stem.removesuffix("e") + "ed")
    if aux == "do":
        return verb
    return "has" if verb == "have" else stem + ("es" if verb.endswith(("s", "sh", "ch", "x", "o")) else "s")


def _uninverted(found: re.Match[str]) -> Iterator[str]:
    """ "where did {} study" -> "{} studied at [Y]" """
    wh, sought, aux, rest = found["wh"], found["sought"], found["aux"], found["rest"]
    verb = f"{aux}{rest}"
    if aux.startswith("d"):
        if not (parts := _ADVERB.fullmatch(rest)):
            return
        verb = f"{parts[1]} {_inflected(parts[2], aux)}{parts[3]}".strip()
    leads, unit = _LEADS.get(wh + sought, [""]), ""
    if sought.startswith(" many "):
        unit = sought.removeprefix(" many")
    elif wh == "how" and sought and not rest and sought != " much":
        leads, unit = [""], sought
    if found["lead"] or verb.split()[-1] in PREPOSITIONS:
        leads = [found["lead"] or ""]
    yield from (f"{found['subject']} {verb} {lead} [Y]{unit}" for lead in leads)


def _statements(question: str) -> Iterator[str]:
    if found := _NAMED.fullmatch(question):
        if found["what"].split()[-1] not in PREPOSITIONS and not found["what"].endswith("ed"):
            yield from (f"{found['what']} {found['be'] or 'is'} [Y]", f"[Y] {found['be'] or 'is'} {found['what']}")
    elif found := _INVERTED.fullmatch(question):
        yield from _uninverted(found)
    elif (found := _DOER.fullmatch(question)) and not re.search(r"\b(?:do|does|did)\b", question):
        yield f"[Y]{found['counted'] or ''} {found['deed']}"
    elif found := re.fullmatch(r"\{\}((?: [\w-]+){1,3})", question):
        if not re.search(r"\b(?:wh\w+|is|was)\b", found[1]):
            yield from (f"{{}}'s{found[1]} is [Y]", f"{{}} has a{found[1]} of [Y]")
    elif re.fullmatch(rf"(?!wh|how|(?:{_BE}|{_MODAL}|do|does|did|name) )(?:[\w-]+ ){{1,3}}(?:of|for) \{{\}}", question):
        yield f"the {question} is [Y]"


def declaratives(question: str) -> list[str]:
    """`{}` becomes `[X]`, and what is asked for `[Y]`. A question that no rule fits gives none."""
    plain = re.sub(r"^(\w+)'s ", r"\1 is ", question.lower().strip("?. "))
    if plain.count("{}") != 1 or " or " in plain:
        return []
    return [" ".join(statement.replace("{}", "[X]").split()) for statement in _statements(plain)]

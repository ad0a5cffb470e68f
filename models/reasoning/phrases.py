"""Rewrites one-hop questions as noun phrases, which can then stand for the subject of another question.

The rules are model-written, and rough: "Which team owns {}?" gives "the team that owns {}".
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from models.spans import FUNCTION_WORDS

_IRREGULAR = """
be/was/been bear/bore/born begin/began/begun bring/brought/brought build/built/built buy/bought/bought come/came/come
do/did/done draw/drew/drawn drive/drove/driven fall/fell/fallen fight/fought/fought find/found/found fly/flew/flown
get/got/got give/gave/given go/went/gone grow/grew/grown have/had/had hold/held/held keep/kept/kept know/knew/known
lead/led/led leave/left/left lose/lost/lost make/made/made meet/met/met pay/paid/paid put/put/put run/ran/run
see/saw/seen sell/sold/sold send/sent/sent set/set/set sing/sang/sung sit/sat/sat speak/spoke/spoken spend/spent/spent
stand/stood/stood take/took/taken teach/taught/taught wear/wore/worn win/won/won write/wrote/written
"""
_PAST = {forms[0]: forms[1:] for forms in (verb.split("/") for verb in _IRREGULAR.split())}
_PRETERITES, _PARTICIPLES = ({forms[at] for forms in _PAST.values()} for at in (0, 1))
_PREPOSITIONS = "in|on|at|to|for|from|with|by|of|under|into|after"
_WH = rf"(?:(?P<lead>{_PREPOSITIONS}) )?(?P<wh>who|whom|where|(?:what|which)(?: (?P<noun>[a-z -]+?))??)"
_COPULA = re.compile(r"(?:(?:who|what|which|where)(?:'s| is| was| are| were)|name|tell me|give me) (?P<rest>.*)")
_PASSIVE = re.compile(rf"{_WH} (?P<verb>is|was|has|are|were|can|will) (?P<subject>(?:the )?\{{\}}) (?P<rest>.+)")
_ACTIVE = re.compile(rf"{_WH} (?P<tense>does|did|do) (?P<subject>(?:the )?\{{\}}|we) (?P<verb>[a-z]+)(?P<rest>.*)")
_BE = ("is", "was", "are", "were")
_STRANDED = re.compile(rf"(.*) ({_PREPOSITIONS})")
_NOUNS = {
    "who": ["person", "person", "individual", "one", "company", "man", "woman", "team", "organization", "group"],
    "where": ["place", "place", "location", "city", "town", "site"],
    "what": ["thing", "one", "entity", "item", "work", "organisation"],
}


def _third_person(verb: str) -> str:
    return "has" if verb == "have" else re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|sh|ch|x|o)$", r"\1e", verb)) + "s"


def _past(verb: str) -> list[str]:
    """-> the past tense and the participle"""
    return _PAST.get(verb) or [re.sub(r"(?<=[^aeiou])y$", "i", verb).removesuffix("e") + "ed"] * 2


def verb_forms(questions: Iterable[str]) -> list[tuple[str, str]]:
    """The third person and the participle of the verb in each "does {} ...", so common verbs come often."""
    verbs = (match[1] for question in questions if (match := re.search(r"\b(?:does|did) \{\} ([a-z]+)", question)))
    return [(_third_person(verb), _past(verb)[1]) for verb in verbs if verb not in FUNCTION_WORDS]


def _is_participle(word: str) -> bool:
    return word.endswith("ed") or word in _PARTICIPLES


def _is_finite(word: str) -> bool:
    return word in _PRETERITES or word in _BE or bool(re.search(r"ed$|[^su]s$", word))


def _heads(wh: str, noun: str | None, role: str) -> list[str]:
    if noun:
        return [re.sub(r"^(kind|type|sort) of ", "", noun)]
    return [*_NOUNS.get(wh.replace("whom", "who"), _NOUNS["what"]), *[role] * bool(role)]


def _object_relatives(match: re.Match[str], clause: str, role: str) -> Iterator[str]:
    stranded = _STRANDED.fullmatch(clause)
    lead, bare = (stranded[2], stranded[1]) if stranded and not match["lead"] else (match["lead"], clause)
    which = "whom" if match["wh"].startswith("who") else "which"
    for head in _heads(match["wh"], match["noun"], role):
        if match["wh"] == "where":
            yield from (f"the {head} where {clause}", f"the {head} {lead or 'in'} which {bare}")
        elif lead:
            yield f"the {head} {lead} {which} {bare}"
            yield from (f"the {head} that {bare} {lead}", f"the {head} {bare} {lead}")
            yield from [f"the {head} where {bare}"] * (lead in ("in", "at"))
        else:
            yield from (f"the {head} that {clause}", f"the {head} {clause}", f"the {head} {which} {clause}")


def _subject_relatives(wh: str, noun: str, verb: str, tail: str, role: str) -> Iterator[str]:
    for head in _heads(wh, noun, role):
        yield from (f"the {head} {pronoun} {verb} {tail}" for pronoun in ("that", "who" if wh == "who" else "which"))
        if verb in _BE:
            yield from [f"the {head} {tail}"] * (not tail.startswith(("the ", "a ", "an ")))
        elif verb.endswith("s") and verb != "has":
            yield f"the {head} {verb[:-1].removesuffix('e')}ing {tail}"
    if wh == "who" and not noun:
        yield from (f"whoever {verb} {tail}", f"someone who {verb} {tail}")


def from_question(question: str, role: str = "") -> list[str]:
    """`role` is a noun for the answer, such as the relation's name."""
    text = question.lower().strip(" ?.")
    if text.count("{}") != 1 or re.search(r"[,?:]| or |\b(name of|i|my|me)\b", text):
        return []
    if (match := _COPULA.fullmatch(text)) and match["rest"].startswith(("the ", "{}'s ", "a ")):
        whole = match["rest"].endswith(" {}") or re.fullmatch(r"\{\}'s( [a-z]+){1,2}", match["rest"])
        is_bare_name = re.fullmatch(r"(the|a) (\w+ )?\{\}", match["rest"])
        return [match["rest"]] if whole and not is_bare_name and not _is_participle(text.split()[-1]) else []
    if match := _PASSIVE.fullmatch(text):
        return list(_object_relatives(match, f"{match['subject']} {match['verb']} {match['rest']}", role))
    if match := _ACTIVE.fullmatch(text):
        subject, verb, rest = match.group("subject", "verb", "rest")
        present = verb if subject == "we" else _third_person(verb)
        finite = _past(verb)[0] if match["tense"] == "did" else present
        found = list(_object_relatives(match, f"{subject} {finite}{rest}", role))
        if not (rest or match["lead"]) and match["wh"] != "where" and verb != "have":
            found += [
                f"the {head} {_past(verb)[1]} by {subject}" for head in _heads(match["wh"], match["noun"], role)
            ] * 2
        return found
    wh, *words = text.split()
    if wh not in ("who", "what", "which") or not {"do", "does", "did"}.isdisjoint(words):
        return []
    for at, (word, following) in enumerate(pairwise(words[:4])):
        if _is_finite(word) and FUNCTION_WORDS.isdisjoint(words[:at]) and "{}" not in words[:at]:
            # In "which services call {}" the verb is the second word.
            is_plural = wh != "who" and word.endswith("s") and word not in FUNCTION_WORDS
            at += is_plural and (
                following in ("are", "were") or (following.isalpha() and following not in FUNCTION_WORDS)
            )
            if words[at] in _BE and words[at + 1] == "{}":
                return []
            return list(_subject_relatives(wh, " ".join(words[:at]), words[at], " ".join(words[at + 1 :]), role))
    return []


def fronted(question: str) -> list[str]:
    """ "Which city is {} in?" can also be asked "In which city is {}?"."""
    match = re.fullmatch(
        rf"(?:what|which) ([a-z]+ (?:is|was|does|did) \{{\}}.*) ({_PREPOSITIONS})\??", question.lower()
    )
    if not match:
        return []
    verbs = ["", " located", " situated", " found"] if match[1].endswith("is {}") and match[2] in ("in", "on") else [""]
    return [f"{match[2]} which {match[1]}{verb}?" for verb in verbs] + [
        f"which {match[1]}{verb} {match[2]}?" for verb in verbs[1:2]
    ]


def is_noun(relation: str) -> bool:
    words = relation.split()
    is_a_verb = words[0] in ("has", "is") or _is_participle(words[-1]) or _is_participle(words[0])
    return not is_a_verb and words[-1] not in FUNCTION_WORDS


def from_relation(relation: str, inverse: bool, kind: str) -> list[str]:
    """`relation` is in plain words, and `kind` is a noun for the answer."""
    if is_noun(relation):
        if inverse:
            return [f"the {kind} whose {relation} is {{}}", f"the {kind} that has {{}} as its {relation}"]
        rare = [f"the {relation} {joint} {{}}" for joint in ("for", "behind", "associated with", "on", "in")]
        return [*[f"the {relation} of {{}}"] * 12, *[f"{{}}'s {relation}"] * 6, f"{relation} of {{}}", *rare]
    first, last = relation.split()[0], relation.split()[-1]
    if last not in _PREPOSITIONS.split("|") or first in ("has", "is"):
        return []
    verb = relation if _is_finite(first) and not _is_participle(first) else f"is {relation}"
    if inverse:
        return [f"the {kind} that {verb} {{}}", *[f"the {kind} {relation} {{}}"] * _is_participle(first)]
    bare = verb.removesuffix(" " + last)
    return [f"the {kind} that {{}} {verb}", f"the {kind} {{}} {verb}", f"the {kind} {last} which {{}} {bare}"]


def from_statement(pattern: str, kind: str) -> list[str]:
    """Takes a pattern such as "[X] was born in [Y]."."""
    text = pattern.strip(" .")
    if (match := re.fullmatch(r"\[Y\] ([a-z ]+) \[X\]", text)) and _is_finite(match[1].split()[0]):
        return [f"the {kind} that {match[1]} {{}}"]
    if not (match := re.fullmatch(r"\[X\] ([a-z ]+?)(?: the| a)? \[Y\]", text)):
        return []
    found = [f"the {kind} that {{}} {match[1]}", f"the {kind} {{}} {match[1]}"]
    if stranded := _STRANDED.fullmatch(match[1]):
        found.append(f"the {kind} {stranded[2]} which {{}} {stranded[1]}")
        found += [f"the {kind} where {{}} {stranded[1]}"] * (stranded[2] in ("in", "at"))
    return found

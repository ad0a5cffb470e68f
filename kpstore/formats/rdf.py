"""Reads N-Triples and Turtle: Wikidata's truthy statements, or any other graph."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import groupby, islice
from typing import Any
from urllib.parse import unquote

from kpstore.errors import BadFile
from kpstore.formats.dates import from_stamp
from kpstore.formats.options import ReadOptions
from kpstore.formats.rows import NOT_UTF8, About, BadRow, Notice, Redirect, Row, about, triple
from kpstore.formats.streams import Lines
from kpstore.formats.wikidata_terms import MEDIA, SITE_PROPERTIES, UNKNOWN_VALUE, entity_in
from kpstore.records import MAX_ID, MAX_NAME
from kpstore.wikidata_labels import COMMON_PROPERTIES

Statements = Iterator[tuple[int, Any]]  # each line, with its triple or its bad row
TRIPLES_AT_ONCE = 20_000  # of one subject, among which the best language is chosen
BASE = "file:///"
_FOREIGN = 3
_RDFS, _SKOS = "http://www.w3.org/2000/01/rdf-schema#", "http://www.w3.org/2004/02/skos/core#"
_SCHEMA, _TERMS = "http://schema.org/", "http://purl.org/dc/terms/"
_SAME_AS = "http://www.w3.org/2002/07/owl#sameAs"
_LABELS = [
    _RDFS + "label",
    _SKOS + "prefLabel",
    _SCHEMA + "name",
    "http://xmlns.com/foaf/0.1/name",
    _TERMS + "title",
    "http://purl.org/dc/elements/1.1/title",
]
_ALIASES = [_SKOS + "altLabel", _SCHEMA + "alternateName"]
_DESCRIPTIONS = [_SCHEMA + "description", _RDFS + "comment", _TERMS + "description", _SKOS + "definition"]
_NAMING = frozenset(_LABELS + _ALIASES + _DESCRIPTIONS)
_WIKI = r"https?://(?:[^/]*\.)?(?:wikiba\.se|wik(?:idata|ipedia|imedia|iquote|isource|ivoyage|inews|ibooks|iversity|tionary)\.org)/"
_MACHINERY = re.compile(_WIKI)  # statement nodes, site links and the dump's own record
_ADDRESS = re.compile(r"url|homepage|page|website|mbox|email|seealso|license", re.IGNORECASE)
_ELSEWHERE = re.compile(r"sameas|depiction|image|img|logo|thumbnail|photo", re.IGNORECASE)
_POINT = re.compile(r"Point\((-?[\d.]{1,30}) (-?[\d.]{1,30})\)")


def _local_name(iri: str) -> str:
    return unquote(re.split(r"[/#:]", iri.rstrip("/#"))[-1]).replace("_", " ").strip()[:MAX_NAME] or iri[:MAX_NAME]


def _id(iri: str) -> str:
    iri = entity_in(iri) or iri.removeprefix(BASE) or iri
    return iri if len(iri) <= MAX_ID else f"{iri[: MAX_ID - 17]}~{blake2b(iri.encode(), digest_size=8).hexdigest()}"


def _rank(literal: Any) -> int:
    """Lower is better: English, then no particular language, then regional English."""
    language = literal.language or "mul"
    return 0 if language == "en" else 1 if language == "mul" else 2 if language.startswith("en-") else _FOREIGN


class _Graph:
    def __init__(self, file: str, options: ReadOptions) -> None:
        from pyoxigraph import Literal, NamedNode

        self._file, self._identifiers, self._literal, self._node = file, options.identifiers, Literal, NamedNode

    def rows(self, statements: Statements) -> Iterator[Row]:
        for subject, run in groupby(statements, lambda item: getattr(item[1], "subject", None)):
            while part := list(islice(run, TRIPLES_AT_ONCE)):
                if isinstance(part[0][1], BadRow):
                    yield from (bad for _, bad in part)
                elif not isinstance(subject, self._node):
                    yield Notice(f"{self._file}: left out: a blank node, which has no lasting id")
                elif entity_in(subject.value) or not _MACHINERY.match(subject.value):
                    yield from self._subject_rows(subject.value, part)
                else:
                    yield Notice(f"{self._file}: left out: a page of a Wikimedia site, or a record of the dump itself")

    def _subject_rows(self, iri: str, part: list[tuple[int, Any]]) -> Iterator[Row]:
        values: dict[str, list[tuple[int, Any]]] = defaultdict(list)
        for line, statement in part:
            values[statement.predicate.value.replace("https://schema.org/", _SCHEMA)].append((line, statement.object))
        subject, in_wikidata = _id(iri), bool(entity_in(iri))
        moves = [entity_in(str(term.value)) for _, term in values.get(_SAME_AS, ()) if isinstance(term, self._node)]
        if in_wikidata and (target := next(filter(None, moves), None)):
            yield Redirect(subject, target)
            return
        yield self._names(iri, part[0][0], values)
        for predicate, terms in values.items():
            if "/prop/direct/" in predicate and (relation := entity_in(predicate)):
                yield from self._facts(subject, relation, terms, in_wikidata=True)
            elif (
                predicate in _NAMING
                or _MACHINERY.match(predicate)
                or (in_wikidata and predicate.startswith((_SCHEMA, "http://www.w3.org/")))
            ):
                continue
            elif self._identifiers or not _ELSEWHERE.fullmatch(_local_name(predicate)):
                yield About(_id(predicate), fallback=_local_name(predicate))
                yield from self._facts(subject, _id(predicate), terms, in_wikidata=False)

    def _names(self, iri: str, line: int, values: dict[str, list[tuple[int, Any]]]) -> Row:
        def texts(predicates: Iterable[str]) -> list[tuple[int, str]]:
            terms = (term for name in predicates for _, term in values.get(name, ()) if isinstance(term, self._literal))
            return sorted(((_rank(t), t.value) for t in terms if t.value.strip()), key=lambda ranked: ranked[0])

        labels, descriptions = texts(_LABELS), texts(_DESCRIPTIONS)
        rank, shown = labels[0] if labels else (_FOREIGN, "")
        if rank == _FOREIGN and entity_in(iri):
            shown = ""
        label = shown if rank < _FOREIGN else None  # in a file that is not sorted, a better one may come later
        aliases = [text for rank, text in labels + texts(_ALIASES) if rank < 2 and text != shown]
        return about(
            self._file,
            line,
            fallback=shown.strip() or (None if entity_in(iri) else _local_name(iri)),
            id=_id(iri),
            label=label,
            aliases=aliases or None,
            description=descriptions[0][1] if descriptions and descriptions[0][0] < 2 else None,
        )

    def _facts(self, subject: str, relation: str, terms: list[tuple[int, Any]], in_wikidata: bool) -> Iterator[Row]:
        best = min((_rank(term) for _, term in terms if getattr(term, "language", None)), default=0)
        for line, term in terms:
            if isinstance(term, self._node):
                yield from self._link(subject, relation, term.value, line, in_wikidata)
            elif not isinstance(term, self._literal):
                yield from [Notice(f"{self._file}: left out: a value that is a blank node")] * (not in_wikidata)
            elif term.language and _rank(term) > best:
                continue
            elif text := self._text(relation, term, in_wikidata):
                yield triple(subject, relation, text, None, self._file, line)
            elif text is None:
                yield Notice(f"{self._file}: left out: a text that may be an identifier; --identifiers keeps those")

    def _link(self, subject: str, relation: str, iri: str, line: int, in_wikidata: bool) -> Iterator[Row]:
        if entity := entity_in(iri):
            yield triple(subject, relation, None, entity, self._file, line)
        elif UNKNOWN_VALUE.match(iri) or (MEDIA.match(iri) and not self._identifiers):
            return
        elif in_wikidata or _ADDRESS.fullmatch(_local_name(relation)) or iri.startswith(("mailto:", "tel:")):
            yield triple(subject, relation, iri, None, self._file, line)
        else:
            yield About(_id(iri), fallback=_local_name(iri))
            yield triple(subject, relation, None, _id(iri), self._file, line)

    def _text(self, relation: str, literal: Any, in_wikidata: bool) -> str | None:
        text, kind = str(literal.value).strip(), literal.datatype.value.rpartition("#")[2]
        if kind == "dateTime":
            return from_stamp(text, lost_precision=in_wikidata) or text
        if not in_wikidata:
            return text
        if kind == "string" and not self._identifiers:  # the truthy form does not tell identifiers from other texts
            return text if relation in COMMON_PROPERTIES and relation not in SITE_PROPERTIES else None
        if point := _POINT.fullmatch(text):
            return f"{point[2]}, {point[1]}"
        return text.removeprefix("+") if kind == "decimal" else text


def _cause(error: Exception) -> str:
    return NOT_UTF8 if isinstance(error, UnicodeError) else re.sub(r"^Parser error .*?: ", "", str(error.args[0]))[:200]


def read_n_triples(name: str, lines: Lines, options: ReadOptions) -> Iterator[Row]:
    from pyoxigraph import RdfFormat, parse

    def statements() -> Statements:
        for number, line in lines:
            try:
                found = list(parse(line.encode(), RdfFormat.N_TRIPLES))
            except (SyntaxError, UnicodeError, MemoryError) as error:
                yield number, BadRow(name, number, f"not valid N-Triples: {_cause(error)}")
            else:
                yield from ((number, statement) for statement in found)

    return _Graph(name, options).rows(statements())


class _Feed(io.RawIOBase):
    """Hands the parser a line at a time, so that each triple's line is known."""

    def __init__(self, lines: Lines) -> None:
        self._lines, self._rest = lines, io.BytesIO()
        self.line = self.last_triple = 0

    def read(self, size: int = -1) -> bytes:
        if data := self._rest.read(size):
            return data
        # The parser scans a long literal anew after each read, so the reads grow while it yields nothing.
        taken = list(islice(self._lines, 1 + (self.line - self.last_triple) // 32))
        self.line += len(taken)
        self._rest = io.BytesIO("".join(line for _, line in taken).encode())
        return self._rest.read(size)


def read_turtle(name: str, lines: Lines, options: ReadOptions) -> Iterator[Row]:
    from pyoxigraph import RdfFormat, parse

    def statements() -> Statements:
        feed: Any = _Feed(lines)
        try:
            for statement in parse(feed, RdfFormat.TURTLE, base_iri=BASE):
                feed.last_triple = feed.line
                yield feed.line, statement
        except (SyntaxError, UnicodeError, MemoryError) as error:
            line = getattr(error, "lineno", None) or feed.line
            raise BadFile(f"{name}:{line}: not valid Turtle: {_cause(error)}.") from error

    return _Graph(name, options).rows(statements())

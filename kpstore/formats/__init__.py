"""Reads import files, row by row. The content decides the format, since an upload need not have a name."""

import io
import re
from collections.abc import Iterator

from kpstore.errors import BadFile
from kpstore.exporting import ENTITIES
from kpstore.formats.delimited import read_delimited
from kpstore.formats.json_rows import read_json
from kpstore.formats.options import ColumnMapping, ReadOptions
from kpstore.formats.rdf import read_n_triples, read_turtle
from kpstore.formats.rows import Notice, Row
from kpstore.formats.streams import OPENING, numbered, opened_text, text_lines
from kpstore.formats.workbook import read_workbook

__all__ = ["read_rows", "text_lines"]

_COMMENTS = r"(?:\s*+#.*+)*+\s*+"
_N_TRIPLES = re.compile(_COMMENTS + r"(?:<[^<>\s]*>|_:\S+) *<[^<>\s]*> *[^\r\n]*\.[ \t]*(?:[\r\n]|$)")
_TURTLE = re.compile(_COMMENTS + r"(?:@?(?i:prefix\s+\S*:|base)\s*<|<\w+:[^<>\s]*>\s+(?:<|a\s))")
_JSON = re.compile(r"\s*(?:\{|\[\s*[\[\]{])")
_XML = re.compile(r"\s*<(?:\?xml|!doctype|html|rdf:)", re.IGNORECASE)


def read_rows(
    name: str, file: io.BufferedReader, options: ReadOptions | None = None, mapping: ColumnMapping | None = None
) -> Iterator[Row]:
    options, mapping = options or ReadOptions(), mapping or ColumnMapping()
    if file.peek(4).startswith(b"PK\x03\x04"):
        yield from read_workbook(name, file, options, mapping)
        return
    if file.peek(4).startswith(b"\xd0\xcf\x11\xe0"):
        raise BadFile(f"{name} is an old or encrypted workbook. Save it as .xlsx without a password, or as CSV.")
    ending = re.sub(r"\.(gz|bz2)$", "", name.lower()).rpartition(".")[2]
    with opened_text(name, file, options.encoding) as (opening, text):
        if not opening and name.endswith(ENTITIES):
            yield Notice(f"{name} is the export of an empty store")
            return
        if not opening.strip() and len(opening) < OPENING // 4:
            raise BadFile(f"{name} is empty.")
        if "\0" in opening[:4] or opening.startswith("\ufffd\ufffd"):
            raise BadFile(f"{name} is not UTF-8 text. Save it as UTF-8, or try --encoding utf-16.")
        if _XML.match(opening):
            raise BadFile(f"{name} is XML or a web page. Give RDF as Turtle or N-Triples, and tables as CSV or xlsx.")
        if _JSON.match(opening) or ending in ("json", "jsonl", "ndjson"):
            yield from read_json(name, opening, text, options, mapping)
        elif ending == "nt" or (ending != "ttl" and _N_TRIPLES.match(opening)):
            yield from read_n_triples(name, numbered(name, text), options)
        elif ending == "ttl" or _TURTLE.match(opening):
            yield from read_turtle(name, numbered(name, text), options)
        else:
            yield from read_delimited(name, numbered(name, text), options, mapping)

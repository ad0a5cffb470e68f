"""Folds names so that case, accents, apostrophes and punctuation do not matter."""

import re
import unicodedata
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import regex
from anyascii import anyascii

from kpstore.tables import Header, key

LONGEST_KEY = 200
MAX_TAIL_WORDS = 8

# Scripts written without blanks count a word for each character. `+` and `#` belong to "C++" and "C#".
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[ʼʻ{_UNSPACED}]]+(?:[+#]+(?!\w))?|&")
_APOSTROPHES = frozenset("'’‘ʼʻ`´′＇")
_ACCENT = re.compile("[\u0300-\u036f]")
_LATIN = regex.compile(r"\p{Latin}")


class NameKind(bytes, Enum):
    """In order of strength, which is also the order of the rows."""

    LABEL = b"0"
    ALIAS = b"1"
    ID = b"2"
    TAIL = b"3"  # the last words of a label, such as a surname


FULL_NAMES = (NameKind.LABEL, NameKind.ALIAS)


class Word(NamedTuple):
    text: str  # folded
    start: int
    end: int
    joint: str  # what joins it to the word before: a blank, or nothing after an apostrophe


@lru_cache(maxsize=4096)
def _fold(word: str) -> str:
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", word)).casefold()
    return _LATIN.sub(lambda letter: anyascii(letter[0]).lower(), bare)  # Ł, ø and Đ do not decompose


def words(text: str) -> list[Word]:
    found, last = [], 0
    for match in _WORD.finditer(text):
        word, (start, end) = match[0], match.span()
        folded = "and" if word == "&" else word.lower() if word.isascii() else _fold(word)
        found.append(Word(folded, start, end, "" if text[last:start] in _APOSTROPHES else " "))
        last = end
    return found


def join(run: list[Word]) -> str:
    return "".join([word.joint + word.text for word in run]).lstrip()


def fold_name(text: str) -> str:
    return join(words(text))


def name_rows(header: Header) -> set[bytes]:
    """The entity's keys in the name table."""
    label = words(header.label)
    tails = [join(label[at:]) for at in range(max(1, len(label) - MAX_TAIL_WORDS), len(label)) if label[at].joint]
    kinds = dict.fromkeys(tails, NameKind.TAIL)
    kinds[fold_name(header.id)] = NameKind.ID
    kinds.update(dict.fromkeys(map(fold_name, header.aliases), NameKind.ALIAS))
    kinds[join(label)] = NameKind.LABEL
    entity = key(header.id)
    return {key(name, LONGEST_KEY) + kind.value + entity for name, kind in kinds.items() if name}

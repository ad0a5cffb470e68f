"""Turns questions, facts and sentences into the tokens that the model reads."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

from anyascii import anyascii
from tokenizers import Tokenizer

PAD, END = 0, 1
MAX_VALUE_TOKENS = 48
MAX_RELATION_TOKENS = 24
MAX_TOKENS = 512
CUE_TOKENS = 6  # how many tokens before a value are kept to say what it is

# T5 has no token for these, so each borrows one that folding has freed. As `<` is among them,
# a typed `</s>` can never become a control token.
_MISSING, _BORROWED = "<\\^`{}~", "«ü°•éèà"
_BORROW, _RETURN = str.maketrans(_MISSING, _BORROWED), str.maketrans(_BORROWED, _MISSING)
_WORD_BREAK = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


class Role(IntEnum):
    QUESTION = 0
    RELATION = 1
    INVERSE = 2
    VALUE = 3
    SENTENCE = 4


class Window(NamedTuple):
    """Token positions of one answer: its cue is [start, cue_end), its value [value_start, end)."""

    start: int
    cue_end: int
    value_start: int
    end: int


class Passage(NamedTuple):
    """One input of the encoder."""

    tokens: list[int]
    roles: Sequence[int]
    windows: list[Window]


class Question(NamedTuple):
    passage: Passage
    offsets: list[tuple[int, int]]  # each token's code points in the text as sent; none for END


def fold(text: str) -> str:
    """Spells text in the letters that T5 knows."""
    return anyascii(text).translate(_BORROW)


def relation_words(relation: str) -> str:
    """`listPrice` and `LIST_PRICE` both read "list price"."""
    return " ".join(_WORD_BREAK.sub(" ", anyascii(relation)).lower().split())


class Vocabulary:
    def __init__(self, tokenizer_file: str, templates: dict[str, str]) -> None:
        self._tokenizer = Tokenizer.from_file(tokenizer_file)
        # Limits set on a tokenizer leak between threads, so callers slice instead.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._separators = {  # encoded behind a word, so that ":" costs no token for a space
            Role.RELATION: self.encode("a" + templates["after_relation"])[1:],
            Role.INVERSE: self.encode("a" + templates["after_inverse"])[1:],
        }
        self._cut_mark = self.encode(templates["cut"])
        [self.mask] = self._tokenizer.encode("<extra_id_0>", add_special_tokens=False).ids

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(fold(text), add_special_tokens=False).ids

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens)).translate(_RETURN).strip()

    def question(self, text: str) -> Question:
        origin: Sequence[int] = range(len(text))
        if not text.isascii():
            origin = [at for at, letter in enumerate(text) for _ in anyascii(letter)]
        encoding = self._tokenizer.encode(fold(text).lower(), add_special_tokens=False)
        tokens = [*encoding.ids[:MAX_TOKENS], END]
        offsets = [(origin[start], origin[end - 1] + 1) for start, end in encoding.offsets[:MAX_TOKENS]]
        whole = Window(0, len(tokens), len(tokens), len(tokens))
        return Question(Passage(tokens, [Role.QUESTION] * len(tokens), [whole]), offsets)

    def value(self, text: str, most: int) -> list[int]:
        """At least one token and at most `most`, with a mark where it is cut."""
        spelled = self.encode(text[: 16 * most]) or self._cut_mark
        return spelled if len(spelled) <= most else spelled[: most - len(self._cut_mark)] + self._cut_mark

    def search_tokens(self, text: str) -> list[int]:
        """Both spellings, since "curie" and "Curie" share no word piece and either may be stored."""
        return [*dict.fromkeys(self.value(f"{text} {text.lower()} {text.title()}", MAX_TOKENS))]

    def fact(self, relation: str, value: str, inverse: bool = False) -> Passage:
        """`relation: value`. The entity's own name is left out, so renaming it keeps its slots."""
        role = Role.INVERSE if inverse else Role.RELATION
        cue = self.encode(relation_words(relation))[:MAX_RELATION_TOKENS] or self._cut_mark
        head = cue + self._separators[role]
        spelled = self.value(value, MAX_VALUE_TOKENS)
        window = Window(0, len(cue), len(head), len(head) + len(spelled))
        return Passage([*head, *spelled, END], [role] * len(head) + [Role.VALUE] * (len(spelled) + 1), [window])

    def sentence(self, text: str, spans: Sequence[tuple[int, int]]) -> Passage:
        """One window for each span (in code points), cued by the words before it."""
        cuts = sorted({0, len(text), *(edge for span in spans for edge in span)})
        pieces = [self.encode(text[a:b].strip())[:MAX_VALUE_TOKENS] for a, b in pairwise(cuts)]
        position = dict(zip(cuts, accumulate(map(len, pieces), initial=0), strict=True))
        tokens = [token for piece in pieces for token in piece] + [END]
        windows = []
        for start, end in spans:
            first = position[start]
            last = min(max(position[end], first + 1), first + MAX_VALUE_TOKENS)
            windows.append(Window(max(0, first - CUE_TOKENS), max(first, 1), first, last))
        return Passage(tokens, [Role.SENTENCE] * len(tokens), windows)

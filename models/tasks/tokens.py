"""Turns a statement into the tokens that the parser reads."""

from enum import IntEnum

from models.spans import Span
from models.tasks.heads import Tokens
from models.text import Question, Vocabulary

BLANK = "what"  # stands in the text for a missing value


class Mark(IntEnum):
    """The parser's roles. It reads lower case, as the reader does, so capitals come as a mark."""

    PLAIN = 0
    CAPITAL = 1
    MASK = 2
    NEXT = 3  # the blank after an unfinished text


def tokens_at(offsets: list[Span], span: Span) -> Tokens:
    """The tokens that overlap a span of code points; the end token if there is none."""
    inside = [at for at, (start, end) in enumerate(offsets) if start < span[1] and span[0] < end]
    return (inside[0], inside[-1] + 1) if inside else (len(offsets), len(offsets) + 1)


def statement(vocabulary: Vocabulary, text: str, blank: Span | None = None, mark: Mark = Mark.MASK) -> Question:
    passage, offsets = vocabulary.question(text)
    marks = [Mark.CAPITAL if any(map(str.isupper, text[start:end])) else Mark.PLAIN for start, end in offsets]
    marks.append(Mark.PLAIN)
    for at in range(*tokens_at(offsets, blank)) if blank else ():
        marks[at] = mark
    return Question(passage._replace(roles=marks), offsets)

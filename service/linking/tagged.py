"""A text's words, each with the model's log-odds that it belongs to the subject's name."""

from collections.abc import Iterator

from kpstore.names import words
from models.reader import Heard
from models.spans import FUNCTION_WORDS

SUREST = 5.0  # one word's log-odds count for no more than this


class TaggedText:
    def __init__(self, text: str, heard: Heard) -> None:
        self.text, self.words = text, words(text)
        self.odds = list(self._word_odds(heard))
        # Capitals tell nothing in a text that has them on every word, or on none but the first.
        self.cased = any(map(str.isupper, text[1:])) and any(text[w.start].islower() for w in self.words if w.joint)
        self.runs = list(self._positive_runs())

    def _word_odds(self, heard: Heard) -> Iterator[float]:
        token, offsets = 0, heard.offsets
        for word in self.words:
            while token < len(offsets) and offsets[token][1] <= word.start:
                token += 1
            after = token
            while after < len(offsets) and offsets[after][0] < word.end:
                after += 1
            odds = sum(heard.mention_logits[token:after]) / max(1, after - token)
            yield max(-SUREST, min(SUREST, odds))

    def _positive_runs(self) -> Iterator[tuple[int, int]]:
        first = None
        for at, odds in enumerate([*self.odds, -1.0]):
            if odds > 0 and first is None:
                first = at
            elif odds <= 0 and first is not None:
                yield first, at
                first = None

    def mass(self, first: int, last: int) -> float:
        return sum(self.odds[first:last])

    def span(self, first: int, last: int) -> tuple[int, int]:
        return self.words[first].start, self.words[last - 1].end

    def surface(self, first: int, last: int) -> str:
        return self.text[slice(*self.span(first, last))]

    def is_content(self, at: int) -> bool:
        return self.words[at].text not in FUNCTION_WORDS

    def is_name_like(self, at: int) -> bool:
        """Whether the word has a digit, or a capital that counts."""
        word = self.surface(at, at + 1)
        return has_digit(word) or (self.cased and word[0].isupper())

    def are_adjacent(self, left: int) -> bool:
        """Whether no more than a blank or a hyphen parts a word from the next."""
        return self.text[self.words[left].end : self.words[left + 1].start].strip() in ("", "-")

    def misses_part_of(self, start: int, end: int) -> bool:
        """Whether the model took a word of this span, in code points, for part of the question."""
        inside = (at for at, word in enumerate(self.words) if start <= word.start < end)
        return any(self.odds[at] < 0 and self.is_content(at) for at in inside)

    def left_out(self, first: int, last: int) -> list[int]:
        """The words beside a run that the model takes for part of the same name."""
        touching = (range(a, b) for a, b in self.runs if a <= last and first <= b)
        beside = [at for run in touching for at in run if not first <= at < last]
        return [at for at in beside if not (at == first - 1 and self._says_what_kind(at, last))]

    def _says_what_kind(self, at: int, last: int) -> bool:
        """As "ticket" does in "ticket T-1234": one plain word, before a name that is written as a name."""
        is_alone = at == 0 or self.odds[at - 1] <= 0
        name = self.surface(at + 1, last)
        is_marked = has_digit(self.words[at + 1].text) or name[0].isupper()
        return is_alone and is_marked and self.surface(at, at + 1).islower() and self.words[at].text.isalpha()

    def elsewhere(self, first: int, last: int) -> float:
        """The weight of the likeliest name that stands apart from a run."""
        return max((self.mass(a, b) for a, b in self.runs if a > last or first > b), default=0.0)

    def name_like_neighbours(self, first: int, last: int) -> list[int]:
        """The words right beside a run that are written like more of a name: with a capital, or a digit."""
        found = []
        for at, left in ((first - 1, first - 1), (last, last - 1)):
            is_beside = 0 < at < len(self.words) and self.are_adjacent(left)
            if is_beside and self.is_name_like(at) and self.surface(at, at + 1) != "I":
                found.append(at)
        return found

    def apposition(self, first: int, last: int) -> set[str]:
        """What the text calls the named thing: "the pilot X", "X the pilot", "X (pilot)"."""
        texts, called = [word.text for word in self.words], set()
        for back in (2, 3):
            if (
                first >= back
                and texts[first - back] == "the"
                and all(map(self.is_content, range(first - back + 1, first)))
            ):
                called.update(texts[first - back + 1 : first])
        if texts[last : last + 1] == ["the"]:
            called.update(texts[last + 1 : last + 2])
        elif self.text[self.words[last - 1].end :].lstrip().startswith("("):
            called.update(texts[last : last + 1])
        return called


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))

"""Reads the paper's data sets in their usual formats, and the stand-ins for those that are not public."""

import gzip
import json
import re
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from anyascii import anyascii

NO_RELATION = "no relation"


class Item(NamedTuple):
    text: str
    answers: list[str]  # the first is the one to train on
    entities: list[str] | None = None  # gold links
    mentions: str | None = None  # what to link, if not the whole text


def _documents(path: Path) -> Iterator[Any]:
    """One for a JSON file, and one for each line of JSON Lines. A folder stands for its files."""
    for file in sorted(path.glob("*.json*")) if path.is_dir() else [path]:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8-sig") as text:
            yield from map(json.loads, filter(str.strip, text)) if ".jsonl" in file.suffixes else [json.load(text)]


def entity_questions(path: Path) -> list[Item]:
    """A split's folder of `P17.test.json` files, or one of them."""
    return [Item(row["question"], row["answers"]) for rows in _documents(path) for row in rows]


def pop_qa(path: Path) -> list[Item]:
    return [Item(row["question"], json.loads(row["possible_answers"])) for rows in _documents(path) for row in rows]


def trivia_qa(path: Path) -> list[Item]:
    """The authors' JSON, or the open-domain JSON Lines."""
    items = []
    for document in _documents(path):
        for row in document.get("Data", ()):
            items.append(Item(row["Question"], [row["Answer"]["Value"], *row["Answer"]["Aliases"]]))
        if "Data" not in document:
            answers = document.get("golden_answers") or document.get("answers") or document["answer"]
            items.append(Item(document["question"], [answers] if isinstance(answers, str) else answers))
    return items


def fever(path: Path) -> list[Item]:
    return [Item(f"Claim: {row['claim']}", [row["label"].lower()], None, row["claim"]) for row in _documents(path)]


def _relation_item(words: list[str], subject: list[int], other: list[int], relation: str) -> Item:
    first, second = (" ".join(words[at] for at in span) for span in (subject, other))
    return Item(f"{' '.join(words)} Relation of {first} to {second}:", [relation], None, f"{first}, {second}")


def tacred(path: Path) -> list[Item]:
    return [
        _relation_item(
            row["token"],
            list(range(row["subj_start"], row["subj_end"] + 1)),
            list(range(row["obj_start"], row["obj_end"] + 1)),
            re.sub(r"[_:/]", " ", row["relation"]),
        )
        for rows in _documents(path)
        for row in rows
    ]


def few_rel(path: Path) -> list[Item]:
    [names], [by_relation] = _documents(path.with_name("pid2name.json.gz")), _documents(path)
    return [
        _relation_item(row["tokens"], row["h"][2][0], row["t"][2][0], names[pid][0])._replace(
            entities=[row["h"][1], row["t"][1]]
        )
        for pid, rows in by_relation.items()
        for row in rows
    ]


def _normal(text: str) -> list[str]:
    bare = anyascii(text).lower().translate(str.maketrans("", "", string.punctuation))
    return [word for word in bare.split() if word not in ("a", "an", "the")]


def exact_match(said: Sequence[str], items: Sequence[Item]) -> float:
    return 100 * sum(_normal(s) in map(_normal, item.answers) for s, item in zip(said, items, strict=True)) / len(items)


def micro_f1(said: Sequence[str], items: Sequence[Item]) -> float:
    """TACRED's measure: "no relation" is neither a guess nor a target."""
    pairs = [(_normal(text), _normal(item.answers[0])) for text, item in zip(said, items, strict=True)]
    nothing = _normal(NO_RELATION)
    right = sum(guess == truth != nothing for guess, truth in pairs)
    return 200 * right / max(1, sum((guess != nothing) + (truth != nothing) for guess, truth in pairs))

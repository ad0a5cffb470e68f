import json
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from kpstore.tables import Header, key
from service.examples import Example, read_examples
from service.memory import Memory
from service.schemas import Knowledge
from service.scoring import Score, evaluate, read_back
from service.settings import Settings
from service.stores import require_store
from service.terminal import printable


def _score_questions(memory: Memory, settings: Settings, examples: list[Example]) -> None:
    columns = [name.replace("_", " ") for name in Score.model_fields]
    if not settings.as_json:
        print(f"{'knowledge':10} {'entity':7}", *columns, sep="  ")
    for knowledge in [settings.knowledge] if settings.knowledge else get_args(Knowledge):
        has_entities = knowledge != "none" and any(example.entity for example in examples)
        for given in [True, False] if has_entities else [False]:
            result = evaluate(memory, examples, knowledge, given, settings.min_confidence).model_dump()
            entity = None if knowledge == "none" else "given" if given else "linked"
            if settings.as_json:
                print(json.dumps({"knowledge": knowledge, "entity": entity, **result}))
            else:
                cells = [f"{'-' if v is None else v:>{len(c)}}" for c, v in zip(columns, result.values(), strict=True)]
                print(f"{knowledge:10} {entity or '-':7}", *cells, sep="  ")


def _entities_with_facts(memory: Memory) -> Iterator[Header]:
    after = b""
    while True:
        with memory.store.read() as view:
            page = list(islice(view.headers(after), 1000))
        if not page:
            return
        yield from (header for header in page if header.facts)
        after = key(page[-1].id)


def _read_back(memory: Memory, settings: Settings) -> None:
    least = memory.reader.least_confidence(settings.min_confidence)
    tried = failed = 0
    for header in _entities_with_facts(memory):
        count, misreads = read_back(memory, header, least)
        misreads = [misread for misread in misreads if settings.knowledge in (None, misread.knowledge)]
        tried, failed = tried + count, failed + len({(misread.relation, misread.value) for misread in misreads})
        for misread in misreads:
            got = "no answer" if misread.got is None else f"got {misread.got}"
            line = f"{misread.entity}: {misread.relation}: {misread.value} ({misread.knowledge}: {got})"
            print(misread.model_dump_json() if settings.as_json else printable(line))
    if not settings.as_json:
        print(f"{tried - failed:,} of {tried:,} facts read back.")


def run(settings: Settings, paths: list[str]) -> int:
    examples = [example for _, example in read_examples(paths)] if paths else []
    require_store(settings.store)
    with Memory(settings) as memory:
        if examples:
            _score_questions(memory, settings, examples)
        else:
            _read_back(memory, settings)
    return 0

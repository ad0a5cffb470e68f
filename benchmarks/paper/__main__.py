"""Runs one of the paper's experiments, and prints each deviation from it beside the result."""

import logging
import sys
from collections.abc import Callable
from functools import partial

from benchmarks.common import Bench
from benchmarks.paper import space, tables, writing
from benchmarks.paper.lab import OPTIONS, Lab

EXPERIMENTS: dict[str, Callable[[Lab], None]] = {
    "simplequestions": tables.simple_questions,
    **{name: partial(tables.table, name=name) for name in tables.TABLES},
    "injection": tables.injection,
    "retrieval": space.retrieval,
    "neighbours": space.neighbours,
    "speed": writing.speed,
    "draft": writing.draft,
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in EXPERIMENTS:
        sys.exit(f"usage: python -m benchmarks.paper {{{','.join(EXPERIMENTS)}}} --data DATA [options; see --help]")
    experiment = EXPERIMENTS[sys.argv.pop(1)]
    logging.basicConfig(format="%(message)s")
    logging.getLogger("models").setLevel(logging.INFO)
    experiment(Lab(*Bench.from_arguments(__doc__, **OPTIONS)))


if __name__ == "__main__":
    main()

"""Follow-ups in a chat: real questions with a pronoun for their subject's name, after another question about it."""

import re
from collections import Counter
from random import Random

from benchmarks.common import Bench, milliseconds, show, spread
from benchmarks.graph import Graph
from benchmarks.server import Client, Server

_PRONOUNS = {"male": ("he", "his"), "female": ("she", "her")}


def _with_pronoun(graph: Graph, question: str, subject: str) -> str | None:
    gender = dict(graph.spelled(subject)).get("sex or gender", "")
    plain, possessive = _PRONOUNS.get(
        gender, ("they", "their") if ("P31", "Q5") in graph.facts[subject] else ("it", "its")
    )
    name = re.compile(rf"\b{re.escape(graph.label(subject))}\b('s)?", re.IGNORECASE)
    changed, count = name.subn(lambda found: possessive if found[1] else plain, question)
    return changed if count == 1 else None


def main() -> None:
    bench, _ = Bench.from_arguments(__doc__)
    graph, random, outcomes, times = Graph(bench), Random(0), Counter[str](), []
    with Server(graph.sample_store()) as server:
        client, messages = Client(server.port), list[dict[str, str]]()

        def say(question: str) -> None:
            messages.append({"role": "user", "content": question})
            messages.append(
                client.call("POST", "/v1/chat/completions", {"messages": messages})["choices"][0]["message"]
            )

        for example in graph.rich:
            subject = example.entity or ""
            if not (follow_up := _with_pronoun(graph, example.question, subject)):
                continue
            values = [graph.label(value) for pid, value in graph.facts[subject] if pid == example.relation]
            messages.clear()
            say(example.question)
            outcomes["by name"] += any(value in messages[-1]["content"] for value in values)
            messages.clear()
            say(f"What is the {random.choice(graph.spelled(subject))[0]} of {graph.label(subject)}?")
            times.append(milliseconds(say, follow_up))
            reply = messages[-1]["content"]
            outcomes["by pronoun"] += any(value in reply for value in values)
            outcomes["by pronoun, naming no other entity"] += "\n" not in reply and any(v in reply for v in values)
    for name, count in outcomes.items():
        show(f"any true, grounded, {name}", f"{count / len(times):.1%} of {len(times)}")
    show("a follow-up", spread(times))


if __name__ == "__main__":
    main()

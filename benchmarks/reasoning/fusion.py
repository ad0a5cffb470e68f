"""Answers from fused outside embeddings alone: the asked entities keep their names, and lose every fact."""

import shutil
from collections.abc import Callable
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.common import Bench, show
from benchmarks.graph import Graph
from kpstore.changes import Update, Upload
from kpstore.records import Entity
from kpstore.tables import key
from models.training.trainer import optimise
from service.memory import Memory
from service.reasoning.fusing import fuse
from service.schemas import AnswerRequest, Knowledge
from service.scoring import Truth, ask_all, score, truth_of

TRANSE_WIDTH, TRANSE_STEPS, TRANSE_BATCH = 64, 1500, 512
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
Vectors = tuple[list[str], np.ndarray]


def transe(graph: Graph, subjects: list[str]) -> Vectors:
    """Trained outside the store, on the subjects' facts, the asked ones included."""
    facts = [(s, pid, value) for s in subjects for pid, value in graph.facts[s] if value in graph.entities]
    ids = {qid: row for row, qid in enumerate(dict.fromkeys(qid for s, _, o in facts for qid in (s, o)))}
    pids = {pid: row for row, pid in enumerate(graph.properties)}
    triples = torch.tensor([(ids[s], pids[pid], ids[o]) for s, pid, o in facts])
    torch.manual_seed(0)
    entities, relations = (0.1 * torch.randn(len(rows), TRANSE_WIDTH) for rows in (ids, pids))
    tables = nn.ParameterList([entities, relations])

    def loss_of(rng: Random) -> Tensor:
        subject, relation, value = triples[rng.choices(range(len(triples)), k=TRANSE_BATCH)].T
        heads, tails = functional.normalize(tables[0][torch.stack([subject, value])], dim=2)
        return functional.cross_entropy(
            -12 * torch.cdist(heads + tables[1][relation], tails), torch.arange(TRANSE_BATCH)
        )

    optimise(tables, loss_of, TRANSE_STEPS, 1e-2)
    return list(ids), functional.normalize(tables[0].detach()).numpy()


def text_vectors(graph: Graph, subjects: list[str]) -> Vectors:
    """Of each label and description. The encoder has seen no fact of ours."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model, parts = AutoTokenizer.from_pretrained(TEXT_ENCODER), AutoModel.from_pretrained(TEXT_ENCODER), []
    texts = {qid: f"{graph.label(qid)}, {graph.entities[qid].get('description') or ''}" for qid in subjects}
    ids = sorted(texts, key=lambda qid: len(texts[qid]))
    with torch.no_grad():
        for start in range(0, len(ids), 128):
            batch = tokenizer([texts[qid] for qid in ids[start : start + 128]], padding=True, return_tensors="pt")
            parts.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1))
    return ids, functional.normalize(torch.cat(parts)).numpy()


def measure(title: str, memory: Memory, graph: Graph, truths: list[Truth], knowledge: Knowledge) -> None:
    requests = [AnswerRequest(question=q.question, entities=[q.entity], knowledge=knowledge) for q in graph.rich]
    result = score([reply.answer for reply in ask_all(memory, requests)], truths, graph.rich)
    show(f"{title}, `{knowledge}`", f"any true {result.any_true}", f"right when answered {result.right_when_answered}")


def main() -> None:
    bench, _ = Bench.from_arguments(__doc__)
    graph = Graph(bench)
    asked = sorted({question.entity or "" for question in graph.rich})
    sources: dict[str, Callable[[Graph, list[str]], Vectors]] = {"TransE": transe, "MiniLM": text_vectors}
    with TemporaryDirectory(dir=bench.work) as folder:
        store, file = Path(folder) / "store", Path(folder) / "vectors.npz"
        shutil.copytree(graph.sample_store(), store)
        with Memory(bench.settings(store)) as memory:
            with memory.store.read() as view:
                truths = [truth_of(view, question) for question in graph.rich]
                subjects = [header.id for header in view.headers() if header.facts]
            memory.writes.submit([Update(qid, Entity(label=graph.label(qid)).as_edit()) for qid in asked]).result()
            measure("No KP", memory, graph, truths, "none")
            measure("No facts, and nothing fused", memory, graph, truths, "memory")
            for name, source in sources.items():
                ids, vectors = source(graph, subjects)
                np.savez(file, ids=ids, vectors=vectors)
                report = fuse(memory, file)
                with memory.store.read() as view:
                    fused = sum(view.has_upload(key(qid)) for qid in asked)
                measure(
                    f"{name}: {report.teachers:,} teachers, {fused} of {len(asked)} fused",
                    memory,
                    graph,
                    truths,
                    "memory",
                )
                memory.writes.submit([Upload(qid, []) for qid in asked]).result()


if __name__ == "__main__":
    main()

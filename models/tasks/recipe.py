"""Trains the parser and the task heads of a drafted pack. The writer and the reader stay as they are."""

import logging
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from models.engines.stages import stage_builder
from models.engines.torch_engine import TorchEngine
from models.network import Gist, unit_rms
from models.pack import PARSER, TASKS, Calibration, Pack
from models.t5 import multiply_in
from models.tasks.lessons import Lessons
from models.tasks.objective import Objective, TaskNetwork
from models.tasks.topics import Fact, prompts
from models.training.calibrate import accuracy, calibrate, joined, with_unanswerable
from models.training.recipe import read_corpus
from models.training.trainer import optimise, product_dtype
from models.weights import as_file, load_network, load_t5
from models.writer import draft

log = logging.getLogger(__name__)
STEPS, LEARNING_RATE, BATCH = 1700, 1e-3, 48
REPORT_STEPS = 500


def _drafted(pack: Pack, t5: Any, facts: Sequence[Fact], device: torch.device) -> dict[Fact, bytes]:
    engine, vocabulary = TorchEngine(stage_builder(pack, t5), t5, device, product_dtype(device)), pack.vocabulary()
    drafts = draft(engine, [vocabulary.fact(*fact) for fact in facts])
    return {fact: own[0] for fact, own in zip(facts, drafts, strict=True)}


@torch.no_grad()
def _development_scores(objective: Objective, dev: Lessons, rounds: int) -> tuple[Tensor, Tensor]:
    """The private domains are new to the parser. Wikidata's relations and their patterns are not."""
    rng, results = Random(0), []
    for name, private in (("wikidata", False), ("domains", True)):
        outcomes = [objective.run([dev.made_up(rng, private) for _ in range(BATCH)], rng) for _ in range(rounds)]
        results.append(with_unanswerable(*joined([(outcome.scores, outcome.right_column) for outcome in outcomes])))
        shares = {
            head: round(100 * torch.cat([o.right[head] for o in outcomes if head in o.right]).float().mean().item(), 1)
            for head in outcomes[0].right
        }
        log.info("%s: %s, %s", name, accuracy(*results[-1], Calibration()), shares)
    return joined(results)


@torch.no_grad()
def _prompt_ensembles(objective: Objective, lessons: Lessons) -> dict[str, Tensor]:
    """Each prompt's key, and for each relation the mean of those, weighted by how surely they point at it (LPAQA)."""
    rng, keys, ensembles = Random(0), [], []
    for pid, patterns in prompts(lessons.corpus).items():
        if pid in lessons.topics:
            outcome = objective.point([lessons.prompt(pid, pattern, rng) for pattern in patterns])
            keys.append(outcome.keys)
            ensembles.append(unit_rms(outcome.scores.softmax(1)[:, 1] @ outcome.keys))
    relations = torch.cat([torch.full([len(own)], at) for at, own in enumerate(keys)])
    return {"prompts": torch.cat(keys), "prompt_relations": relations, "ensembles": torch.stack(ensembles)}


def train_tasks(
    pack: Pack, data: Path, steps: int, device: torch.device, checkpoint: Path | None = None
) -> dict[str, bytes]:
    """-> the files to add to the pack"""
    torch.manual_seed(0)
    corpus, vocabulary, t5 = read_corpus(data), pack.vocabulary(), load_t5(pack.manifest.base)
    train, dev = Lessons(corpus, corpus.train, vocabulary), Lessons(corpus, corpus.dev, vocabulary)
    drafts = _drafted(pack, t5, list(dict.fromkeys(train.facts() + dev.facts())), device)
    network = load_network(pack, t5).requires_grad_(False)
    tasks = TaskNetwork(network, Gist(t5, pack.manifest.encoder_rank))
    network.to(device)
    multiply_in(tasks.to(device), product_dtype(device))
    objective = Objective(network, tasks, vocabulary, drafts)

    def report(step: int) -> None:
        if step % REPORT_STEPS == 0 and step < steps:
            _development_scores(objective, dev, rounds=8)

    optimise(
        tasks, lambda rng: objective.run(train.batch(rng, BATCH), rng).loss, steps, LEARNING_RATE, checkpoint, report
    )
    calibration = calibrate(*_development_scores(objective, dev, min(25, 1 + steps // 20)), start=Calibration())
    tensors = tasks.heads.state_dict() | _prompt_ensembles(objective, train)
    tensors["calibration"] = torch.tensor(msgspec.structs.astuple(calibration))
    heads = safetensors.torch.save({name: tensor.half().cpu().contiguous() for name, tensor in tensors.items()})
    return {PARSER: as_file(tasks.parser), TASKS: heads}

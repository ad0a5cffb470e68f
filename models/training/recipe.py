"""Builds a drafted pack for a T5: initialise, train writer and reader together, train search, calibrate."""

import gc
import logging
import shutil
from functools import partial
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from models.engines.stages import build_stage
from models.engines.torch_engine import TorchEngine
from models.errors import TrainingError
from models.network import Network
from models.pack import Base, Calibration, Manifest, Pack, fingerprint
from models.t5 import Attention, FeedForward, multiply_in
from models.text import Vocabulary
from models.training import objective
from models.training.calibrate import accuracy, calibrate, joined, with_unanswerable
from models.training.corpus import Corpus
from models.training.episodes import Episodes
from models.training.initialise import initialise
from models.training.search import train_search
from models.training.trainer import optimise, product_dtype
from models.weights import check_unused, files_of, load_t5, save_pack

log = logging.getLogger(__name__)
TEMPLATES = {"after_relation": ":", "after_inverse": " of:", "cut": "..."}
ENCODER_RANK, DECODER_RANK = 48, 8
STEPS, LEARNING_RATE = 5000, 1.5e-3
VALUES_SPELLED = 14  # in each step; the decoder learns to copy long before the pointer is done
SEARCH_TEXTS = 12_000
REPORT_STEPS = 1000
COMPILE_FROM_STEPS = 500  # compiling takes a minute and saves a fifth of each step


def read_corpus(data: Path) -> Corpus:
    try:
        corpus = Corpus(data)
    except (OSError, EOFError, ValueError, KeyError) as error:
        raise TrainingError(f"Cannot read the training data in {data}: {error}. See docs/training.md.") from error
    gc.freeze()  # spares the collector a million long-lived objects
    return corpus


@torch.no_grad()
def development_scores(network: Network, dev: Episodes, rounds: int) -> dict[str, tuple[Tensor, Tensor]]:
    """Scores on subjects and domains that training does not see."""
    rng, results = Random(0), {}
    draws = {
        "wikidata": lambda: [dev.graph(rng, 100, 0, 110)],
        "domains": lambda: [dev.domain(rng, 16) for _ in range(4)],
        "sentences": lambda: [dev.sentences(rng, 12, 0)],
    }
    with torch.compiler.set_stance("force_eager"):
        for name, draw in draws.items():
            outcomes = [objective.run(network, draw(), rng, 32) for _ in range(rounds)]
            results[name] = with_unanswerable(*joined([(outcome.scores, outcome.right) for outcome in outcomes]))
            named = torch.cat([outcome.mention_right for outcome in outcomes]).float().mean()
            spelled = torch.cat([outcome.spelled_right for outcome in outcomes]).float().mean()
            shares = accuracy(*results[name], Calibration())
            log.info("%s: %s, mention %.1f, spelling %.1f", name, shares, 100 * named, 100 * spelled)
    return results


def build_pack(out: Path, base: Base, data: Path, steps: int, learning_rate: float, device: torch.device) -> Pack:
    """Resumes from a checkpoint beside `out` if a run with the same base was interrupted."""
    check_unused(out)
    torch.manual_seed(0)
    corpus, vocabulary = read_corpus(data), Vocabulary(base.file("tokenizer.json"), TEMPLATES)
    train, dev = Episodes(corpus, corpus.train, vocabulary), Episodes(corpus, corpus.dev, vocabulary)
    t5 = load_t5(base)
    network = Network(t5, ENCODER_RANK, DECODER_RANK)
    network.search.requires_grad_(False)
    # One encoder for facts and questions, so that words never seen in training still meet.
    network.reader.listener.gist = network.writer.gist
    multiply_in(network.to(device), product_dtype(device))
    samples = [episode for seed in range(6) for episode in train.step(Random(f"initialise {seed}"))]
    initialise(network, [p for e in samples for p in [*e.passages, *(x.question.passage for x in e.examples)]])
    if steps >= COMPILE_FROM_STEPS and shutil.which("g++"):
        torch._dynamo.config.recompile_limit = 64
        for block in network.modules():
            if isinstance(block, Attention | FeedForward):
                block.compile(dynamic=True)

    def report(step: int) -> None:
        if step % REPORT_STEPS == 0 and step < steps:
            development_scores(network, dev, rounds=10)

    out.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = out.with_name(f"{out.name}-{fingerprint(base)}.checkpoint")
    optimise(
        network,
        lambda rng: objective.run(network, train.step(rng), rng, VALUES_SPELLED).loss,
        steps,
        learning_rate,
        checkpoint,
        report,
    )
    frozen = Network(t5, ENCODER_RANK, DECODER_RANK)
    frozen.load_state_dict(network.state_dict())
    engine = TorchEngine(partial(build_stage, network=frozen, t5=t5), t5, device, product_dtype(device))
    train_search(frozen.to(device), engine, vocabulary, corpus, min(SEARCH_TEXTS, 8 * steps + 48))
    network.search = frozen.search
    scores = development_scores(network, dev, rounds=min(30, 1 + steps // 20)).values()
    manifest = Manifest(
        name=out.name,
        base=base,
        encoder_rank=ENCODER_RANK,
        decoder_rank=DECODER_RANK,
        templates=TEMPLATES,
        calibration=calibrate(*joined(scores), start=Calibration()),
        recipe={"steps": steps, "learning_rate": learning_rate},
    )
    pack = save_pack(out, manifest, files_of(network))
    checkpoint.unlink()
    return pack

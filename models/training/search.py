"""Trains the search head by a contrastive loss against frozen key vectors."""

import logging
from collections import defaultdict
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models import writer
from models.engines import Engine
from models.key_vectors import VALUES_POOLED, key_vector
from models.network import Network, unit_rms
from models.searcher import query_layout
from models.text import Vocabulary
from models.training import variety
from models.training.corpus import DESCRIPTION, Corpus
from models.training.trainer import optimise

log = logging.getLogger(__name__)
BATCH = 48
EPOCHS = 5
LEARNING_RATE = 2e-3
SHARPNESS = 25


def _described(corpus: Corpus, subject: str, rng: Random) -> str:
    """A phrase made from an entity's facts, without its name."""
    facts = corpus.facts[subject]
    kinds = [value for pid, value in facts if pid in ("P106", DESCRIPTION)] or [v for pid, v in facts if pid == "P31"]
    clauses = []
    for pid, value in rng.sample(facts, min(len(facts), rng.randint(1, 3))):
        if pid in corpus.patterns and (pattern := rng.choice(corpus.patterns[pid])).startswith("[X] "):
            clauses.append(rng.choice(["who ", "that "]) + pattern[4:].replace("[Y]", value).rstrip(" ."))
        elif pid != DESCRIPTION:
            clauses.append(
                rng.choice(["whose {} is {}", "with {} {}", "{} {}"]).format(corpus.properties[pid]["label"], value)
            )
    phrase = f"the {rng.choice(kinds or ['one'])} {' and '.join(clauses)}"
    return variety.reword(rng.choice(["{}", "{}", "Where was {} born?", "Who made {}?"]), rng).replace("{}", phrase)


def _pairs(corpus: Corpus, count: int, rng: Random) -> list[tuple[str, str]]:
    """(text, the entity that it is about)"""
    questions = [
        (asked.template.replace("{}", corpus.labels[asked.subject]), asked.subject)
        for predicate, group in corpus.train.asked.items()
        for asked in group
        if not predicate.inverse and asked.subject in corpus.facts
    ]
    sentences = [(sentence.text, sentence.id) for sentence in corpus.train.sentences if sentence.id in corpus.facts]
    rich = rng.sample([subject for subject, facts in corpus.facts.items() if len(facts) >= 5], count // 3)
    pairs = rng.sample(questions, count // 2) + rng.sample(sentences, min(len(sentences), count // 12))
    pairs += [(_described(corpus, subject, rng), subject) for subject in rich]
    return pairs + [(corpus.labels[subject], subject) for subject in rich[: count // 12]]


def _key_vectors(corpus: Corpus, subjects: list[str], engine: Engine, vocabulary: Vocabulary) -> np.ndarray:
    kps = []
    for subject in subjects:
        relations = defaultdict(list)
        for pid, value in corpus.facts[subject]:
            relations[pid].append((corpus.properties[pid]["label"], value))
        kps.append([[("name", corpus.labels[subject])], *(values[:VALUES_POOLED] for values in relations.values())])
    facts = list(dict.fromkeys(fact for kp in kps for relation in kp for fact in relation))
    drafts = dict(zip(facts, writer.draft(engine, [vocabulary.fact(*fact) for fact in facts]), strict=True))
    return np.stack([key_vector(drafts[kp[0][0]][0], [[drafts[f][0] for f in r] for r in kp[1:]]) for kp in kps])


def train_search(network: Network, engine: Engine, vocabulary: Vocabulary, corpus: Corpus, count: int) -> None:
    """The encoder is the writer's and stays frozen, so each text passes through it once."""
    rng, device = Random(0), network.embeddings.device
    pairs = sorted(_pairs(corpus, count, rng), key=lambda pair: len(vocabulary.encode(pair[0].lower())))
    row_of = {subject: row for row, subject in enumerate(dict.fromkeys(subject for _, subject in pairs))}
    keys = torch.from_numpy(_key_vectors(corpus, list(row_of), engine, vocabulary)).to(device)
    batches = []
    with torch.no_grad():
        for start in range(0, len(pairs), BATCH):
            texts, subjects = zip(*pairs[start : start + BATCH], strict=True)
            tokens, *rest = (torch.from_numpy(array).to(device) for array in query_layout(vocabulary, texts))
            states = network.writer.gist(network.embed(tokens), *rest)[0]
            batches.append((states.bfloat16(), rest[-1], torch.tensor([row_of[s] for s in subjects], device=device)))

    def loss(step_rng: Random) -> Tensor:
        stored, windows, wanted = step_rng.choice(batches)
        states = stored.float()
        vectors = network.search(states, unit_rms(network.writer.value(states)), windows)[0]
        queries = functional.normalize(vectors.unflatten(0, (-1, 2)).sum(1))
        return functional.cross_entropy(SHARPNESS * queries @ keys.T, wanted)

    log.info("Training the search head on %d texts about %d entities", len(pairs), len(keys))
    optimise(network.search.requires_grad_(), loss, EPOCHS * len(batches), LEARNING_RATE)

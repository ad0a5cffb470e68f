"""Trains the parser and the graph network. The writer and the reader stay as they are."""

import logging
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from models.engines.stages import stage_builder
from models.engines.torch_engine import TorchEngine
from models.pack import Pack
from models.reader import Reader
from models.reasoning import graph_network, parser
from models.reasoning.arrays import FILE, Shapes
from models.reasoning.graph_network import GraphArrays, edge_logits
from models.reasoning.made_up_graphs import Lesson, MadeUpWorld
from models.reasoning.parser import MAX_HOPS, WORD, Hop, Lexicon, may_nest, span_scores
from models.reasoning.wordings import Phrasebook
from models.text import END, Vocabulary
from models.training.corpus import Corpus
from models.training.recipe import read_corpus
from models.training.trainer import optimise, product_dtype
from models.weights import load_t5

log = logging.getLogger(__name__)
STEPS = 7000
QUESTIONS_A_STEP, GRAPHS_A_STEP = 64, 32
HOP_COUNTS = [1, 2, 3, 4, 5]
HOP_WEIGHTS = [
    [6, 4, 0, 0, 0],
    [6, 4, 0, 0, 0],
    [0, 5, 5, 0, 0],
    [0, 0, 4, 6, 1],
]  # a step has questions of like length
WORD_DROPOUT, KEY_DROPOUT = 0.03, 0.3
CPU = torch.device("cpu")


class Head(nn.Module):
    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        scales = {name: 0.5 * shape[0] ** -0.5 * (len(shape) > 1) for name, shape in shapes.items()}
        self.weights = {name: nn.Parameter(torch.randn(shape) * scales[name]) for name, shape in shapes.items()}
        self.listed = nn.ParameterList(self.weights.values())

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: weight.detach().half().numpy() for name, weight in self.weights.items()}


def _tokens_and_spans(hops: Sequence[Hop], lexicon: Lexicon) -> tuple[Tensor, int, Tensor] | None:
    """-> the question's tokens, where its name is, and each phrase's words to the left and the right"""
    sides = [[WORD.findall(text.lower()) for text in hop] for hop in hops]
    left, right = [w for before, _ in reversed(sides) for w in before], [w for _, after in sides for w in after]
    if not may_nest(left, right) or not all(before or after for before, after in sides):
        return None
    spans = torch.tensor([[len(before), len(after)] for before, after in sides]).cumsum(0)[:-1]
    return torch.tensor(lexicon.tokens(left, right)), len(left), spans


def log_partition(scores: Tensor) -> Tensor:
    """Sums over every chain of nested spans, the empty one included."""
    odds = chains = scores.double().exp()
    total = 1 + chains.sum((1, 2))
    for _ in range(MAX_HOPS - 2):
        chains = odds * (chains.cumsum(1).cumsum(2) - chains).clamp(min=0)
        total = total + chains.sum((1, 2))
    return total.log().float()


def train_parser(book: Phrasebook, vocabulary: Vocabulary, embeddings: Tensor, steps: int) -> dict[str, np.ndarray]:
    """Words start from T5's embeddings, so those that training never shows still mean something."""
    embeddings = functional.normalize(embeddings - embeddings.mean(0), dim=1) * embeddings.shape[1] ** 0.5
    head, lexicon = Head(parser.shapes() | {"narrow": (embeddings.shape[1], parser.WORD_WIDTH)}), Lexicon(vocabulary)

    def loss_of(rng: Random) -> Tensor:
        counts = rng.choices(HOP_COUNTS, rng.choice(HOP_WEIGHTS), k=QUESTIONS_A_STEP)
        drawn = [found for count in counts if (found := _tokens_and_spans(book.compose(count, rng), lexicon))]
        tokens = pad_sequence([own for own, _, _ in drawn], batch_first=True)
        columns, names = torch.arange(tokens.shape[1]), torch.tensor([[name] for _, name, _ in drawn])
        real = columns < torch.tensor([[len(own)] for own, _, _ in drawn])
        tokens[(torch.rand(real.shape) < WORD_DROPOUT) & (columns != names)] = END
        words = functional.dropout((embeddings[tokens] @ head.weights["narrow"]).flatten(2), 0.1)
        scores = span_scores(torch, head.weights, words, columns - names, real.float())
        rows = torch.tensor([row for row, (_, _, spans) in enumerate(drawn) for _ in spans], dtype=torch.long)
        right = scores[rows, *torch.cat([spans for _, _, spans in drawn]).T]
        return (log_partition(scores).sum() - right.sum()) / len(drawn)

    optimise(head, loss_of, steps, 3e-3)
    table = embeddings @ head.weights.pop("narrow").detach()
    scale = table.abs().amax(0) / 127
    return head.arrays() | {"parser.tokens": (table / scale).round().char().numpy(), "parser.scale": scale.numpy()}


def joined(lessons: Sequence[Lesson]) -> tuple[GraphArrays, Tensor]:
    *rows, reaches = (list(map(torch.from_numpy, part)) for part in zip(*(x.graph for x in lessons), strict=True))
    right = torch.from_numpy(np.concatenate([lesson.right for lesson in lessons]))
    return GraphArrays._make([*map(torch.cat, rows), torch.block_diag(*reaches)]), right


def train_graph_network(lessons: Sequence[Lesson], steps: int) -> dict[str, np.ndarray]:
    head = Head(graph_network.shapes())
    nn.init.zeros_(head.weights["graph.score.weight"])  # it starts as the pointer

    def loss_of(rng: Random) -> Tensor:
        graph, right = joined(rng.choices(lessons, k=GRAPHS_A_STEP))
        noisy = {name: functional.dropout(getattr(graph, name), KEY_DROPOUT) for name in ("asked", "profiles", "keys")}
        logits = edge_logits(torch, head.weights, graph._replace(**noisy))
        return functional.cross_entropy(functional.pad(logits, (1, 0)), right)

    optimise(head, loss_of, steps, 2e-3)
    return head.arrays()


def graph_lessons(pack: Pack, corpus: Corpus, count: int) -> list[Lesson]:
    """On the development domains: the pointer is too sure of those that it was trained on."""
    t5 = load_t5(pack.manifest.base)
    reader = Reader(TorchEngine(stage_builder(pack, t5), t5, CPU, product_dtype(CPU)), pack)
    return MadeUpWorld(reader, corpus, corpus.dev, Random(0)).lessons(count)


def train_paths(pack: Pack, data: Path, steps: int = STEPS) -> dict[str, bytes]:
    """-> the files to add to a drafted pack, for multi-hop questions"""
    torch.manual_seed(0)
    corpus, embeddings = read_corpus(data), load_t5(pack.manifest.base).shared.weight.detach()
    weights = train_parser(Phrasebook(corpus, corpus.train), pack.vocabulary(), embeddings, steps)
    weights |= train_graph_network(graph_lessons(pack, corpus, 16 + steps * 5 // 7), 1 + steps // 9)
    return {FILE: safetensors.numpy.save(weights)}

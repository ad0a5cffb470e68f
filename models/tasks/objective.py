"""Runs lessons through the parser and its heads, and scores the result."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from models import slots
from models.network import Gist, Network
from models.t5 import MASKED
from models.tasks.heads import PROFILE, Geometry, Heads, Tag, Tokens, geometry, layers
from models.tasks.lessons import OPTIONS, Lesson, Piece
from models.tasks.tokens import statement, tokens_at
from models.tasks.topics import Fact
from models.text import Question, Role, Vocabulary
from models.training.objective import packed, pointer_loss, take

LOSS_WEIGHTS = {"pointer": 1.0, "tags": 0.15, "bond": 0.5, "match": 0.5, "step": 0.15, "type": 0.15}


class TaskNetwork(nn.Module):
    """What is trained. It starts as the reader's listener, which knows questions."""

    def __init__(self, network: Network, parser: Gist) -> None:
        super().__init__()
        listener = network.reader.listener
        self.parser = parser
        self.parser.load_state_dict(listener.gist.state_dict())
        sizes = layers(network.embeddings.shape[1])
        self.heads = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})
        start = {"key": listener.gist.key, "salience": listener.gist.salience, "spelling": network.writer.value}
        weights = dict(self.heads.named_parameters())
        with torch.no_grad():
            self.parser.roles[:] = listener.gist.roles[Role.QUESTION]
            for name, source in start.items():
                self.heads[name].load_state_dict(source.state_dict())
            for name, row in (("word_weight", 0), ("tags", 1)):
                weights[f"{name}.weight"][0], weights[f"{name}.bias"][0] = (
                    listener.tags.weight[row],
                    listener.tags.bias[row],
                )
            for name in ("turn", "focus", "word_focus", "place", "covered", "covering"):
                weights[f"{name}.weight"].zero_()


class Outcome(NamedTuple):
    losses: dict[str, Tensor]
    right: dict[str, Tensor]  # flags, for each head
    scores: Tensor  # the pointer's, [pairs, 1 + OPTIONS]: abstaining, the right fact, and its rivals
    keys: Tensor  # [pairs, KEY.width]

    @property
    def loss(self) -> Tensor:
        return torch.stack([LOSS_WEIGHTS[name] * loss for name, loss in self.losses.items()]).sum()

    @property
    def right_column(self) -> Tensor:
        return (torch.arange(1 + OPTIONS, device=self.scores.device) == 1).expand(len(self.scores), -1)


class Batch:
    """Some lessons after the encoder."""

    def __init__(self, network: Network, parser: Gist, vocabulary: Vocabulary, lessons: Sequence[Lesson]) -> None:
        self.lessons, self.device = lessons, network.embeddings.device
        self.texts = [statement(vocabulary, x.text, x.blank.span if x.blank else None, x.mark) for x in lessons]
        layout, places = packed([text.passage for text in self.texts], self.device)
        states, _, cues = parser(network.embed(layout.tokens), *layout[1:])
        self.lengths = [len(text.passage.tokens) for text in self.texts]
        ranges = [(p.row, p.token, p.token + length) for p, length in zip(places, self.lengths, strict=True)]
        self.states, self.cues = take(states, ranges)[0], take(cues, ranges)[0]

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(np.asarray(values), device=self.device)

    def tokens(self, row: int, piece: Piece) -> Tokens:
        return tokens_at(self.texts[row].offsets, piece.span)

    def where(self, pairs: Sequence[tuple[int, Piece, Piece]]) -> Geometry:
        ends = [(self.tokens(row, first), self.tokens(row, second)) for row, first, second in pairs]
        lengths = [self.lengths[row] for row, _, _ in pairs]
        return Geometry(*map(self.tensor, geometry(ends, lengths, self.states.shape[1])))


def _tag_targets(lesson: Lesson, text: Question, length: int) -> np.ndarray:
    """-> [length, Tag], with -1 where nobody knows"""
    targets = np.full((length, len(Tag)), -1)
    targets[: len(text.offsets)] = 0 if lesson.fully_tagged else -1
    for piece in (piece for piece in lesson.pieces if piece.is_argument or piece.is_extra or piece is lesson.blank):
        first, last = tokens_at(text.offsets, piece.span)
        targets[first:last] = -1 if piece is lesson.blank else [piece.is_argument, 0, piece.is_extra]
        if piece.is_argument and piece is not lesson.blank:
            targets[first, Tag.BEGINS] = 1
    return targets


class Objective:
    def __init__(
        self, network: Network, tasks: TaskNetwork, vocabulary: Vocabulary, drafts: Mapping[Fact, bytes]
    ) -> None:
        self.network, self.tasks, self.vocabulary, self.drafts = network, tasks, vocabulary, drafts
        self.heads = Heads(dict(tasks.heads.named_parameters()))

    def _padded(self, batch: Batch, groups: Sequence[list[Fact]], width: int) -> tuple[list[Tensor], Tensor]:
        """-> the keys, cues and cue flags of each group, [groups, width, ...], and which facts are real"""
        filler = next(iter(self.drafts))
        facts = [fact for group in groups for fact in [*group, *[filler] * (width - len(group))]]
        keys = [batch.tensor(a).unflatten(0, (-1, width)) for a in slots.keys_of([self.drafts[f] for f in facts])]
        return keys, batch.tensor([[at < len(group) for at in range(width)] for group in groups])

    def _point(self, batch: Batch) -> Outcome:
        pairs = [(row, pair) for row, lesson in enumerate(batch.lessons) for pair in lesson.pairs]
        rows, where = batch.tensor([row for row, _ in pairs]), batch.where([(row, *pair[:2]) for row, pair in pairs])
        cues = batch.cues.index_select(0, rows)
        keys, weights, bonds = self.heads.pairs(batch.states.index_select(0, rows), cues, where)
        read = batch.tensor([at for at, (_, pair) in enumerate(pairs) if pair.options])
        facts, real = self._padded(batch, [pair.options for _, pair in pairs if pair.options], OPTIONS)
        asked = [x.index_select(0, read)[:, None] for x in (keys, cues, weights.masked_fill(where.real == 0, MASKED))]
        scores = torch.vmap(self.network.reader.pointer)(*asked, *facts)[:, 0].masked_fill(~real, MASKED)
        outcome = Outcome({}, {}, functional.pad(scores, (1, 0)), asked[0][:, 0])
        bonded = batch.tensor([pair.bonded for _, pair in pairs])
        outcome.losses["pointer"] = pointer_loss(outcome.scores, outcome.right_column)
        outcome.losses["bond"] = functional.binary_cross_entropy_with_logits(bonds, bonded.float())
        outcome.right.update(pointer=outcome.scores.argmax(1) == 1, bond=(bonds > 0) == bonded)
        return outcome

    def _tag(self, batch: Batch, outcome: Outcome) -> None:
        length, logits = batch.states.shape[1], self.heads.tags(batch.states)
        targets = batch.tensor([_tag_targets(*both, length) for both in zip(batch.lessons, batch.texts, strict=True)])
        known = targets >= 0
        loss = functional.binary_cross_entropy_with_logits(logits[known], targets[known].float(), reduction="sum")
        outcome.losses["tags"] = loss / len(batch.lessons)
        right = (((logits > 0) == targets) | ~known).all(1)
        outcome.right.update(spans=right[:, Tag.ARGUMENT] & right[:, Tag.BEGINS], extra=right[:, Tag.EXTRA])

    def _classify(self, name: str, logits: Tensor, targets: Tensor, outcome: Outcome) -> None:
        outcome.losses[name], outcome.right[name] = (
            functional.cross_entropy(logits, targets),
            logits.argmax(1) == targets,
        )

    def _match(self, batch: Batch, outcome: Outcome) -> None:
        cases = [(row, *case) for row, lesson in enumerate(batch.lessons) for case in lesson.matches]
        if cases:
            values = pad_sequence([batch.tensor(slots.values_of(self.drafts[fact])) for _, _, fact, _ in cases], True)
            claimed = batch.where([(row, piece, piece) for row, piece, _, _ in cases]).value
            states = batch.states.index_select(0, batch.tensor([case[0] for case in cases]))
            logits = self.heads.match(states, claimed, values, (values[..., 0] != 0).float())
            self._classify("match", logits, batch.tensor([case[3] for case in cases]), outcome)

    def _step(self, batch: Batch, outcome: Outcome) -> None:
        cases = [(row, x.blank, x.step) for row, x in enumerate(batch.lessons) if x.blank and x.step is not None]
        if cases:
            states = batch.states[[row for row, _, _ in cases], [batch.tokens(row, p)[0] for row, p, _ in cases]]
            self._classify("step", self.heads.step(states), batch.tensor([step for _, _, step in cases]), outcome)

    def _type(self, batch: Batch, outcome: Outcome, rng: Random) -> None:
        """From the text alone, and with the KP. The other entities' types are the wrong ones."""
        cases = [(row, lesson.typing) for row, lesson in enumerate(batch.lessons) if lesson.typing]
        if not cases:
            return
        labels = list(dict.fromkeys(label for _, typing in cases for label in typing.labels))
        types = self.heads.label_type(batch.tensor([slots.values_of(self.drafts[label]).mean(0) for label in labels]))
        targets = [labels.index(rng.choice(typing.labels)) for _, typing in cases]
        also_right = [
            [label in typing.labels and at != target for at, label in enumerate(labels)]
            for (_, typing), target in zip(cases, targets, strict=True)
        ]
        mentions = batch.where([(row, typing.mention, typing.mention) for row, typing in cases]).value
        said = self.heads.mention_type(batch.states.index_select(0, batch.tensor([row for row, _ in cases])), mentions)
        (keys, _, _), real = self._padded(batch, [typing.profile for _, typing in cases], PROFILE)
        both = torch.cat([said, said + self.heads.profile_type(keys, real.float())])
        logits = (both @ types.T).masked_fill(batch.tensor(also_right * 2), MASKED)
        self._classify("type", logits, batch.tensor(targets * 2), outcome)
        outcome.right["type from text"], outcome.right["type"] = outcome.right["type"].chunk(2)

    def point(self, lessons: Sequence[Lesson]) -> Outcome:
        return self._point(Batch(self.network, self.tasks.parser, self.vocabulary, lessons))

    def run(self, lessons: Sequence[Lesson], rng: Random) -> Outcome:
        batch = Batch(self.network, self.tasks.parser, self.vocabulary, lessons)
        outcome = self._point(batch)
        self._tag(batch, outcome)
        self._match(batch, outcome)
        self._step(batch, outcome)
        self._type(batch, outcome, rng)
        return outcome

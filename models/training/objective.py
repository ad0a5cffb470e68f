"""Runs episodes through the network, without padding, and scores the result."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from models.layout import Layout, Place, lay_out
from models.network import Network
from models.slots import CUE, KEY, VALUE, SlotFormat
from models.t5 import MASKED
from models.text import CUE_TOKENS, END, PAD, Passage, Question
from models.training.episodes import Episode, Example

ROW_LENGTH = 48
ABSTAIN_WEIGHT = 0.6


def pack_rows(lengths: Sequence[int], capacity: int) -> list[list[int]]:
    """First fit, longest first. -> each row's items"""
    rows: list[list[int]] = []
    room: list[int] = []
    for item in sorted(range(len(lengths)), key=lambda item: -lengths[item]):
        row = next((row for row, free in enumerate(room) if free >= lengths[item]), len(rows))
        if row == len(rows):
            rows.append([])
            room.append(capacity)
        rows[row].append(item)
        room[row] -= lengths[item]
    return rows


def packed(passages: Sequence[Passage], device: torch.device) -> tuple[Layout[Tensor], list[Place]]:
    lengths = [len(passage.tokens) for passage in passages]
    length = max(ROW_LENGTH, *lengths)
    rows = pack_rows(lengths, length)
    layout, places = lay_out([[passages[item] for item in row] for row in rows], length)
    place_of = dict(zip((item for row in rows for item in row), places, strict=True))
    return Layout(*(torch.from_numpy(array).to(device) for array in layout)), [
        place_of[i] for i in range(len(passages))
    ]


def take(states: Tensor, ranges: Sequence[tuple[int, int, int]], width: int = 0) -> tuple[Tensor, Tensor]:
    """Gathers (row, start, end) ranges of [rows, length, ...] -> [ranges, longest, ...] and its mask."""
    row, start, end = torch.tensor(ranges, device=states.device).T[:, :, None]
    at = start + torch.arange(width or int((end - start).max()), device=states.device)
    flat = (row * states.shape[1] + torch.minimum(at, end - 1)).flatten()
    return states.flatten(0, 1).index_select(0, flat).unflatten(0, at.shape), at < end


def as_stored(vectors: Tensor, form: SlotFormat) -> Tensor:
    """Quantises, and lets the gradient pass as if it had not."""
    return vectors + (form.levels(form.codes(vectors)) - vectors).detach()


class Drafts(NamedTuple):
    keys: Tensor
    cues: Tensor
    cue_mask: Tensor
    values: Tensor  # [rows, length, VALUE.width]
    value_ranges: list[tuple[int, int, int]]
    spellings: list[list[int]]


class Heard(NamedTuple):
    keys: Tensor
    words: Tensor
    word_weights: Tensor
    mention_logits: Tensor


class Outcome(NamedTuple):
    loss: Tensor
    scores: Tensor  # [examples, 1 + facts]: abstaining first, and MASKED where a fact is no option
    right: Tensor  # the same shape
    mention_right: Tensor
    spelled_right: Tensor


def draft(network: Network, passages: Sequence[Passage]) -> Drafts:
    layout, places = packed(passages, network.embeddings.device)
    keys, cues, values = network.writer(network.embed(layout.tokens), *layout[1:])
    key_ranges, cue_ranges, value_ranges, spellings = [], [], [], []
    for passage, (row, token, first) in zip(passages, places, strict=True):
        for at, window in enumerate(passage.windows, first):
            key_ranges.append((row, at, at + 1))
            cue_ranges.append((row, token + window.start, token + min(window.cue_end, window.start + CUE_TOKENS)))
            value_ranges.append((row, token + window.value_start, token + window.end))
            spellings.append(passage.tokens[window.value_start : window.end])
    cues, cue_mask = take(cues, cue_ranges, CUE_TOKENS)
    keys = take(keys, key_ranges)[0][:, 0]
    return Drafts(as_stored(keys, KEY), as_stored(cues, CUE), cue_mask, values, value_ranges, spellings)


def listen(network: Network, questions: Sequence[Question]) -> Heard:
    layout, places = packed([question.passage for question in questions], network.embeddings.device)
    keys, *per_token = network.reader.listener(network.embed(layout.tokens), *layout[1:])
    ranges = [(p.row, p.token, p.token + len(q.offsets)) for p, q in zip(places, questions, strict=True)]
    (words, real), (weights, _), (mentions, _) = (take(states, ranges) for states in per_token)
    keys = take(keys, [(place.row, place.window, place.window + 1) for place in places])[0][:, 0]
    return Heard(keys, words, weights.masked_fill(~real, MASKED), mentions)


def pointer_loss(scores: Tensor, right: Tensor) -> Tensor:
    """Each question counts twice: with its fact among the options, and with that fact removed."""
    found = scores.logsumexp(1) - scores.masked_fill(~right, MASKED).logsumexp(1)
    removed = functional.softplus(scores.masked_fill(right, MASKED)[:, 1:].logsumexp(1))
    return found.mean() + ABSTAIN_WEIGHT * removed.mean()


def among_options(scores: Tensor, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Adds the column for abstaining. -> the scores, and which are right"""
    allowed, right = torch.zeros(2, len(examples), 1 + scores.shape[1], dtype=torch.bool)
    for row, example in enumerate(examples):
        allowed[row, [0, *(at + 1 for at in example.options)]] = True
        right[row, [at + 1 for at in example.right] or [0]] = True
    return functional.pad(scores, (1, 0)).masked_fill(~allowed.to(scores.device), MASKED), right.to(scores.device)


def mention_loss(logits: Tensor, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """-> the loss, and for each labelled question whether every token was right"""
    labels = [
        torch.tensor([int(e.mention[0] < b and a < e.mention[1]) if e.mention else -1 for a, b in e.question.offsets])
        for e in examples
    ]
    target = pad_sequence(labels, batch_first=True, padding_value=-1).to(logits.device)
    known = target >= 0
    loss = functional.binary_cross_entropy_with_logits(logits[known], target[known].float(), reduction="sum")
    return loss / len(examples), (((logits > 0) == target) | ~known).all(1)[known.any(1)]


def spelling_loss(network: Network, drafts: Drafts, chosen: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Decodes values from their slots alone. -> the loss, and for each value whether every token was right"""
    passages = [Passage([PAD, *drafts.spellings[at]], [*drafts.spellings[at], END], []) for at in chosen]
    (tokens, targets, segments, _), places = packed(passages, network.embeddings.device)
    sources: list[int] = []
    destinations: list[int] = []
    length = drafts.values.shape[1]
    for at, place in zip(chosen, places, strict=True):
        row, start, end = drafts.value_ranges[at]
        sources += range(row * length + start, row * length + end)
        destinations += [place.row * tokens.shape[1] + place.token + step for step in range(end - start)]
    slots = drafts.values.new_zeros(tokens.numel(), VALUE.width)
    slots[destinations] = as_stored(drafts.values.flatten(0, 1)[sources], VALUE)
    speller, real = network.reader.speller, segments > 0
    states = speller(network.embed(tokens), segments, slots.unflatten(0, tokens.shape), segments)
    logits = speller.decoder.vocabulary(states[real]).float()
    wrong = torch.zeros_like(real).masked_scatter(real, logits.argmax(-1) != targets[real])
    ranges = [(p.row, p.token, p.token + len(passage.tokens)) for p, passage in zip(places, passages, strict=True)]
    return functional.cross_entropy(logits, targets[real]), ~take(wrong, ranges)[0].any(1)


def run(network: Network, episodes: Sequence[Episode], rng: Random, values_to_spell: int) -> Outcome:
    passages: list[Passage] = []
    examples = []
    for episode in episodes:
        first = sum(len(passage.windows) for passage in passages)
        passages += episode.passages
        examples += [
            example._replace(options=[first + at for at in example.options], right=[first + at for at in example.right])
            for example in episode.examples
        ]
    drafts, heard = draft(network, passages), listen(network, [example.question for example in examples])
    scores, right = among_options(network.reader.pointer(*heard[:3], *drafts[:3]), examples)
    tagging, mention_right = mention_loss(heard.mention_logits, examples)
    # Sentences have many spans, mostly easy ones, so they get few turns.
    weights = [1 / len(passage.windows) for passage in passages for _ in passage.windows]
    chosen = sorted(range(len(weights)), key=lambda at: rng.expovariate(weights[at]))[:values_to_spell]
    spelling, spelled_right = spelling_loss(network, drafts, chosen)
    return Outcome(pointer_loss(scores, right) + 0.3 * tagging + spelling, scores, right, mention_right, spelled_right)

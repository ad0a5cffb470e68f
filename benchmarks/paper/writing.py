"""How fast a KP is trained: against a plain `transformers` loop, and from a draft in place of word embeddings."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import partial
from statistics import mean
from time import perf_counter
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.common import show
from benchmarks.paper.lab import Lab
from models import slots, writer
from models.network import unit_rms
from models.pack import Method, Pack
from models.trained.fitting import Fitter, Task
from models.trained.masking import Masked, Masker
from models.training.trainer import product_dtype
from models.weights import load_network, load_t5
from service.stores import engine_for

RECALL = 0.9
PLAIN_RATE = 0.25  # of Adam, in units of the prompt's scale: the best of 0.1, 0.25 and 0.6


def _plain_loop(lab: Lab, masker: Masker, texts: Sequence[Masked], dtype: torch.dtype, t5: Any) -> float:
    """One entity's triples in one padded batch, with Adam, until it recalls enough of them. -> its recall"""
    sources, targets = zip(*map(masker.tokens, texts), strict=True)
    tokens, labels = (
        pad_sequence([torch.tensor(row) for row in rows], True, padding).to(lab.device)
        for rows, padding in ((sources, 0), (targets, -100))
    )
    prompt = masker.start.clone().requires_grad_()
    optimiser = torch.optim.Adam([prompt], PLAIN_RATE * masker.scale, betas=(0.8, 0.95))
    mask = torch.cat([tokens.new_ones(len(tokens), len(prompt)), tokens > 0], 1)
    at_encoder = lab.options.injection == "encoder"
    inputs = t5.shared(tokens) if at_encoder else t5.encoder(tokens, tokens > 0).last_hidden_state
    for _ in range(lab.options.epochs + 1):
        joined = torch.cat([prompt.to(dtype).expand(len(tokens), -1, -1), inputs], 1)
        given: dict[str, Any] = {"inputs_embeds": joined} if at_encoder else {"encoder_outputs": (joined,)}
        output = t5(**given, attention_mask=mask, labels=labels, use_cache=False)
        recall = float(((output.logits.argmax(-1) == labels) | (labels < 0)).all(1).float().mean())
        if recall >= RECALL:
            break
        output.loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return recall


def _timed(title: str, fitter: Fitter, tasks: Iterable[Task]) -> float:
    started = perf_counter()
    fitted = [kp for _, kp in fitter.fit(tasks)]
    seconds = (perf_counter() - started) / len(fitted)
    recall, steps = 100 * mean(kp.recall for kp in fitted), mean(kp.steps for kp in fitted)
    show(title, f"{seconds:.2f} s an entity", f"recall {recall:.1f}", f"{steps:.0f} steps")
    return seconds


def _entities(lab: Lab) -> list[list[Masked]]:
    """Each with one value a relation, so that both loops mean the same by recall."""
    lab.options.values = 1
    return [lab.masked(entity) for entity in lab.rich_subjects("valid")[: lab.options.scale]]


def speed(lab: Lab) -> None:
    options, entities = lab.options, _entities(lab)
    masker, fitter = lab.writer(options.injection, Method(options.vectors, options.epochs, margin=0, recall=RECALL))
    ours = _timed(f"{options.vectors} vectors at the {options.injection}", fitter, map(masker.task, entities))
    for dtype in dict.fromkeys([torch.float32, product_dtype(lab.device)]):
        t5, started = deepcopy(lab.t5).to(lab.device, dtype), perf_counter()
        recall = 100 * mean(_plain_loop(lab, masker, texts, dtype, t5) for texts in entities)
        seconds = (perf_counter() - started) / len(entities)
        show(f"plain loop, {dtype}", f"{seconds:.2f} s an entity", f"recall {recall:.1f}", f"{seconds / ours:.1f}x")


def draft(lab: Lab) -> None:
    """Starts from the drafted pack's value slots, expanded as its decoder would and pooled into the KP's vectors."""
    pack, entities = Pack.load(lab.bench.pack), _entities(lab)
    engine, vocabulary = engine_for(pack, lab.bench.settings(lab.bench.work)), pack.vocabulary()
    expand = load_network(pack, load_t5(pack.manifest.base)).reader.speller.expand.requires_grad_(False)

    def from_draft(masker: Masker, texts: Sequence[Masked]) -> Task:
        drafts = writer.draft(engine, [vocabulary.fact(text.before or text.after, text.hidden) for text in texts])
        states = expand(torch.from_numpy(slots.values_of_all([own for [own] in drafts])[0]))
        pooled = torch.stack([part.mean(0) for part in states.repeat(2, 1).tensor_split(len(masker.start))])
        return masker.task(texts)._replace(start=unit_rms(pooled).to(lab.device) * masker.scale)

    for vectors in (1, 8):
        masker, fitter = lab.writer("decoder", Method(vectors, lab.options.epochs, margin=1.0))
        _timed(f"{vectors} vectors, from word embeddings", fitter, map(masker.task, entities))
        _timed(f"{vectors} vectors, from a draft", fitter, map(partial(from_draft, masker), entities))

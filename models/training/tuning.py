"""Fine-tunes a pack's reader on a user's questions. The writer and every stored KP stay as they are."""

import logging
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor

from models import slots
from models.network import Network
from models.pack import READER, Pack
from models.t5 import multiply_in
from models.text import Question, Vocabulary, relation_words
from models.training import objective, variety
from models.training.calibrate import accuracy, calibrate, joined, with_unanswerable
from models.training.domains import training_domains
from models.training.episodes import Example
from models.training.trainer import optimise, product_dtype
from models.weights import as_file, check_unused, load_network, load_t5, save_pack

log = logging.getLogger(__name__)
LEARNING_RATE = 3e-4
BATCH = 16
HELD_OUT_SHARE = 0.2
LEAST_FOR_CALIBRATION = 20
REHEARSED = 16
REHEARSAL_WEIGHT = 3
NAMED_RELATIONS = 6  # in each step


class Lesson(NamedTuple):
    question: str
    drafts: list[bytes]  # one for each of the entity's relations
    right: list[int]  # empty where the reader should abstain
    entity: str
    relations: dict[int, str]  # the labels of the drafts that are its own facts


def _scores(network: Network, vocabulary: Vocabulary, lessons: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
    column = {draft: at for at, draft in enumerate(dict.fromkeys(d for lesson in lessons for d in lesson.drafts))}
    examples = [
        Example(vocabulary.question(question), None, [column[d] for d in drafts], [column[drafts[at]] for at in right])
        for question, drafts, right, *_ in lessons
    ]
    keys = [torch.from_numpy(array).to(network.embeddings.device) for array in slots.keys_of(list(column))]
    heard = objective.listen(network, [example.question for example in examples])
    return objective.among_options(network.reader.pointer(*heard[:3], *keys), examples)


class _Rehearsal:
    """Holds the reader to what it said before on other questions, so that it forgets neither them nor linking."""

    def __init__(self, network: Network, questions: list[Question]) -> None:
        self.network = network
        self.batches = [questions[at : at + REHEARSED] for at in range(0, len(questions), REHEARSED)]
        with torch.no_grad():
            self.before = [objective.listen(network, batch) for batch in self.batches]

    def drift(self, rng: Random) -> Tensor:
        at = rng.randrange(len(self.batches))
        now, before = objective.listen(self.network, self.batches[at]), self.before[at]
        tags = (now.mention_logits - before.mention_logits).square().mean() / 10
        return REHEARSAL_WEIGHT * (
            (now.keys - before.keys).square().mean() + (now.words - before.words).square().mean() + tags
        )


def tune_reader(
    pack: Pack, lessons: list[Lesson], out: Path, steps: int | None, learning_rate: float | None, device: torch.device
) -> Pack:
    check_unused(out)
    rng, vocabulary = Random(0), pack.vocabulary()
    network = load_network(pack, load_t5(pack.manifest.base)).to(device).requires_grad_(False)
    multiply_in(network, product_dtype(device))
    lessons = rng.sample(lessons, len(lessons))
    kept_out = int(len(lessons) * HELD_OUT_SHARE) if len(lessons) >= LEAST_FOR_CALIBRATION else 0
    held_out, taught = lessons[:kept_out], lessons[kept_out:]
    steps = steps or min(2000, max(40, 6 * len(taught) // BATCH))

    @torch.no_grad()
    def outcome() -> tuple[Tensor, Tensor]:
        checked = held_out or taught
        batches = [_scores(network, vocabulary, checked[at : at + BATCH]) for at in range(0, len(checked), BATCH)]
        return with_unanswerable(*joined(batches))

    general = [
        rng.choice(rng.choice(domain.relations).questions).replace("{}", rng.choice(domain.entities))
        for domain in rng.choices(training_domains(), k=REHEARSED * min(steps, 64))
    ]
    rehearsal = _Rehearsal(network, [vocabulary.question(text) for text in general])

    def loss(step_rng: Random) -> Tensor:
        batch = step_rng.sample(taught, min(BATCH, len(taught)))
        batch = [lesson._replace(question=variety.reword(lesson.question, step_rng)) for lesson in batch]
        # A relation that no example asks for would otherwise learn that it is never the answer.
        for lesson in [lesson for lesson in batch if lesson.relations][:NAMED_RELATIONS]:
            at, relation = step_rng.choice(list(lesson.relations.items()))
            template = step_rng.choice(variety.GENERIC_QUESTIONS).replace("{r}", relation_words(relation))
            batch.append(lesson._replace(question=template.replace("{}", lesson.entity), right=[at]))
        return objective.pointer_loss(*_scores(network, vocabulary, batch)) + rehearsal.drift(step_rng)

    which = f"{len(held_out)} held-out" if held_out else f"the {len(taught)} trained"
    log.info("Before, on %s examples: %s", which, accuracy(*outcome(), pack.manifest.calibration))
    network.reader.listener.requires_grad_(True)
    optimise(network, loss, steps, learning_rate or LEARNING_RATE)
    scores = outcome()
    # Examples that it was trained on would make it overconfident, so with too few the old calibration stays.
    calibration = calibrate(*scores, start=pack.manifest.calibration) if held_out else pack.manifest.calibration
    log.info("After, on %s examples: %s", which, accuracy(*scores, calibration))
    recipe = pack.manifest.recipe | {"tuned_from": pack.id, "tuning_examples": len(lessons), "tuning_steps": steps}
    manifest = msgspec.structs.replace(pack.manifest, name=out.name, calibration=calibration, recipe=recipe)
    return save_pack(out, manifest, {READER: as_file(network.reader)}, rest=pack)

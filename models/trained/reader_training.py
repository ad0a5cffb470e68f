"""Fine-tunes a trained pack's reader on frozen KPs, and calibrates it."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from models.pack import Calibration, fingerprint
from models.t5 import MASKED
from models.text import END
from models.trained.material import Material
from models.trained.network import TunedReader
from models.trained.prompted import Drill, pack_drills
from models.trained.writer import KpTrainer
from models.training.calibrate import accuracy, calibrate, with_unanswerable
from models.training.trainer import optimise

log = logging.getLogger(__name__)
ENTITIES_A_STEP = 20
REFINER_BATCH, REFINER_RATE = 256, 2e-3
ABSENT_SHARE = 0.5  # of the entities in a step, asked also for a relation that they lack
SYNONYM_COSINE = 0.7  # above it, a relation may be one that the entity has under another name
COSINE_SCALE, COSINE_SHIFT = 20.0, -12.0  # where the fit of grounded confidence starts


class Asked(NamedTuple):
    entity: str
    key: Tensor
    query: str
    target: list[int]  # END alone where the entity lacks the relation


class Course:
    """Material with its KPs, and every text encoded once."""

    def __init__(self, trainer: KpTrainer, material: Material, kps: Mapping[str, Tensor], folder: Path) -> None:
        self.material, self.kps = material, kps
        self.lessons = {entity: trainer.lessons(syllabus) for entity, syllabus in material.syllabi.items()}
        self.pairs = [(question, query) for query, group in material.questions.items() for question in group]
        texts = {text for group in [*self.pairs, *material.about, *self.lessons.values()] for text in group}
        ordered = sorted(texts - self.lessons.keys())
        if not (saved := folder / f"{fingerprint(ordered)}.keys").exists():
            log.info("Encoding %d questions", len(ordered))
            torch.save(trainer.keys(ordered), folder / "partial")
            (folder / "partial").replace(saved)
        self.key = dict(zip(ordered, torch.load(saved, trainer.model.embeddings.device), strict=True))

    def draw(self, entity: str, rng: Random) -> list[Asked]:
        lessons, ways = self.lessons[entity], self.material.questions
        queries = rng.choices(list(lessons), [(1 + len(ways.get(query, ()))) ** 0.4 for query in lessons], k=3)
        texts = [queries[0], *(rng.choice(ways.get(query) or [query]) for query in queries[1:])]
        drawn = [Asked(entity, self.key[t], query, lessons[query]) for t, query in zip(texts, queries, strict=True)]
        question, query = rng.choice(self.pairs)
        nearest = functional.cosine_similarity(self.key[query], torch.stack([self.key[own] for own in lessons])).max()
        if rng.random() < ABSENT_SHARE and nearest < SYNONYM_COSINE:
            drawn.append(Asked(entity, self.key[question], query, [END]))
        return drawn


class ReaderTraining:
    def __init__(self, reader: TunedReader, trainer: KpTrainer, train: Course, dev: Course) -> None:
        self.reader, self.train, self.dev = reader, train, dev
        self.model, self.spread = trainer.model, trainer.writer.spread
        self.model.decoder = reader.decoder

    def _logits(self, course: Course, asked: Sequence[Asked]) -> tuple[Tensor, Tensor]:
        sources = self.reader.refiner(torch.stack([item.key for item in asked])) @ self.spread
        drills: dict[str, list[Drill]] = {}
        for item, source in zip(asked, sources, strict=True):
            drills.setdefault(item.entity, []).append(Drill(source[None], item.target))
        batch = pack_drills([(len(course.kps[entity]), own) for entity, own in drills.items()], "decoder")
        states = self.model(torch.cat([course.kps[entity] for entity in drills]), batch)
        return self.reader.decoder.vocabulary(states).float(), batch.targets

    def _refining_loss(self, rng: Random) -> Tensor:
        pairs = rng.choices(self.train.pairs, k=REFINER_BATCH)
        pairs += [(query, query) for _, query in pairs[: REFINER_BATCH // 6]]
        keys, wanted = (torch.stack([self.train.key[text] for text in side]) for side in zip(*pairs, strict=True))
        # The root favours one relation over a blend of several, which no KP was trained on.
        return (1.01 - functional.cosine_similarity(self.reader.refiner(keys), wanted)).sqrt().mean()

    def run(self, steps: int, learning_rate: float, checkpoint: Path) -> None:
        optimise(self.reader.refiner, self._refining_loss, 2 * steps, REFINER_RATE)
        entities = list(self.train.kps)

        def loss(rng: Random) -> Tensor:
            chosen = rng.sample(entities, min(ENTITIES_A_STEP, len(entities)))
            asked = [item for entity in chosen for item in self.train.draw(entity, rng)]
            return functional.cross_entropy(*self._logits(self.train, asked)) + self._refining_loss(rng)

        def report(step: int) -> None:
            if step % 200 == 0:
                self.decoding()
                self.reader.train()

        report(0)
        optimise(self.reader, loss, steps, learning_rate, checkpoint, report)

    def _development_questions(self) -> dict[str, list[Asked]]:
        dev, rng = self.dev, Random(0)
        people = [Asked(e, dev.key[q], query, dev.lessons[e].get(query, [END])) for e, q, query in dev.material.about]
        drawn = [item for entity in dev.kps for _ in range(3) for item in dev.draw(entity, rng)[1:]]
        private = [item for item in drawn if item.entity.startswith("private") and item.target != [END]]
        return {"people's": people, "private": private, "absent": [item for item in drawn if item.target == [END]]}

    @torch.no_grad()
    def decoding(self) -> Calibration:
        """Fits the confidence of a decoded answer to its log probability. Likeliest tokens stand in for decoding."""
        self.reader.eval()
        likelihoods, right = [], []
        for name, asked in self._development_questions().items():
            asked, correct = sorted(asked, key=lambda item: item.entity), []
            for at in range(0, len(asked), 64):
                logits, targets = self._logits(self.dev, asked[at : at + 64])
                lengths = [len(item.target) for item in asked[at : at + 64]]
                best, tokens = (x.split(lengths) for x in logits.log_softmax(1).max(1))
                for own, said, wanted in zip(best, tokens, targets.split(lengths), strict=True):
                    correct.append(bool((said == wanted).all()))
                    if said[0] != END:
                        likelihoods.append(float(own.sum()))
                        right.append(correct[-1])
            log.info("%s questions: %.1f of %d right", name, 100 * sum(correct) / max(1, len(correct)), len(correct))
        if not right:
            return Calibration()
        scores = functional.pad(torch.tensor(likelihoods)[:, None], (1, 0))
        return calibrate(scores, functional.one_hot(torch.tensor(right).long(), 2).bool(), Calibration(1.0, 2.0, 0.4))

    @torch.no_grad()
    def grounding(self) -> Calibration:
        """Fits the confidence that a relation is the one asked for to the cosine of the two keys."""
        self.reader.eval()
        asked = [item for group in self._development_questions().values() for item in group if item.target != [END]]
        scores = torch.full((len(asked), 1 + max(map(len, self.dev.lessons.values()))), MASKED)
        right = torch.zeros_like(scores, dtype=torch.bool)
        for row, item in enumerate(asked):
            queries = list(self.dev.lessons[item.entity])
            keys = torch.stack([self.dev.key[query] for query in queries])
            cosines = functional.cosine_similarity(self.reader.refiner(item.key) + item.key, keys).cpu()
            scores[row, : 1 + len(queries)] = functional.pad(cosines, (1, 0))
            right[row, 1 + queries.index(item.query)] = True
        fitted = calibrate(*with_unanswerable(scores, right), Calibration(COSINE_SCALE, COSINE_SHIFT))
        log.info("grounded: %s", accuracy(*with_unanswerable(scores, right), fitted))
        return fitted

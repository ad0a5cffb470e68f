"""Builds a trained pack: fix the writer, train KPs, fine-tune the reader on them, train search, calibrate."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from random import Random

import msgspec
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from models.pack import Manifest, Method, Pack, fingerprint
from models.slots import KEY
from models.t5 import multiply_in
from models.trained.material import Material
from models.trained.network import TrainedNetwork
from models.trained.queries import TEMPLATES
from models.trained.reader_training import Course, ReaderTraining
from models.trained.runs import train_resumably
from models.trained.vectors import key_vector
from models.trained.writer import KpTrainer
from models.training.recipe import read_corpus
from models.training.trainer import optimise, product_dtype
from models.weights import as_file, check_unused, files_of, load_network, load_t5, save_pack

log = logging.getLogger(__name__)
STEPS, LEARNING_RATE, DECODER_RANK = 1200, 1e-3, 8
QUERY_STRENGTH = 2.3  # against an encoder state; a weaker query is learned more slowly, a stronger one is brittle
LEAST_STEPS = 12  # a KP that was learned in fewer is too faint for the tuned reader
PROBED_ENTITIES = 48
SEARCH_BATCH, SEARCH_SHARPNESS = 64, 25


def _fix_writer(network: TrainedNetwork, trainer: KpTrainer, material: Material) -> None:
    writer, texts = network.writer, [trainer.vocabulary.encode(query) for query in list(material.questions)[:200]]
    width = writer.spread.shape[1]
    with torch.no_grad():
        writer.scale.copy_(torch.cat(trainer.model.encode(texts)).square().mean().sqrt())
        rotation = torch.linalg.qr(torch.randn(width, width))[0][: KEY.width].to(writer.scale.device)
        writer.spread.copy_(rotation * (width / KEY.width) ** 0.5 * QUERY_STRENGTH * writer.scale)
    trainer.fitter.scale = float(writer.scale)
    probed = list(material.syllabi.values())[:PROBED_ENTITIES]
    writer.preconditioner.copy_(trainer.fitter.measure_preconditioner([trainer.task(syllabus) for syllabus in probed]))


def _train_search(
    network: TrainedNetwork, trainer: KpTrainer, material: Material, kps: Mapping[str, Tensor], steps: int
) -> None:
    centre, device = functional.normalize(torch.cat(list(kps.values()))).mean(0), network.embeddings.device
    network.writer.centre.copy_(centre)
    keys = torch.stack([torch.from_numpy(key_vector(kp.cpu().numpy(), centre.cpu().numpy())) for kp in kps.values()])
    row_of = {entity: row for row, entity in enumerate(kps)}

    def text(rng: Random) -> tuple[str, int]:
        entity, question, _ = rng.choice(material.about)
        name, statements, _ = material.syllabi[entity]
        values = " and ".join(f"{r} {v}" for r, v, _ in rng.sample(statements, min(3, len(statements))))
        return rng.choice([question, question, name, f"the one with {values}"]), row_of[entity]

    def loss(rng: Random) -> Tensor:
        texts, wanted = zip(*(text(rng) for _ in range(SEARCH_BATCH)), strict=True)
        rows = [torch.tensor(trainer.vocabulary.search_tokens(text)) for text in texts]
        tokens = pad_sequence(rows, batch_first=True).to(device)
        queries = functional.normalize(network.search(network.embeddings[tokens], tokens)[0])
        return functional.cross_entropy(SEARCH_SHARPNESS * queries @ keys.to(device).T, torch.tensor(wanted).to(device))

    optimise(network.search, loss, steps, 5e-3)


def build_trained_pack(
    out: Path, drafted: Pack, data: Path, steps: int, learning_rate: float, device: torch.device
) -> Pack:
    """`drafted` lends its question encoder, which linking needs too. An interrupted run resumes from beside `out`."""
    check_unused(out)
    torch.manual_seed(0)
    manifest = Manifest(
        name=out.name,
        kind="trained",
        base=drafted.manifest.base,
        encoder_rank=drafted.manifest.encoder_rank,
        decoder_rank=DECODER_RANK,
        templates=drafted.manifest.templates | TEMPLATES,
        method=Method(least_steps=LEAST_STEPS),
        recipe={"steps": steps, "learning_rate": learning_rate},
    )
    corpus, t5 = read_corpus(data), load_t5(manifest.base)
    train = Material(corpus, corpus.train, manifest.templates, entities=max(8, steps * 5 // 12))
    dev = Material(corpus, corpus.dev, manifest.templates, entities=max(4, steps // 12))
    network = TrainedNetwork(t5, manifest.encoder_rank, DECODER_RANK).to(device)
    network.writer.listener = load_network(drafted, t5).reader.listener
    trainer = KpTrainer(network.writer.requires_grad_(False), t5, manifest, device)

    work = out.with_name(f"{out.name}-{fingerprint(drafted.id, manifest.method)}.checkpoint")
    if not (work / "writer").exists():
        _fix_writer(network, trainer, train)
        work.mkdir(parents=True, exist_ok=True)
        (work / "partial").write_bytes(as_file(network.writer))
        (work / "partial").replace(work / "writer")
    network.writer.load_state_dict(safetensors.torch.load_file(work / "writer"))
    trainer = KpTrainer(network.writer, t5, manifest, device)

    def course(material: Material, folder: Path) -> Course:
        syllabi = material.syllabi
        fitted = train_resumably(trainer.fitter, list(syllabi), lambda entity: trainer.task(syllabi[entity]), folder)
        return Course(trainer, material, {entity: kp.vectors for entity, kp in fitted.items()}, folder)

    courses = course(train, work / f"train-{steps}"), course(dev, work / f"dev-{steps}")
    multiply_in(network.reader, product_dtype(device))
    training = ReaderTraining(network.reader, trainer, *courses)
    training.run(steps, learning_rate, work / f"reader-{steps}")
    _train_search(network, trainer, train, courses[0].kps, max(4, steps // 4))
    manifest = msgspec.structs.replace(manifest, calibration=training.grounding(), decoding=training.decoding())
    pack = save_pack(out, manifest, files_of(network))
    shutil.rmtree(work)
    return pack

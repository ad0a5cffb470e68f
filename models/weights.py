"""Moves torch networks in and out of packs."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import safetensors.torch
import transformers
from torch import nn

from models.errors import PackError
from models.network import Gist, Network
from models.pack import MANIFEST, PARSER, READER, SEARCH, WRITER, Base, Manifest, Pack, file_hash
from models.trained.network import TrainedNetwork

AnyNetwork = TypeVar("AnyNetwork", Network, TrainedNetwork)


def load_t5(base: Base) -> Any:
    transformers.logging.set_verbosity_error()  # flan's notice about tied weights is harmless
    transformers.logging.disable_progress_bar()
    try:
        t5 = transformers.T5ForConditionalGeneration.from_pretrained(base.model, revision=base.revision or "main")
    except Exception as error:
        raise base.unavailable(error) from error
    return t5.eval().requires_grad_(False)


def _parts(network: Network | TrainedNetwork) -> dict[str, nn.Module]:
    parts: dict[str, nn.Module] = {WRITER: network.writer, READER: network.reader, SEARCH: network.search}
    return parts | ({PARSER: network.parser} if isinstance(network, Network) and network.parser else {})


def load_network(pack: Pack, t5: Any) -> Network:
    if pack.trains:
        raise PackError(f"This needs a drafted pack, and {pack.manifest.name} is a trained one.")
    network = Network(t5, pack.manifest.encoder_rank, pack.manifest.decoder_rank)
    if PARSER in pack.manifest.sha256:
        network.parser = Gist(t5, pack.manifest.encoder_rank)
    return _loaded(network, pack)


def load_trained_network(pack: Pack, t5: Any) -> TrainedNetwork:
    return _loaded(TrainedNetwork(t5, pack.manifest.encoder_rank, pack.manifest.decoder_rank), pack)


def _loaded(network: AnyNetwork, pack: Pack) -> AnyNetwork:
    try:
        for file, part in _parts(network).items():
            part.load_state_dict(safetensors.torch.load_file(pack.path / file))
    except (RuntimeError, safetensors.SafetensorError) as error:
        cause = " ".join(str(error).split())[:200]
        raise PackError(f"The weights of {pack.path} do not fit {pack.manifest.base.model}: {cause}") from error
    return network


def as_file(module: nn.Module) -> bytes:
    return safetensors.torch.save({n: t.half().cpu().contiguous() for n, t in module.state_dict().items()})


def files_of(network: Network | TrainedNetwork) -> dict[str, bytes]:
    return {file: as_file(part) for file, part in _parts(network).items()}


def check_unused(path: Path) -> None:
    if path.exists():
        raise PackError(f"{path} exists already. Name a new folder for the pack.")


def save_pack(path: Path, manifest: Manifest, files: Mapping[str, bytes], rest: Pack | None = None) -> Pack:
    """The folder appears whole or not at all. `rest` gives the files that are not among `files`."""
    files = {**{file: (rest.path / file).read_bytes() for file in rest.manifest.sha256}, **files} if rest else files
    check_unused(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        draft.mkdir()
        for file, data in files.items():
            (draft / file).write_bytes(data)
        manifest = msgspec.structs.replace(manifest, sha256={file: file_hash(draft / file) for file in files})
        (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        draft.rename(path)
    return Pack.load(path)

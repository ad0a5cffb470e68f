"""A pack is a folder of everything learned: JSON and safetensors, checked against their hashes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import safetensors.numpy

from models.errors import ModelError, PackError
from models.text import Vocabulary

FORMAT = 1
DEFAULT_PACK = "drafted-small"
MANIFEST = "pack.json"
WEIGHTS = WRITER, READER, SEARCH = "writer.safetensors", "reader.safetensors", "search.safetensors"
PARSER, TASKS = "parser.safetensors", "tasks.safetensors"  # optional
SHIPPED = Path(__file__).parent / "packs"


class Base(msgspec.Struct, frozen=True):
    model: str  # a name on the Hugging Face Hub, or a folder
    revision: str | None = None

    def file(self, name: str) -> str:
        """Downloads the file on first use."""
        if Path(self.model).is_dir():
            return str(Path(self.model) / name)
        from huggingface_hub import hf_hub_download

        try:
            return hf_hub_download(self.model, name, revision=self.revision)
        except Exception as error:
            raise self.unavailable(error) from error

    def unavailable(self, error: Exception) -> ModelError:
        cause = str(error).strip().split("\n")[0]
        return ModelError(
            f"Cannot download or load the model {self.model}. Check the network, or set HF_HOME to a cache that "
            f"holds it. ({cause})"
        )


class Calibration(msgspec.Struct, frozen=True):
    """Pointer scores become log-odds as `score * scale + shift`."""

    scale: float = 1.0
    shift: float = 0.0
    threshold: float = 0.5  # the default least confidence of an answer


class Method(msgspec.Struct, frozen=True):
    """How a KP is trained."""

    vectors: int = 8
    steps: int = 80  # at most
    learning_rate: float = 0.25
    margin: float = 2.0  # training stops once every right token leads by this many logits
    recall: float = 1.0  # in this share of its drills
    least_steps: int = 0


class Manifest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    name: str
    kind: Literal["drafted", "trained"] = "drafted"
    base: Base
    encoder_rank: int
    decoder_rank: int
    templates: dict[str, str]
    calibration: Calibration = Calibration()
    method: Method | None = None  # of a trained pack
    decoding: Calibration | None = None  # of a trained pack, for the log probability of a decoded answer
    recipe: dict[str, int | float | str] = {}
    sha256: dict[str, str] = {}


class _Format(msgspec.Struct):
    format: int


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Pack:
    path: Path
    manifest: Manifest

    @classmethod
    def load(cls, name: str | Path) -> "Pack":
        """Takes the name of a shipped pack, or a folder."""
        shipped = sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))
        path = SHIPPED / name if name in shipped else Path(name)
        if not path.is_dir():
            raise PackError(f"There is no pack {name}. Give a pack's folder, or one of: {', '.join(shipped)}.")
        try:
            text = (path / MANIFEST).read_bytes()
            if (found := msgspec.json.decode(text, type=_Format).format) != FORMAT:
                raise PackError(f"The pack {path} has format {found}, and this kpserve reads format {FORMAT}.")
            manifest = msgspec.json.decode(text, type=Manifest)
            for file in {*WEIGHTS, *manifest.sha256}:
                if file_hash(path / file) != manifest.sha256.get(file):
                    raise PackError(f"The pack {path} is damaged: {file} does not match its hash in {MANIFEST}.")
        except (OSError, msgspec.DecodeError) as error:
            raise PackError(f"The pack {path} is damaged: {error}.") from error
        return cls(path, manifest)

    @property
    def id(self) -> str:
        return fingerprint(self.manifest)

    @property
    def trains(self) -> bool:
        return self.manifest.kind == "trained"

    @property
    def writer_id(self) -> str:
        """Packs with the same writer can read each other's KPs."""
        return fingerprint(self.manifest.base, self.manifest.templates, self.manifest.sha256[WRITER])

    def tensors(self, file: str) -> dict[str, np.ndarray] | None:
        """The weights of a head that runs in numpy; None if the pack lacks it."""
        if file not in self.manifest.sha256:
            return None
        return {name: array.astype(np.float32) for name, array in safetensors.numpy.load_file(self.path / file).items()}

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.manifest.base.file("tokenizer.json"), self.manifest.templates)

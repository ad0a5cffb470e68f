"""Runs the stages on ONNX Runtime in int8, exporting them on first use."""

import logging
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime
from filelock import FileLock

from models.engines import Stage, stages_of
from models.errors import ModelError
from models.pack import Pack, file_hash, fingerprint

log = logging.getLogger(__name__)
EMBEDDINGS = "embeddings"
_PACKAGE = Path(__file__).parent.parent
_SOURCES = [
    "t5.py",
    "network.py",
    "trained/network.py",
    "engines/stages.py",
    "engines/signatures.py",
    "engines/export.py",
]

_UNEMBEDDED = (Stage.POINT, Stage.REFINE)
_SMALL = (*_UNEMBEDDED, Stage.WEIGH)  # waking a second thread costs them more than it saves


def cached_files(pack: Pack, cache: Path) -> dict[str, Path]:
    """Each file is named after all that it derives from, so packs share what they can and none goes stale."""
    base = [pack.manifest.base, [file_hash(_PACKAGE / source) for source in _SOURCES]]
    files = {str(stage): cache / f"{stage}-{fingerprint(base, own)}.onnx" for stage, own in stages_of(pack).items()}
    return files | {EMBEDDINGS: cache / f"{EMBEDDINGS}-{fingerprint(base[0])}.npy"}


def _export(pack: Pack, cache: Path) -> None:
    log.info("Preparing %s for this CPU in %s. This happens once.", pack.manifest.name, cache)
    # In a child process, so that the server never holds torch.
    command = [sys.executable, "-m", "models.engines.export", str(pack.path.resolve()), str(cache.resolve())]
    child = subprocess.run(command, cwd=_PACKAGE.parent, capture_output=True, text=True, check=False)
    if child.returncode:
        raise ModelError(child.stderr.strip().split("\n")[-1] or f"The export ended with status {child.returncode}.")


class OnnxEngine:
    name = "onnxruntime cpu int8"
    batch_tokens, length_step = 512, 2

    def __init__(self, pack: Pack, cache: Path, threads: int) -> None:
        self._files, self._threads = cached_files(pack, cache), threads
        self._sessions: dict[Stage, tuple[onnxruntime.InferenceSession, list[str]]] = {}
        self._loading = threading.Lock()
        try:
            if not all(file.exists() for file in self._files.values()):
                cache.mkdir(parents=True, exist_ok=True)
                with FileLock(cache / "export.lock"):
                    _export(pack, cache)
            self._embeddings = np.asarray(np.load(self._files[EMBEDDINGS], mmap_mode="r"))
        except (OSError, ValueError, EOFError) as error:
            raise ModelError(f"Cannot use the cache {cache}; delete it, or choose another. ({error})") from error

    def _load(self, stage: Stage) -> tuple[onnxruntime.InferenceSession, list[str]]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1 if stage in _SMALL else self._threads
        options.enable_mem_pattern = False  # shapes vary from run to run
        options.log_severity_level = 3
        # Workers spin between the operators of one run, and sleep between runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Without VNNI, products of signed weights saturate unless they are converted.
        options.add_session_config_entry("session.x64quantprecision", "1")
        with self._loading:
            if stage not in self._sessions:
                try:
                    session = onnxruntime.InferenceSession(self._files[stage], options, ["CPUExecutionProvider"])
                except Exception as error:
                    raise ModelError(f"{self._files[stage]} is damaged. Delete it, and start again.") from error
                self._sessions[stage] = session, [item.name for item in session.get_inputs()]
        return self._sessions[stage]

    def run(self, stage: Stage, *inputs: np.ndarray) -> list[np.ndarray]:
        session, names = self._sessions.get(stage) or self._load(stage)
        if stage not in _UNEMBEDDED:
            inputs = (self._embeddings[inputs[0]], *inputs[1:])
        outputs: list[np.ndarray] = session.run(None, dict(zip(names, inputs, strict=True)))
        return outputs

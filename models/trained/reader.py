"""Reads trained KPs: decodes what one says to a query."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
from safetensors import safe_open

from models.engines import Engine, Stage
from models.key_vectors import unit
from models.pack import WRITER, Pack
from models.reader import Decoded, Heard, Reader
from models.searcher import Query
from models.slots import KEY
from models.trained.queries import MAX_VALUE_TOKENS

QUERIES_REMEMBERED = 20_000  # 20 MB


class TrainedReader(Reader):
    def __init__(self, engine: Engine, pack: Pack) -> None:
        super().__init__(engine, pack)
        self._keys: OrderedDict[int, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()
        with safe_open(pack.path / WRITER, "numpy") as writer:
            self.centre, self._spread = (writer.get_tensor(name).astype(np.float32) for name in ("centre", "spread"))

    def query_keys(self, queries: Sequence[str]) -> np.ndarray:
        """Of the queries that KPs were trained on, which recur. -> [queries, KEY.width]"""
        with self._lock:
            new = list({query for query in queries if hash(query) not in self._keys})
            self._keys.update(
                (hash(query), heard.key[0].copy()) for query, heard in zip(new, self.hear(new), strict=True)
            )
            keys = np.stack([self._keys[hash(query)] for query in queries])
            while len(self._keys) > QUERIES_REMEMBERED:
                self._keys.popitem(last=False)
        return keys

    def refine(self, keys: np.ndarray) -> np.ndarray:
        return self.engine.run(Stage.REFINE, keys)[0]

    def odds(self, heard: Heard, refined: np.ndarray, keys: np.ndarray) -> list[float]:
        """-> for each query's key, the log-odds that the question asks it"""
        cosines = keys @ unit(refined + heard.key)[0] / KEY.width**0.5
        return list((cosines * self.calibration.scale + self.calibration.shift).tolist())

    def recite(self, kps: Sequence[np.ndarray], keys: Sequence[np.ndarray]) -> list[Decoded]:
        """kps: each [vectors, d_model]; keys: each [KEY.width], refined. An empty text means "no such fact"."""
        if not kps:
            return []
        memory = np.zeros((len(kps), max(map(len, kps)), kps[0].shape[1]), np.float32)
        segments = np.zeros(memory.shape[:2], np.int64)
        for row, kp in enumerate(kps):
            memory[row, : len(kp)], segments[row, : len(kp)] = kp, 1
        rows = list(range(len(kps)))
        decoded = dict(self.decode(Stage.RECITE, rows, [memory, segments, np.stack(keys)], 0, MAX_VALUE_TOKENS + 1))
        return [decoded[row] for row in rows]

    def as_trained(self, kp: np.ndarray, key: np.ndarray) -> str:
        """What the frozen decoder says to one of the KP's own queries, exactly as in training."""
        memory = np.concatenate([kp, [key @ self._spread]])[None]
        inputs = [memory, np.ones(memory.shape[:2], np.int64)]
        [(_, decoded)] = self.decode(Stage.STOCK_DECODE, [0], inputs, 0, MAX_VALUE_TOKENS + 1)
        return decoded.text

    def query(self, text: str) -> Query:
        tokens = np.array([self.vocabulary.search_tokens(text)])
        [vector], [words], [weights] = self.engine.run(Stage.WEIGH, tokens, np.ones_like(tokens))
        return Query(unit(vector), unit(words), weights / weights.sum())

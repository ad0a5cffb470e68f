"""What we are measured against. Each is handed the right entity's facts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from anyascii import anyascii
from transformers import AutoModel, AutoTokenizer

from models.pack import Base
from models.text import relation_words
from models.training.trainer import product_dtype
from models.weights import load_t5

UNKNOWN = "unknown"
TUNED_FOLDER = "tuned-text"


class Case(NamedTuple):
    question: str
    name: str
    facts: list[tuple[str, str]]  # (relation, value)


def prompt(case: Case) -> str:
    facts = " ".join(f"{relation_words(relation)}: {value}." for relation, value in case.facts)
    return anyascii(f"Facts about {case.name}: {facts} Question: {case.question} Answer:")


class FactsAsText:
    """A T5 on CTranslate2 int8, reading the facts in its prompt."""

    def __init__(
        self, model: str, work: Path, threads: int, lanes: int = 1, batch_tokens: int = 2048, device: str = "cpu"
    ) -> None:
        """`lanes` batches run at once, each on `threads` threads."""
        import ctranslate2

        converted = work / f"ctranslate2-{Path(model).name}"
        if not converted.exists():
            ctranslate2.converters.TransformersConverter(model).convert(str(converted), quantization="int8")
        self._tokenizer = AutoTokenizer.from_pretrained(model).backend_tokenizer
        self._translator = ctranslate2.Translator(
            str(converted), device, compute_type="int8", inter_threads=lanes, intra_threads=threads
        )
        self._batching = {"max_batch_size": batch_tokens, "batch_type": "tokens"}

    def answer(self, cases: Sequence[Case]) -> list[str | None]:
        sources = [self._tokenizer.encode(prompt(case)).tokens for case in cases]
        results = self._translator.translate_batch(
            sources, beam_size=1, max_decoding_length=48, max_input_length=0, **self._batching
        )
        texts = [self._tokenizer.decoder.decode(result.hypotheses[0]) for result in results]
        return [None if text == UNKNOWN else text for text in texts]


class TransformersText:
    """The same on `transformers`, in bf16 where the hardware has it, and in batches of like length."""

    def __init__(self, model: str, device: str) -> None:
        self._tokenizer, self._batch = AutoTokenizer.from_pretrained(model), 128 if device == "cuda" else 8
        self._model = load_t5(Base(model)).to(device, product_dtype(torch.device(device)))

    def answer(self, cases: Sequence[Case]) -> list[str | None]:
        prompts, said = sorted(map(prompt, cases), key=len), dict[str, str]()
        for start in range(0, len(prompts), self._batch):
            texts = prompts[start : start + self._batch]
            batch = self._tokenizer(texts, padding=True, return_tensors="pt").to(self._model.device)
            tokens = self._model.generate(**batch, max_new_tokens=48)
            said.update(zip(texts, self._tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
        return [said[prompt(case)] for case in cases]


class NearestLabel:
    """The relation whose label is nearest to the question under MiniLM, with the entity's name taken out."""

    MODEL = "sentence-transformers/all-MiniLM-L6-v2"

    def __init__(self) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(self.MODEL)
        self._model: Any = AutoModel.from_pretrained(self.MODEL).eval()
        self._vectors: dict[str, torch.Tensor] = {}

    @torch.inference_mode()
    def _embed(self, texts: set[str]) -> None:
        new = sorted(texts - self._vectors.keys(), key=len)
        for start in range(0, len(new), 128):
            batch = self._tokenizer(new[start : start + 128], padding=True, return_tensors="pt")
            summed = (self._model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1)
            self._vectors.update(zip(new[start : start + 128], torch.nn.functional.normalize(summed), strict=True))

    def nearest(self, cases: Sequence[Case]) -> list[tuple[str | None, float]]:
        """-> each case's value, and its cosine"""
        questions = [case.question.lower().replace(case.name.lower(), "it") for case in cases]
        self._embed({*questions, *(relation_words(relation) for case in cases for relation, _ in case.facts)})
        found: list[tuple[str | None, float]] = []
        for question, case in zip(questions, cases, strict=True):
            scored = [(v, float(self._vectors[question] @ self._vectors[relation_words(r)])) for r, v in case.facts]
            found.append(max(scored, key=lambda pair: pair[1]) if scored else (None, 0.0))
        return found


def best_threshold(
    found: Sequence[tuple[str | None, float]], right: Sequence[bool], answerable: Sequence[bool]
) -> float:
    """The cosine below which abstaining makes the fewest mistakes. Chosen on the test itself, in the peer's favour."""
    rows = list(zip(found, right, answerable, strict=True))

    def mistakes(least: float) -> int:
        return sum(not is_right if cosine >= least else can for (_, cosine), is_right, can in rows)

    return min((step / 50 for step in range(50)), key=mistakes)

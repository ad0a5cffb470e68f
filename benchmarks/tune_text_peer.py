"""Fine-tunes the facts-as-text peer on the episodes that train our pack. `benchmarks.accuracy` then includes it."""

from random import Random

import torch
from transformers import AutoTokenizer

from benchmarks.common import Bench
from benchmarks.peers import TUNED_FOLDER, UNKNOWN, Case, prompt
from models.pack import Pack
from models.text import Role, Vocabulary
from models.training.episodes import Episode, Episodes
from models.training.recipe import read_corpus
from models.training.trainer import optimise, product_dtype
from models.weights import load_t5

LEARNING_RATE = 5e-4
UNANSWERABLE_SHARE = 0.3
MOST_FACTS = 12


def _examples(episode: Episode, vocabulary: Vocabulary, rng: Random) -> list[tuple[str, str]]:
    facts = [
        (
            vocabulary.decode(p.tokens[: w.cue_end]) + " of" * (p.roles[0] == Role.INVERSE),
            vocabulary.decode(p.tokens[w.value_start :]),
        )
        for p in episode.passages
        for w in p.windows
    ]
    pairs = []
    for question, mention, options, right in episode.examples:
        spelled = zip(question.passage.tokens, question.offsets, strict=False)
        name = vocabulary.decode([token for token, (a, b) in spelled if mention and mention[0] < b and a < mention[1]])
        kept = [] if rng.random() < UNANSWERABLE_SHARE else right
        shown = kept + [at for at in rng.sample(options, len(options)) if at not in right][: MOST_FACTS - 1]
        case = Case(
            vocabulary.decode(question.passage.tokens), name, [facts[at] for at in rng.sample(shown, len(shown))]
        )
        pairs.append((prompt(case), facts[kept[0]][1] if kept else UNKNOWN))
    return pairs


def main() -> None:
    bench, given = Bench.from_arguments(__doc__, steps=1000)
    pack, corpus = Pack.load(bench.pack), read_corpus(bench.data)
    vocabulary, tokenizer = pack.vocabulary(), AutoTokenizer.from_pretrained(pack.manifest.base.model)
    episodes, t5 = Episodes(corpus, corpus.train, vocabulary), load_t5(pack.manifest.base)
    for stack in (t5.encoder, t5.decoder):
        stack.block.requires_grad_(True)

    def loss(rng: Random) -> torch.Tensor:
        drawn = [episodes.graph(rng, 4, 1, 24), episodes.domain(rng, 3), episodes.domain(rng, 3)]
        prompts, targets = zip(
            *(pair for episode in drawn for pair in _examples(episode, vocabulary, rng)), strict=True
        )
        labels = tokenizer(list(targets), padding=True, truncation=True, max_length=16, return_tensors="pt").input_ids
        with torch.autocast("cpu", torch.bfloat16, enabled=product_dtype(torch.device("cpu")) == torch.bfloat16):
            inputs = tokenizer(list(prompts), padding=True, return_tensors="pt")
            value: torch.Tensor = t5(**inputs, labels=labels.masked_fill(labels == 0, -100), use_cache=False).loss
        return value

    optimise(t5, loss, given.steps, LEARNING_RATE)
    t5.save_pretrained(bench.work / TUNED_FOLDER)
    tokenizer.save_pretrained(bench.work / TUNED_FOLDER)


if __name__ == "__main__":
    main()

"""The recipe runs here on a tiny T5 and a tiny corpus; tuning and upgrades use the real pack."""

import gzip
import json
import shutil

import pytest
import torch
import transformers

from kpstore.folder import read_manifest
from models.errors import PackError, TrainingError
from models.pack import Calibration, Pack
from models.training import trainer
from models.training.calibrate import calibrate
from models.training.domains import property_phrasings, read_domains, training_domains
from service import stores
from service.cli import main
from service.memory import Memory
from service.settings import Settings
from tests.helpers import ask, facts, put

PROPERTIES = {"P19": "place of birth", "P20": "place of death", "P31": "instance of", "P106": "occupation"}


def write_corpus(folder):
    people = [f"Q{n}" for n in range(1, 400)]
    triples = [(s, p, people[(at * 7 + int(p[1:])) % 399]) for at, s in enumerate(people) for p in PROPERTIES]
    properties = PROPERTIES | {pid: f"property {pid}" for pid in property_phrasings() if pid not in PROPERTIES}
    born = [(s, o) for s, p, o in triples if p == "P19"]
    files = {
        "wikidata/entities.jsonl": [{"id": q, "label": f"Name {q}", "description": "a person"} for q in people],
        "wikidata/properties.jsonl": [{"id": p, "label": label, "aliases": []} for p, label in properties.items()],
        "simplequestions/train.jsonl": [
            {"question": f"where was name {s} born", "subject": s, "property": "P19", "inverse": False} for s in people
        ],
        "simplequestions/valid.jsonl": [{"subject": "Q399"}],
        "entityquestions/relation_query_templates.json": [{"P19": "Where was [X] born?"}],
        "pararel/P19.jsonl": [{"pattern": "[X] was born in [Y]."}],
        "pararel/P20.jsonl": [{"pattern": "[X] died in [Y]."}],
        "tekgen/people.jsonl": [
            {
                "sub": s,
                "sub_label": f"Name {s}",
                "rel": "P19",
                "obj_label": f"Name {o}",
                "sent": f"She is from Name {o}.",
            }
            for s, o in born
        ],
    }
    texts = {name: "\n".join(map(json.dumps, rows)) for name, rows in files.items()}
    for name, text in (texts | {"wikidata/triples.tsv": "\n".join(map("\t".join, triples))}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.gz").write_bytes(gzip.compress(text.encode()))


@pytest.fixture(scope="module")
def other_pack(tmp_path_factory, pack):
    folder = tmp_path_factory.mktemp("recipe")
    write_corpus(folder / "data")
    torch.manual_seed(0)
    config = transformers.T5Config(d_model=272, d_kv=16, d_ff=64, num_layers=1, num_heads=2, decoder_start_token_id=0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder / "t5")
    shutil.copy(pack.manifest.base.file("tokenizer.json"), folder / "t5")
    assert main(f"train --model {folder}/t5 --data {folder}/data --out {folder}/tiny --steps 4".split()) == 0
    return Pack.load(folder / "tiny")


@pytest.fixture
def store(tmp_path):
    with Memory(Settings(store=tmp_path / "store")) as memory:
        put(memory, "port", "Oldport", description="a harbour town", sentences=["It was founded in 1412."])
        for n in range(12):
            put(
                memory,
                f"e{n}",
                f"Mill {n}",
                [*facts(zq=f"Ann {n}", xk=f"Bo {n}"), {"relation": "town", "object_id": "port"}],
            )
    return tmp_path / "store"


def contents(settings):
    with Memory(settings) as memory, memory.store.read() as view:
        return [
            (header, list(view.facts(header.id.encode() + b"\0")), view.kp(header.id.encode() + b"\0"))
            for header in view.headers()
        ]


def test_the_trained_recipe_gives_a_pack_that_serves(other_pack, tmp_path):
    data = other_pack.path.with_name("data")
    assert (
        main(f"train --kind trained --pack {other_pack.path} --data {data} --out {tmp_path}/kps --steps 3".split()) == 0
    )
    with Memory(Settings(store=tmp_path / "store", pack=str(tmp_path / "kps"), device="cpu-fp32")) as memory:
        put(memory, "mill", "Old Mill", facts(owner="Ann"))
        assert [hit.id for hit in memory.search("Old Mill", 5).entities] == ["mill"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kps", "store"]


def test_another_writer_is_refused_with_the_reason(store, other_pack):
    with pytest.raises(PackError, match=r"another writer.*kpserve upgrade"):
        Memory(Settings(store=store, pack=str(other_pack.path)))


def test_an_upgrade_survives_interruption(store, other_pack, monkeypatch, tmp_path):
    settings = Settings(store=store, device="cpu-fp32")
    to_other, before = settings.model_copy(update={"pack": str(other_pack.path)}), contents(Settings(store=store))
    monkeypatch.setattr(stores, "UPGRADE_ROWS", 10)
    done = []

    def interrupt(rows, total):
        if rows >= 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stores.upgrade(to_other, interrupt)
    assert contents(Settings(store=store)) == before
    stores.upgrade(to_other, lambda rows, total: done.append(rows))
    assert len(done) == 4  # of 6 rounds for its 50 rows
    after = contents(settings)
    assert [entity[:2] for entity in after] == [entity[:2] for entity in before]
    assert all(
        new.drafts != old.drafts
        for a, b in zip(after, before, strict=True)
        for new, old in zip(a[2], b[2], strict=True)
    )
    assert read_manifest(store).writer == other_pack.writer_id
    assert len(list(store.glob("data-*"))) == len(list(store.glob("pack-*"))) == 1
    stores.upgrade(Settings(store=store))
    assert contents(Settings(store=store)) == before


def test_a_write_after_an_interrupted_upgrade_is_kept(store, other_pack):
    to_other = Settings(store=store, pack=str(other_pack.path), device="cpu-fp32")
    with pytest.raises(ZeroDivisionError):
        stores.upgrade(to_other, lambda rows, total: 1 / 0)
    with Memory(Settings(store=store)) as memory:
        put(memory, "late", "Late Mill", facts(zq="Cy"))
    stores.upgrade(to_other)
    assert "late" in [header.id for header, _, _ in contents(to_other)]


def examples_file(folder):
    rows = [
        {"question": question.format(n), "entity": f"e{n}", **right}
        for n in range(10)
        for question, right in [
            ("Who looks after Mill {}?", {"relation": "zq"}),
            ("Who audits Mill {}?", {"answer": f"Bo {n}"}),
        ]
    ]
    (folder / "examples.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "examples.jsonl"


def test_tuning_teaches_new_wording_and_leaves_the_kps(store, tmp_path, pack):
    questions, before = ["Who looks after Mill 11?", "Who audits Mill 11?"], contents(Settings(store=store))
    with Memory(Settings(store=store)) as memory:
        assert [ask(memory, question).answer for question in questions] != ["Ann 11", "Bo 11"]
    assert main(f"train {examples_file(tmp_path)} --store {store} --out {tmp_path}/tuned".split()) == 0
    tuned = Pack.load(tmp_path / "tuned")
    assert tuned.writer_id == pack.writer_id and tuned.manifest.calibration != pack.manifest.calibration
    assert main(f"upgrade --store {store} --pack {tuned.path} --device cpu-fp32".split()) == 0
    with Memory(Settings(store=store, device="cpu-fp32")) as memory:
        assert memory.pack.id == tuned.id
        assert [ask(memory, question).answer for question in questions] == ["Ann 11", "Bo 11"]
        assert ask(memory, "Which town is Mill 11 in?").answer == "Oldport"
    assert contents(Settings(store=store, device="cpu-fp32")) == before


def test_training_that_diverges_leaves_nothing(store, tmp_path, caplog):
    before = (store / "store.json").read_bytes()
    assert (
        main(f"train {examples_file(tmp_path)} --store {store} --out {tmp_path}/bad --learning-rate 1e20".split()) == 1
    )
    assert "diverged" in caplog.text
    assert not (tmp_path / "bad").exists() and (store / "store.json").read_bytes() == before


def test_an_interrupted_run_resumes_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_STEPS", 5)

    def train(checkpoint, fail_at=None):
        torch.manual_seed(0)
        module, calls = torch.nn.Linear(1, 1), []

        def loss(rng):
            calls.append(1)
            return (module(torch.tensor([rng.random()])) - 3).square().sum() * (
                torch.nan if len(calls) == fail_at else 1
            )

        trainer.optimise(module, loss, 20, 0.1, checkpoint)
        return module.weight.item(), len(calls)

    with pytest.raises(TrainingError):
        train(tmp_path / "run", fail_at=13)
    assert train(tmp_path / "run") == (train(None)[0], 10)


def test_calibration_undoes_overconfidence():
    generator = torch.Generator().manual_seed(0)
    true_odds = torch.nn.functional.pad(2 * torch.randn(5000, 3, generator=generator) - 1, (1, 0))
    right = torch.nn.functional.one_hot(torch.multinomial(true_odds.softmax(1), 1, generator=generator)[:, 0]).bool()
    fitted = calibrate(2 * true_odds, right, Calibration())
    assert (fitted.scale, fitted.shift) == pytest.approx((0.5, 0), abs=0.1)


def test_the_written_data_is_well_formed_and_kept_apart(request):
    held_out = [d for path in (request.config.rootpath / "benchmarks/domains").iterdir() for d in read_domains(path)]
    for domain in training_domains() + held_out:
        for relation in domain.relations:
            assert relation.names and relation.values
            assert all(question.count("{}") == 1 for question in relation.questions + relation.inverse_questions)
    assert not {domain.kind for domain in held_out} & {domain.kind for domain in training_domains()}

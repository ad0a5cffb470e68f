"""Trained KPs with the real model. Each takes about a second, so the stores here are small."""

import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch

from benchmarks.server import Server
from kpstore.changes import Delete, Upload
from kpstore.errors import StoreError
from kpstore.tables import key
from models.errors import TrainingError
from models.pack import Method
from models.trained import runs
from models.trained.fitting import Fitter
from models.trained.masking import Masker, masked_sentence, masked_triple
from models.trained.prompted import PromptedT5, pack_drills
from service import stores
from service.memory import Memory
from service.scoring import read_back
from service.settings import Settings
from tests.helpers import ask, facts, import_text, patch, put, put_change

TRIPLES = {
    "Tarn": [("capital", "Velmora", False), ("currency", "krone", False), ("country", "Lake Osk", True)],
    "Orvane": [("founder", "Ilva Drenn", False)],
    "Pellam": [("child", "Ada", False), ("child", "Boris", False)],
}


def paper_writer(pack, t5, injection, vectors, steps=120):
    model = PromptedT5(t5, injection)
    masker = Masker(model, pack.vocabulary(), vectors)
    fitter = Fitter(model, Method(vectors, steps, margin=0.5), masker.scale)
    return fitter, lambda name: masker.task([masked_triple(name, *triple) for triple in TRIPLES[name]])


@pytest.mark.parametrize(("injection", "vectors"), [("encoder", 1), ("decoder", 4)])
def test_transformers_itself_recalls_the_triples_from_a_trained_kp(pack, t5, injection, vectors):
    fitter, task_of = paper_writer(pack, t5, injection, vectors)
    fitted = dict(fitter.fit(map(task_of, TRIPLES)))
    assert [fitted[at].recall for at in range(3)] == [1, 1, 1]
    assert fitted[1].steps < max(kp.steps for kp in fitted.values()) < 120  # each stops by itself
    for source, target in task_of("Tarn").drills:
        joined = torch.cat([fitted[0].vectors, source])[None]
        given = {"inputs_embeds": joined} if injection == "encoder" else {"encoder_outputs": (joined,)}
        assert t5(**given, labels=torch.tensor([target])).logits.argmax(-1)[0].tolist() == target


@torch.no_grad()
@pytest.mark.parametrize("injection", ["encoder", "decoder"])
def test_entities_that_share_a_row_do_not_meet(pack, t5, injection):
    fitter, task_of = paper_writer(pack, t5, injection, 2)
    drills, prompts = [task_of(name).drills for name in TRIPLES], torch.randn(6, 512) * fitter.scale
    together = fitter.model(prompts, pack_drills([(2, own) for own in drills], injection))
    alone = fitter.model(prompts[4:], pack_drills([(2, drills[2])], injection))
    torch.testing.assert_close(together[-len(alone) :], alone, atol=1e-3, rtol=1e-3)


def test_a_run_resumes_without_training_anything_twice(pack, t5, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "SHARD_ENTITIES", 1)
    (fitter, task_of), asked = paper_writer(pack, t5, "decoder", 2, steps=4), []
    first = runs.train_resumably(fitter, ["Tarn", "Orvane"], task_of, tmp_path)
    again = runs.train_resumably(fitter, list(TRIPLES), lambda name: asked.append(name) or task_of(name), tmp_path)
    assert asked == ["Pellam"]
    assert torch.equal(again["Tarn"].vectors, first["Tarn"].vectors) and again["Tarn"][1:] == pytest.approx(
        first["Tarn"][1:]
    )


def test_divergence_is_an_error_and_never_a_kp(pack, t5):
    fitter, task_of = paper_writer(pack, t5, "decoder", 1)
    with pytest.raises(TrainingError, match="diverged"):
        list(fitter.fit([task_of("Tarn")._replace(start=torch.full((1, 512), torch.nan))]))


def test_a_sentence_hides_its_other_entities_and_salient_spans():
    text = "Ilva Drenn founded the abbey of Orvane in 1412."
    hidden = {masked.hidden for masked in masked_sentence(text, (0, 10), [(32, 38)])}
    assert {"Orvane", "1412"} <= hidden and "Ilva Drenn" not in hidden


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Shared, so each test uses ids of its own."""
    with Memory(Settings(store=tmp_path_factory.mktemp("trained"), pack="trained-small")) as memory:
        yield memory


def both(memory, question):
    return [ask(memory, question, knowledge=knowledge).answer for knowledge in ("grounded", "memory")]


def kp_of(memory, entity):
    with memory.store.read() as view:
        return view.trained(key(entity))


def test_a_trained_store_answers_edits_searches_and_forgets(trained):
    put(trained, "town", "Astwold")
    born = {"relation": "place of birth", "object_id": "town"}
    put(trained, "p1", "Ilva Drenn", [born, *facts(occupation="baker", employer="Søltővar Mills")])
    put(trained, "p2", "Tesmira Volk", facts(occupation="pilot"), sentences=["She founded the school in 1987."])
    assert both(trained, "Where was Ilva Drenn born?") == ["Astwold", "Astwold"]
    assert both(trained, "Who was born in Astwold?") == ["Ilva Drenn", "Ilva Drenn"]
    assert ask(trained, "Who employs Ilva Drenn?").answer == "Søltővar Mills"
    assert ask(trained, "Tesmira Volk founded the school in when?").answer == "1987"
    assert ask(trained, "What instrument does Ilva Drenn play?").reason == "no_fact"
    assert trained.search("tesmira volk", 1).entities[0].id == "p2"
    assert trained.neighbours("p1", 1).entities[0].id == "p2"
    with trained.store.read() as view:
        header = view.header(key("p1"))
    assert read_back(trained, header, 0.3) == (3, [])

    other, first = kp_of(trained, "p2"), kp_of(trained, "p1")
    patch(trained, "p1", set=facts(occupation="tailor"))
    assert both(trained, "What is the job of Ilva Drenn?") == ["tailor", "tailor"]
    patch(trained, "p1", set=facts(occupation="baker"))
    again = kp_of(trained, "p1")
    patch(trained, "p1", set=facts(occupation="judge"))
    patch(trained, "p1", set=facts(occupation="baker"))
    assert kp_of(trained, "p1") == again and len(again) == len(first)  # from the facts, whatever came before
    assert kp_of(trained, "p2") == other

    trained.write(Delete("p1")).result()
    assert kp_of(trained, "p1") is None and kp_of(trained, "town") is None
    assert both(trained, "Who was born in Astwold?") == [None, None]


def test_an_entity_whose_training_fails_keeps_its_kp_and_facts(trained):
    put(trained, "mill", "Brindlewick Mill", facts(owner="Ann Rook"))
    before = kp_of(trained, "mill")
    [worker] = trained.drafter._worker._pool._processes
    os.kill(worker, signal.SIGKILL)
    with pytest.raises(TrainingError, match="nothing was changed"):
        patch(trained, "mill", set=facts(owner="Bo Lind"))
    assert kp_of(trained, "mill") == before
    assert both(trained, "Who owns Brindlewick Mill?") == ["Ann Rook", "Ann Rook"]


def test_an_import_trains_each_entity_once_and_a_stale_kp_never_answers(trained, monkeypatch):
    seen, train = [], trained.drafter._worker.train
    monkeypatch.setattr(trained.drafter._worker, "train", lambda some: seen.extend(s.name for s in some) or train(some))
    table = "subject,relation,object,object_id\n" + "".join(f"shop{n},owner,,{{}}\n" for n in range(2))
    import_text(trained, "id,label\nacme,Acme\nshop0,Harbour Shop\nshop1,Hill Shop\n", table.format("acme", "acme"))
    assert sorted(seen) == ["Acme", "Harbour Shop", "Hill Shop"]
    assert both(trained, "Who owns Hill Shop?") == ["Acme", "Acme"]
    with trained.writes.holding_redrafts():
        trained.write(replace(put_change("shop1", "Hill Shop", facts(owner="Zed Ltd")), imported=True)).result()
        assert both(trained, "Who owns Hill Shop?") == [None, None]
    trained.writes.finish_redrafts()
    assert both(trained, "Who owns Hill Shop?") == ["Zed Ltd", "Zed Ltd"]


def test_a_store_moves_between_the_two_kinds(tmp_path):
    def answers():
        with Memory(Settings(store=tmp_path)) as memory:
            return both(memory, "Who owns Sablewick Ferry?"), kp_of(memory, "ferry") is not None

    with Memory(Settings(store=tmp_path)) as memory:
        put(memory, "ferry", "Sablewick Ferry", facts(owner="Ann Rook"))
    stores.upgrade(Settings(store=tmp_path, pack="trained-small"))
    assert answers() == (["Ann Rook", "Ann Rook"], True)
    stores.upgrade(Settings(store=tmp_path, pack="drafted-small"))
    assert answers() == (["Ann Rook", "Ann Rook"], False)


@pytest.fixture(scope="module", params=["drafted-small", "trained-small"])
def served(request, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("vectors"), "--pack", request.param) as server:
        for name, town in (("a", "Astwold"), ("b", "Nerrow")):
            body = {"label": f"Person {name}", "facts": [{"relation": "place of birth", "object": town}]}
            server.http.put(f"/kp/{name}", json=body).raise_for_status()
        yield server


def test_vectors_go_out_and_in_and_are_never_dropped_silently(served):
    def born():
        return served.answer("Where was this person born?", entities=["b"], knowledge="memory")["answer"]

    http, edit = served.http, {"set": [{"relation": "place of birth", "object": "Corvay"}]}
    file = http.get("/kp/a/vectors").content
    assert born() == "Nerrow"
    assert http.put("/kp/b/vectors", content=file, headers={"If-Match": '"999"'}).status_code == 412
    assert http.put("/kp/b/vectors", content=file).status_code == 200
    assert (born(), http.get("/kp/b/vectors").content, http.get("/kp/b").json()["kp"]["uploaded"]) == (
        "Astwold",
        file,
        True,
    )
    assert served.answer("Where was this person born?", entities=["b"])["answer"] != "Astwold"  # no stored fact says so
    refused = http.patch("/kp/b", json=edit)
    assert refused.status_code == 409 and "uploaded" in refused.json()["detail"]
    assert http.patch("/kp/b", json={"aliases": ["Bee"]}).is_success and born() == "Astwold"
    assert http.delete("/kp/b/vectors").status_code == 204 and born() == "Nerrow"
    assert http.patch("/kp/b", json=edit).is_success and born() == "Corvay"
    assert http.put("/kp/nobody/vectors", content=file).status_code == http.get("/kp/nobody/vectors").status_code == 404


def test_bad_vectors_are_refused_with_the_cause(served):
    http = served.http
    before, writer = http.get("/kp/a/vectors").content, http.get("/info").json()["pack"]["writer"]
    tensors = safetensors.numpy.load(before)
    name = "vectors" if "vectors" in tensors else "keys"

    def file(changed=tensors[name], metadata={"writer": writer}, **more):  # noqa: B006
        return safetensors.numpy.save(tensors | {name: np.ascontiguousarray(changed)} | more, metadata)

    bad = {
        "shape": file(tensors[name][:, :100]),
        "1 to": file(tensors[name][:0]),
        "NaN": file(tensors[name] * np.nan),
        "floats": file(tensors[name].astype(np.int32)),
        "of the writer 'other'": file(metadata={"writer": "other"}),
        "no `writer`": file(metadata=None),
        "exactly these tensors": file(extra=tensors[name]),
        "not a safetensors file": b"\x80\x04pickle",
    }
    for cause, content in bad.items():
        reply = http.put("/kp/a/vectors", content=content)
        assert reply.status_code == 422 and cause in reply.json()["detail"]
    assert http.get("/kp/a/vectors").content == before


def test_an_upgrade_refuses_to_drop_uploaded_vectors(tmp_path):
    with Memory(Settings(store=tmp_path)) as memory:
        put(memory, "ferry", "Sablewick Ferry", facts(owner="Ann Rook"))
        with memory.store.read() as view:
            groups = memory.kind.from_raw(memory.kind.raw(view, key("ferry")))
        memory.write(Upload("ferry", groups)).result()
    with pytest.raises(StoreError, match=r"uploaded vectors.*'ferry'"):
        stores.upgrade(Settings(store=tmp_path, pack="trained-small"))

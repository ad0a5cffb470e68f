import numpy as np
import pytest

from kpstore import vector_index
from kpstore.changes import Delete
from kpstore.vector_index import VectorIndex
from service.memory import Memory
from service.settings import Settings
from tests.helpers import ask, facts, patch, put


def found(ranking):
    return [entity.id for entity in ranking.entities]


@pytest.mark.parametrize("text", ["where was marie curie born", "the Polish chemist who discovered radium"])
def test_search_finds_the_named_and_the_described(demo, text):
    assert found(demo.search(text, 3))[0] == "Q7186"


def test_auto_falls_back_to_search(demo):
    question = "Where was the Polish chemist who discovered radium born?"
    assert ask(demo, question).answer == "Warsaw"
    assert ask(demo, question, retrieval="link").answer is None
    assert ask(demo, "Where was the Swedish chemist who discovered radium born?").answer is None


@pytest.mark.parametrize("question", ["What is the capital of Tarn Isle?", "Name the capital of Tarn Isle."])
def test_search_does_not_answer_for_a_missing_subject(memory, question):
    put(memory, "port", "Oldport", facts(type="city", country="Tarn Isle"), description="capital of Tarn Isle")
    assert ask(memory, question).answer is None


def test_search_alone_answers(demo):
    assert ask(demo, "Where was Albert Einstein born?", retrieval="search").answer == "Ulm"


def test_neighbours_are_of_a_kind(demo):
    neighbours = demo.neighbours("Q183", 3).entities
    assert all(ask(demo, "What is its capital?", entities=[near.id]).answer for near in neighbours)
    assert "Q183" not in [near.id for near in neighbours]
    assert [near.score for near in neighbours] == sorted((near.score for near in neighbours), reverse=True)


def test_an_empty_store_and_an_entity_without_a_kp(memory):
    assert found(memory.search("anything", 5)) == []
    assert ask(memory, "Who owns it?", retrieval="search").reason == "no_entity"
    put(memory, "bare", "Bare Name")
    assert found(memory.neighbours("bare", 5)) == []


def test_the_index_follows_every_write(memory):
    put(memory, "a", "Gorse Farm", facts(product="cheese"))
    put(memory, "b", "Heath Lodge", facts(product="honey"))
    assert found(memory.search("honey", 2)) == ["b", "a"]
    patch(memory, "a", set=facts(product="honey"))
    patch(memory, "b", set=facts(product="cheese"))
    assert found(memory.search("honey", 5)) == ["a", "b"]
    memory.write(Delete("a")).result()
    assert found(memory.search("honey", 5)) == ["b"]


@pytest.mark.parametrize("name", ["index.state", "index.vectors"])
@pytest.mark.parametrize("harm", [lambda data: None, lambda data: b"", lambda data: data[:-9] + b"x" + data[-8:]])
def test_a_missing_or_damaged_index_is_rebuilt(tmp_path, name, harm):
    with Memory(Settings(store=tmp_path)) as memory:
        put(memory, "a", "Gorse Farm", facts(product="cheese"))
        put(memory, "b", "Heath Lodge", facts(product="honey"))
        before, file = memory.neighbours("a", 5), memory.store.data / name
    harmed = harm(file.read_bytes())
    file.unlink() if harmed is None else file.write_bytes(harmed)
    with Memory(Settings(store=tmp_path)) as memory:
        assert memory.space.index.saved_sequence == 0
        assert memory.neighbours("a", 5) == before


def test_the_index_turns_approximate_and_agrees_with_a_dictionary(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_index, "EXACT_UP_TO", 1000)
    rng, index, truth = np.random.default_rng(0), VectorIndex(tmp_path, 128, "space"), {}
    for step in range(30):
        vectors = rng.standard_normal((300, 128), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        changes = {b"%d" % rng.integers(2500): vector if rng.random() < 0.8 else None for vector in vectors}
        index.update(changes)
        truth = {entity: vector for entity, vector in (truth | changes).items() if vector is not None}
        if step % 7 == 6:
            index.save()
            index = VectorIndex(tmp_path, 128, "space")
        assert len(index) == len(truth)
        for entity in list(truth)[:: len(truth) // 5]:
            nearest = [other for other, _ in index.nearest(truth[entity], 10)]
            assert nearest[0] == entity and len(set(nearest) & truth.keys()) == 10
    assert not index.is_exact
    assert len(VectorIndex(tmp_path, 128, "another space")) == 0

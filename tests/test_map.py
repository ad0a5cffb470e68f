import numpy as np
import pytest

from benchmarks.server import eventually
from kpstore.changes import Delete
from service.commands.serve import DEMO
from service.web import tsne
from service.web.kp_map import KpMap
from service.web.suggestions import suggest
from tests.helpers import ask, facts, import_text, put


def laid_out(kp_map, relation=None):
    eventually(lambda: kp_map.points(relation, 0).status != "computing", 300)
    return kp_map.points(relation, None)


def same_type_as_nearest(points, types):
    distances = np.linalg.norm(points[:, None] - points, axis=-1) + np.diag(np.full(len(points), np.inf))
    return np.mean(types[distances.argmin(1)] == types)


def test_the_map_groups_types_and_follows_the_store(memory):
    kp_map = KpMap(memory)
    assert (laid_out(kp_map).status, laid_out(kp_map).ids) == ("ready", [])
    import_text(memory, DEMO.read_text())
    first = laid_out(kp_map)
    types = np.array(first.type)
    assert first.types[0] == "human" and len(first.ids) == first.total
    assert same_type_as_nearest(np.c_[first.x, first.y][types >= 0], types[types >= 0]) > 0.8
    assert kp_map.points(None, None, "Q17").labels == ["Japan"]
    assert "Europe" in laid_out(kp_map, "Continent").types

    put(memory, "new", "Ilva Drenn", facts(**{"instance of": "human", "place of birth": "Astwold"}))
    memory.write(Delete("Q64")).result()
    memory.write(Delete("Q937", erase=True)).result()
    after = kp_map.points(None, None)
    assert after.status == "ready" and set(after.ids) ^ set(first.ids) == {"new", "Q64", "Q937"}
    assert after.x[after.ids.index("Q17")] == first.x[first.ids.index("Q17")]
    new, points = after.ids.index("new"), np.c_[after.x, after.y]
    assert after.type[np.argsort(np.linalg.norm(points - points[new], axis=1))[1]] == after.type[new] == 0


def test_the_old_layout_shows_nothing_deleted_while_a_new_one_is_computed(memory):
    put(memory, "gone", "Gone Mill", facts(owner="Ann Reed"))
    kp_map = KpMap(memory)
    assert laid_out(kp_map).ids == ["gone"]
    put(memory, "next", "Next Mill", facts(owner="Tam Orrel"))
    memory.write(Delete("gone", erase=True)).result()
    during = kp_map.points(None, None)
    assert (during.status, during.ids) == ("computing", [])
    assert laid_out(kp_map).ids == ["next"]


def test_an_entity_outside_the_sample_can_be_placed(demo, monkeypatch):
    monkeypatch.setattr("service.web.kp_map.MAX_POINTS", 2)
    kp_map = KpMap(demo)
    sample = laid_out(kp_map)
    assert len(sample.ids) == 2 < sample.total and "Q17" not in sample.ids
    assert kp_map.points(None, None, "Q17").types == ["country"]


def test_points_beyond_the_sample_join_their_cluster():
    random = np.random.default_rng(0)
    types = random.integers(5, size=600)
    vectors = (random.normal(size=(5, 40))[types] + random.normal(size=(600, 40)) / 2).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    placed = tsne.place(vectors[100:], vectors[:100], tsne.fit(vectors[:100]))
    assert same_type_as_nearest(placed, types[100:]) > 0.98
    assert len(np.unique(placed, axis=0)) == len(placed)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_few_equal_vectors_get_places(count):
    points = tsne.fit(np.ones((count, 8), np.float32))
    assert points.shape == (count, 2) and np.abs(points).max() <= 1


def test_suggested_questions_come_from_the_store_and_get_answers(memory):
    import_text(memory, "id,name,listPrice,located in\np1,Velora Pump,40 euros,Hall 2\np2,Brisk Valve,7 euros,Hall 9\n")
    with memory.store.read() as view:
        suggested = suggest(view, memory.space.index.entities())
    assert {ask(memory, question).answer for question in suggested.questions} == {"40 euros", "7 euros"}
    assert "The list price of Velora Pump is 40 euros." in suggested.claims

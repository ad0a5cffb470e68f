"""What the fast paths must keep true. Their speed is for the benchmarks."""

import threading

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from models.engines import Stage, stages_of
from models.engines.buckets import bucket
from models.engines.signatures import signature
from models.engines.stages import stage_builder
from models.engines.torch_engine import TorchEngine
from models.errors import ModelError
from models.pack import Pack
from service import right_of_way
from service.right_of_way import RightOfWay

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
]


@given(st.sampled_from(["rows", "length", "memory", "facts"]), st.integers(1, 100_000))
def test_a_bucket_fits_and_wastes_little(name, size):
    assert size <= bucket(name, size) <= max(32, 1.5 * size)
    assert bucket(name, bucket(name, size)) == bucket(name, size)


def random_inputs(stage, rng, **sizes):
    def array(dtype, shape):
        shape = [sizes.get(size, size) for size in shape]
        return rng.normal(size=shape).astype(dtype) if dtype == "float32" else np.ones(shape, dtype)

    shapes = signature(stage, 512)
    inputs = [array(dtype, shape) for dtype, shape, _ in shapes.inputs]
    return [rng.integers(5, 30_000, inputs[0].shape), *inputs[1:]] if shapes.embeds else inputs


@torch.no_grad()
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("pack_name", ["drafted-small", "trained-small"])
def test_padding_to_a_bucket_changes_no_output(t5, pack_name, device):
    pack, rng = Pack.load(pack_name), np.random.default_rng(0)
    engine, build = (
        TorchEngine(stage_builder(pack, t5), t5, torch.device(device), torch.float32),
        stage_builder(pack, t5),
    )
    for stage in stages_of(pack):
        for length in (11, 5):  # the second meets what the first left in the buffers
            inputs = random_inputs(stage, rng, rows=5, length=length, windows=1, memory=length - 4, facts=length)
            tensors = list(map(torch.from_numpy, inputs))
            expected = build(stage)(t5.shared(tensors[0]) if signature(stage, 512).embeds else tensors[0], *tensors[1:])
            outputs = expected if isinstance(expected, tuple) else [expected]
            for found, wanted in zip(engine.run(stage, *inputs), outputs, strict=True):
                np.testing.assert_allclose(found, wanted.numpy(), atol=5e-3, rtol=1e-3, err_msg=stage)
        assert len(engine._stages[stage].shapes) == 1


def test_running_out_of_memory_halves_the_batch(pack, t5):
    build, most = stage_builder(pack, t5), [2]

    def cramped(stage):
        def check(_, inputs):
            if len(inputs[0]) > most[0]:
                raise torch.OutOfMemoryError

        module = build(stage)
        module.register_forward_pre_hook(check)
        return module

    engine = TorchEngine(cramped, t5, torch.device("cpu"), torch.float32)
    inputs = random_inputs(Stage.STOCK_ENCODE, np.random.default_rng(0), rows=7, length=4)
    [halved], most[0] = engine.run(Stage.STOCK_ENCODE, *inputs), 0
    with pytest.raises(ModelError, match="out of memory"):
        engine.run(Stage.STOCK_ENCODE, *inputs)
    most[0] = 100
    np.testing.assert_allclose(halved, engine.run(Stage.STOCK_ENCODE, *inputs)[0], atol=1e-4)


def test_bulk_work_waits_for_a_question_but_not_for_ever(monkeypatch):
    right = RightOfWay()
    with right.question():
        right.give_way()
        monkeypatch.setattr(right_of_way, "LONGEST_WAIT", 60)
        bulk = threading.Thread(target=right.give_way)
        bulk.start()
        bulk.join(0.05)
        assert bulk.is_alive()
    bulk.join(30)
    assert not bulk.is_alive() and right.is_contended


def test_many_questions_get_what_each_would_get_alone(server, http):
    requests = [
        {"question": "What is the capital of Germany?"},
        {"question": "Who wrote Emma?", "knowledge": "memory"},
        {"question": "Who owns Nowhere Ferry?"},
    ]
    alone = [server.answer(**request) for request in requests]
    assert http.post("/answers", json={"requests": requests * 30}).json()["replies"] == alone * 30


@pytest.mark.parametrize(
    ("requests", "status", "field"),
    [
        ([], 422, "requests"),
        ([{"question": "Why?"}] * 1001, 422, "requests"),
        ([{"question": "Why?"}, {"question": " "}], 422, "requests[1].question"),
        ([{"question": "Why?"}, {"question": "Why?", "entities": ["nobody"]}], 404, "requests[1].entities[0]"),
    ],
)
def test_a_bad_question_among_many_is_named(http, requests, status, field):
    reply = http.post("/answers", json={"requests": requests})
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (status, field)

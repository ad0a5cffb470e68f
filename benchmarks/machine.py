"""What this machine could do at best, to show how much of it the model's passes use."""

import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from benchmarks.common import milliseconds

SIZE = 2048
STREAMED_BYTES = 1 << 29  # far beyond any cache


class Limits(NamedTuple):
    operations: float  # int8, a second
    bandwidth: float  # bytes a second, from memory


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1] if model else platform.processor()


def _operations(threads: int) -> float:
    weight = numpy_helper.from_array(np.ones((SIZE, SIZE), np.int8), "weight")
    x, y = (
        helper.make_tensor_value_info(*io, [SIZE, SIZE]) for io in (("x", TensorProto.UINT8), ("y", TensorProto.INT32))
    )
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "weight"], ["y"])], "product", [x], [y], [weight]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session, given = onnxruntime.InferenceSession(model.SerializeToString(), options), np.ones((SIZE, SIZE), np.uint8)
    return 2 * SIZE**3 * 1000 / min(milliseconds(session.run, None, {"x": given}) for _ in range(10))


def _bandwidth(threads: int) -> float:
    parts = np.array_split(np.ones(STREAMED_BYTES // 8, np.int64), threads)
    with ThreadPoolExecutor(threads) as pool:
        return STREAMED_BYTES * 1000 / min(milliseconds(lambda: list(pool.map(np.max, parts))) for _ in range(5))


def limits(threads: int) -> Limits:
    return Limits(_operations(threads), _bandwidth(threads))

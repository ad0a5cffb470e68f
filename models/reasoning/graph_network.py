"""Scores the edges of a local graph, in the manner of QA-GNN.

An edge begins as the pointer's score and its key slot, joined with its hop's question. Messages then run both
ways along the graph, so a relation gains if it leads to the kind of entity that the rest of the question fits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from models.reader import Heard
from models.reasoning.arrays import HIDDEN, Array, Shapes, Weights, linear, linear_shapes, relu, softmax
from models.reasoning.local_graph import EDGES, Node
from models.slots import KEY

WIDTH, JOINT, ROUNDS = 32, 8, 2
_MARKS = 3


class GraphArrays(NamedTuple):
    asked: Array  # [nodes, KEY.width], the key of each node's hop
    profiles: Array  # [nodes, KEY.width]
    keys: Array  # [nodes, EDGES, KEY.width]
    logits: Array  # [nodes, EDGES]; HIDDEN where there is no edge
    marks: Array  # [nodes, EDGES, _MARKS]: inverse, first hop, last hop
    reaches: Array  # [nodes * EDGES, nodes]; a row sums to 1, or is empty


def shapes() -> Shapes:
    found = linear_shapes("graph.edge", 3 + _MARKS + 2 * JOINT, WIDTH) | linear_shapes("graph.score", WIDTH, 1)
    for name in ("asked", "key", "asked_kind", "kind"):
        found |= linear_shapes(f"graph.{name}", KEY.width, JOINT)
    for at in range(ROUNDS):
        found |= linear_shapes(f"graph.{at}", 4 * WIDTH, WIDTH)
    return found


def as_arrays(nodes: Sequence[Node[Any, Any]], hops: Sequence[Heard]) -> GraphArrays:
    keys, marks, reaches = (np.zeros((len(nodes), EDGES, size), np.float32) for size in (KEY.width, _MARKS, len(nodes)))
    logits = np.full((len(nodes), EDGES), HIDDEN, np.float32)
    for row, node in enumerate(nodes):
        for at, edge in enumerate(node.edges):
            keys[row, at], logits[row, at] = edge.key, edge.logit
            marks[row, at] = edge.inverse, node.hop == 0, node.hop == len(hops) - 1
            reaches[row, at, edge.targets] = 1 / max(1, len(edge.targets))
    asked, profiles = np.stack([hops[node.hop].key[0] for node in nodes]), np.stack([node.profile for node in nodes])
    return GraphArrays(asked, profiles, keys, logits, marks, reaches.reshape(-1, len(nodes)))


def chances(xp: Any, logits: Array) -> Array:
    """-> [nodes, 1 + EDGES]: first the chance that the node has no such fact"""
    return softmax(xp, xp.concatenate([logits[:, :1] * 0, logits], 1))


def edge_logits(xp: Any, weights: Weights, graph: GraphArrays) -> Array:
    """-> [nodes, EDGES]"""
    count = len(graph.logits)

    def ahead(of_nodes: Array) -> Array:
        return (graph.reaches @ of_nodes).reshape(count, EDGES, -1)

    shares, level = chances(xp, graph.logits)[:, 1:, None], graph.logits.clip(-12, 12)[..., None] / 4
    about = linear(weights, "graph.asked", graph.asked)[:, None] * linear(weights, "graph.key", graph.keys)
    kinds = linear(weights, "graph.asked_kind", graph.asked)[:, None] * ahead(
        linear(weights, "graph.kind", graph.profiles)
    )
    joined = xp.concatenate([shares, level, level - level[:, :1], graph.marks, about, kinds], 2)
    edges = relu(linear(weights, "graph.edge", joined))
    for at in range(ROUNDS):
        nodes = (edges * shares).sum(1)
        behind = graph.reaches.T @ (edges * shares).reshape(count * EDGES, -1)
        around = [xp.broadcast_to(state[:, None], edges.shape) for state in (nodes, behind)]
        edges = edges + relu(linear(weights, f"graph.{at}", xp.concatenate([edges, ahead(nodes), *around], 2)))
    return graph.logits + linear(weights, "graph.score", edges)[..., 0]


class Path(NamedTuple):
    steps: list[tuple[int, int]]  # for each hop, a node and its edge; fewer where the graph ends early
    probability: float
    answerable: float  # the probability that any path from its first node answers
    found: float = 0.0  # the sum of its edges' probabilities


def best_paths(nodes: Sequence[Node[Any, Any]], logits: np.ndarray, hops: int) -> list[Path]:
    """From each node to the last hop. Of an edge's several targets, one that goes on is enough."""
    shares, paths = chances(np, logits)[:, 1:].tolist(), [Path([], 0.0, 0.0)] * len(nodes)
    for row, node in reversed(list(enumerate(nodes))):
        end = Path([], 1.0, 1.0) if node.hop == hops - 1 else Path([], 0.0, 0.0)
        rests = [max((paths[t] for t in e.targets), key=lambda path: path.probability, default=end) for e in node.edges]
        if rests:
            own = shares[row]
            best = max(range(len(rests)), key=lambda at: own[at] * rests[at].probability)
            answerable = sum(share * rest.answerable for share, rest in zip(own, rests, strict=False))
            rest = rests[best]
            paths[row] = Path(
                [(row, best), *rest.steps], own[best] * rest.probability, answerable, own[best] + rest.found
            )
    return paths

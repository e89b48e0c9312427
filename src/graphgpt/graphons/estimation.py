"""A step graphon from graphs of one class."""

from collections.abc import Iterable

import numpy as np

from graphgpt.data.graphons import StepGraphon
from graphgpt.graphons.operators import Operator

BINS = 16


def _sort_keys(graph: Operator, method: str) -> np.ndarray:
    """Degrees, or the normalised Laplacian's Fiedler vector, scaled so that the degrees do not bend its order."""
    if method == "degree" or len(graph) < 2:
        return graph.degrees
    scale = np.maximum(graph.degrees, 1e-12) ** -0.5
    return scale * graph.scaled(scale).eigenpairs(2, "largest")[1][:, 1]


def estimate_graphon(graphs: Iterable[Operator], method: str) -> StepGraphon:
    """The mean weight between each two bins of ranks, over all pairs of distinct nodes."""
    weights, pairs = np.zeros((2, BINS, BINS))
    for graph in graphs:
        ranks = np.argsort(np.argsort(_sort_keys(graph, method), kind="stable"))
        members = np.eye(BINS)[BINS * ranks // len(graph)]
        sizes = members.sum(axis=0)
        own = np.stack([members.T @ (graph @ members), np.outer(sizes, sizes) - np.diag(sizes)])
        if method == "spectral":  # the vector's sign is arbitrary, so take the direction that fits the earlier graphs
            so_far = weights / np.maximum(pairs, 1)
            own = min(own, own[:, ::-1, ::-1], key=lambda it: (np.square(it[0] - it[1] * so_far) * (pairs > 0)).sum())
        weights, pairs = weights + own[0], pairs + own[1]
    # Graphs with fewer nodes than bins leave some empty, which take the overall density.
    densities = np.where(pairs > 0, weights / np.maximum(pairs, 1), weights.sum() / max(pairs.sum(), 1))
    return StepGraphon.of_blocks((densities + densities.T) / 2)

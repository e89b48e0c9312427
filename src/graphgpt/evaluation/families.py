"""Whether a graph is of the family that a generator was trained on."""

from collections.abc import Callable, Iterator

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import erfc

from graphgpt.data.graphs import Graphs
from graphgpt.data.structure import skeleton_of

# The benchmark of Martinkus et al. (2022).
_BLOCK_COUNTS, _BLOCK_SIZES, _WITHIN, _BETWEEN = range(2, 6), range(20, 41), 0.3, 0.005
_LEAST_MEAN_P_VALUE = 0.9


def _is_connected(adjacency: csr_array) -> bool:
    return connected_components(adjacency, directed=False, return_labels=False) == 1


def _is_tree(adjacency: csr_array) -> bool:
    return adjacency.nnz == 2 * (adjacency.shape[0] - 1) and _is_connected(adjacency)


def _is_planar(adjacency: csr_array) -> bool:
    return _is_connected(adjacency) and nx.is_planar(nx.Graph(np.transpose(adjacency.nonzero()).tolist()))


def _densities(adjacency: np.ndarray, members: np.ndarray) -> np.ndarray:
    sizes = members.sum(axis=0)
    return members.T @ adjacency @ members / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)


def fit_blocks(adjacency: np.ndarray) -> np.ndarray:
    """Each node's block, one-hot: by the Bethe Hessian's negative eigenvalues (Saade et al. 2014), then likelihood."""
    from sklearn.cluster import KMeans

    degrees = adjacency.sum(axis=1)
    r = np.sqrt(degrees.mean())
    eigenvalues, vectors = np.linalg.eigh(np.diag(r**2 - 1 + degrees) - r * adjacency)
    count = max(int((eigenvalues < 0).sum()), 1)
    members = np.eye(count)[KMeans(count, n_init=5, random_state=0).fit_predict(vectors[:, :count])]
    for _ in range(5):
        density, links = _densities(adjacency, members).clip(1e-6, 1 - 1e-6), adjacency @ members
        gaps = members.sum(axis=0) - members - links
        members = np.eye(count)[(links @ np.log(density) + gaps @ np.log1p(-density)).argmax(axis=1)]
    return members[:, members.any(axis=0)]


def _is_block_model(adjacency: csr_array) -> bool:
    if adjacency.shape[0] > _BLOCK_COUNTS[-1] * _BLOCK_SIZES[-1] or not adjacency.nnz:
        return False
    matrix = adjacency.toarray().astype(float)
    members = fit_blocks(matrix)
    if members.shape[1] not in _BLOCK_COUNTS or any(size not in _BLOCK_SIZES for size in members.sum(axis=0)):
        return False
    density = _densities(matrix, members)
    expected = np.where(np.eye(len(density)), _WITHIN, _BETWEEN)
    wald = np.square(density - expected) / (density * (1 - density) + 1e-6)
    return bool(erfc(np.sqrt(wald / 2)).mean() > _LEAST_MEAN_P_VALUE)


FAMILIES: dict[str, Callable[[csr_array], bool]] = {
    "tree": _is_tree,
    "planar": _is_planar,
    "sbm": _is_block_model,
    "connected": _is_connected,
    "any": lambda adjacency: True,
}


def _memberships(graphs: Graphs, family: str) -> Iterator[bool]:
    return (nodes > 0 and FAMILIES[family](skeleton_of(graphs, i)) for i, nodes in enumerate(graphs.node_counts))


def belong(graphs: Graphs, family: str) -> np.ndarray:
    return np.fromiter(_memberships(graphs, family), bool)


def _describes(graphs: Graphs, family: str) -> bool:
    """Block models are random, so there most graphs must pass, and elsewhere all."""
    return bool(belong(graphs, family).mean() >= 0.75) if family == "sbm" else all(_memberships(graphs, family))


def narrowest_family(graphs: Graphs) -> str:
    return next(family for family in FAMILIES if _describes(graphs, family))

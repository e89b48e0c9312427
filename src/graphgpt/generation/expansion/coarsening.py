"""Random coarsening that keeps a graph's low spectrum: edges of low local variation are contracted (Loukas 2019)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphgpt.generation.expansion.spectra import lowest_eigenpairs
from graphgpt.hashing import derive_keys, mix, uniform
from graphgpt.jit import kernel

_LEAST_REDUCTION, _MOST_REDUCTION = 0.1, 0.3
_SMALL = 16  # nodes, up to which the reduction is always the largest
_PRESERVED = 8
_CONTRACTED = 0.7  # the chance that an edge is contracted when its turn comes


class Level(NamedTuple):
    edges: np.ndarray  # each once, with the lower node first
    parent: np.ndarray  # each node's in the next coarser level


def preserved_basis(nodes: int, edges: np.ndarray) -> np.ndarray:
    eigenvalues, vectors = lowest_eigenpairs(nodes, edges, _PRESERVED, normalised=False)
    return np.ascontiguousarray(vectors * np.where(eigenvalues < 1e-5, 0, np.maximum(eigenvalues, 1e-5) ** -0.5))


@kernel
def local_variations(edges: np.ndarray, weights: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """For each edge, the Frobenius norm of its ends' rows around its own 2 x 2 Laplacian."""
    degrees, costs = np.zeros(len(basis)), np.empty(len(edges))
    for edge in range(len(edges)):
        degrees[edges[edge, 0]] += weights[edge]
        degrees[edges[edge, 1]] += weights[edge]
    for edge in range(len(edges)):
        u, v = edges[edge, 0], edges[edge, 1]
        uu = uv = vv = 0.0
        for i in range(basis.shape[1]):
            uu, uv, vv = uu + basis[u, i] ** 2, uv + basis[u, i] * basis[v, i], vv + basis[v, i] ** 2
        w, du, dv = weights[edge], 2 * degrees[u] - weights[edge], 2 * degrees[v] - weights[edge]
        # The squared norm is the trace of the square of that Laplacian times the rows' Gram matrix.
        square = (du * uu - w * uv) ** 2 + (dv * vv - w * uv) ** 2 + 2 * (du * uv - w * vv) * (dv * uv - w * uu)
        costs[edge] = np.sqrt(max(square, 0))
    return costs


@kernel
def draw_reduction(nodes: int, key: np.uint64) -> float:
    """The share of a level's nodes that the next coarser one is to lack."""
    return _LEAST_REDUCTION + (_MOST_REDUCTION - _LEAST_REDUCTION) * (1 if nodes <= _SMALL else uniform(key, 0))


@kernel
def _match(nodes: int, edges: np.ndarray, by_cost: np.ndarray, key: np.uint64) -> np.ndarray:
    """Each node's parent. A scan that contracts nothing is repeated."""
    share, partner, contracted, scan = draw_reduction(nodes, key), np.arange(nodes), 0, 0
    while not contracted:
        scan += 1
        for edge in by_cost:
            u, v = edges[edge, 0], edges[edge, 1]
            if partner[u] == u and partner[v] == v and uniform(mix(key, scan), edge) < _CONTRACTED:
                partner[u], partner[v], contracted = v, u, contracted + 1
                if contracted >= share * nodes:
                    break
    parent, parents = np.empty(nodes, np.int64), 0
    for node in range(nodes):
        if partner[node] < node:
            parent[node] = parent[partner[node]]
        else:
            parent[node], parents = parents, parents + 1
    return parent


def _contract(
    edges: np.ndarray, weights: np.ndarray, basis: np.ndarray, parent: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sizes, (tails, heads) = np.bincount(parent), parent[edges.T]
    coarse_basis, is_kept = np.zeros((len(sizes), basis.shape[1])), tails != heads
    np.add.at(coarse_basis, parent, basis / np.sqrt(sizes[parent, None]))
    codes = (np.minimum(tails, heads) * len(sizes) + np.maximum(tails, heads))[is_kept]
    distinct = np.unique(codes)
    coarse_weights = np.bincount(distinct.searchsorted(codes), weights[is_kept])
    return np.column_stack(np.divmod(distinct, len(sizes))), coarse_weights, coarse_basis


def _normalised(basis: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """B (B'LB)^(-1/2), with a pseudo-inverse."""
    differences = basis[edges[:, 0]] - basis[edges[:, 1]]
    eigenvalues, vectors = np.linalg.eigh(differences.T * weights @ differences)
    return basis @ (vectors * np.where(eigenvalues < 1e-8, 0, np.maximum(eigenvalues, 1e-8) ** -0.5) @ vectors.T)


def coarsen(edges: np.ndarray, basis: np.ndarray, key: int) -> Iterator[Level]:
    """The levels of a connected simple graph, from itself down to one node, which is its own parent."""
    edges, weights = np.ascontiguousarray(edges, np.int64), np.ones(len(edges))
    while len(edges):
        costs = local_variations(edges, weights, _normalised(basis, edges, weights))
        parent = _match(len(basis), edges, costs.argsort(kind="stable"), derive_keys(key, len(basis))[0])
        yield Level(edges, parent)
        edges, weights, basis = _contract(edges, weights, basis, parent)
    yield Level(edges, np.zeros(1, np.int64))

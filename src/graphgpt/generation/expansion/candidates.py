"""Expansion: the edges that a finer level may have, and the index over them that the network needs.

All graphs of a batch are one disjoint union. The network has a row for each node, then one for each candidate edge,
then one for each of those reversed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, eye_array, triu

from graphgpt.data.graphs import Graphs, offsets, owners
from graphgpt.data.structure import skeleton
from graphgpt.generation.expansion.spectra import lowest_eigenpairs
from graphgpt.hashing import NOISE, PERTURBATION, derive_keys, item_keys, normals, uniforms
from graphgpt.jit import kernel

SIBLINGS, ADJACENT, PERTURBED = range(3)  # how the parents of a candidate's ends are related


@kernel
def _list_triangles(
    ptr: np.ndarray, order: np.ndarray, ends: np.ndarray, reverse: np.ndarray, found: np.ndarray
) -> int:
    """Fills `found`, as far as it reaches, with the rows ij, ik and kj. `order` sorts the rows by their ends."""
    count = 0
    for row in range(len(ends)):
        i, j = ends[row, 0], ends[row, 1]
        ik, jk = ptr[i], ptr[j]
        while ik < ptr[i + 1] and jk < ptr[j + 1]:
            from_i, from_j = ends[order[ik], 1], ends[order[jk], 1]
            if from_i == from_j:
                if count < found.shape[1]:
                    found[0, count], found[1, count], found[2, count] = row, order[ik], reverse[order[jk]]
                count += 1
            ik, jk = ik + (from_i <= from_j), jk + (from_j <= from_i)
    return count


def triangle_index(nodes: int, edges: np.ndarray) -> np.ndarray:
    """For each row ij and each k for which ik and kj are rows too, a column with the numbers of those three."""
    loops, forward = np.arange(nodes), nodes + np.arange(len(edges))
    ends = np.concatenate([np.column_stack([loops, loops]), edges, edges[:, ::-1]])
    ptr, order = offsets(np.bincount(ends[:, 0])), np.argsort(ends[:, 0] * nodes + ends[:, 1])
    rows = ptr, order, ends, np.concatenate([loops, forward + len(edges), forward])
    found = np.empty((3, _list_triangles(*rows, np.empty((3, 0), np.int64))), np.int64)
    _list_triangles(*rows, found)
    return found


@dataclass(frozen=True)
class Expansion:
    coarse: Graphs
    keys: np.ndarray
    parent: np.ndarray
    node_ptr: np.ndarray
    edges: np.ndarray  # the candidates, in order
    relations: np.ndarray

    @classmethod
    def of(cls, coarse: Graphs, parent: np.ndarray, keys: np.ndarray, perturbation: float) -> Self:
        """Siblings are joined, the children of neighbours, and with that chance those of parents two hops apart."""
        adjacency, every = skeleton(coarse), np.arange(len(parent))
        related = (1 + SIBLINGS) * eye_array(adjacency.shape[0], dtype=np.int32) + (1 + ADJACENT) * adjacency
        if perturbation:
            related += (1 + PERTURBED) * ((adjacency @ adjacency).astype(bool) > related.astype(bool))
        children = csr_array((np.ones(len(parent), np.int32), (every, parent)))
        pairs = triu(children @ related @ children.T, 1, "csr").sorted_indices().tocoo()
        node_ptr = offsets(np.bincount(owners(coarse.node_ptr)[parent]))
        own_keys = item_keys(derive_keys(keys, PERTURBATION), node_ptr)
        is_kept = (pairs.data != 1 + PERTURBED) | (uniforms(own_keys[pairs.row], own_keys[pairs.col]) < perturbation)
        edges = np.column_stack([pairs.row, pairs.col]).astype(np.int64)
        return cls(coarse, keys, parent, node_ptr, edges[is_kept], pairs.data[is_kept].astype(np.int64) - 1)

    @property
    def owner(self) -> np.ndarray:
        """The graph of each node, and then of each candidate."""
        of_nodes = owners(self.node_ptr)
        return np.concatenate([of_nodes, of_nodes[self.edges[:, 0]]])

    def noise(self, draw: int) -> np.ndarray:
        """A standard normal number for each node and candidate."""
        keys = derive_keys(derive_keys(self.keys, NOISE), draw)
        edge_ptr = np.searchsorted(self.edges[:, 0], self.node_ptr)
        own = item_keys(keys, self.node_ptr), item_keys(derive_keys(keys, 0), edge_ptr)
        return normals(np.concatenate(own), 1)[:, 0].astype(np.float32)

    def _spectra(self, count: int) -> np.ndarray:
        """For each coarse node and each of the lowest non-trivial eigenpairs: the value, and the node's entry."""
        coarse = self.coarse
        spectra = np.zeros((coarse.node_ptr[-1], count, 2), np.float32)
        for graph in np.flatnonzero(coarse.node_counts > 2):
            first, stop = coarse.node_ptr[graph : graph + 2]
            edges = coarse.edges[coarse.edge_ptr[graph] : coarse.edge_ptr[graph + 1]]
            nodes, known = stop - first, min(count, stop - first - 2)
            values, vectors = lowest_eigenpairs(nodes, edges, 1 + known, normalised=True)
            # Entries of a unit vector shrink as graphs grow, and would be unlike any seen in training.
            spectra[first:stop, :known, 0], spectra[first:stop, :known, 1] = values[1:], vectors[:, 1:] * nodes**0.5
        return spectra

    def inputs(self, reductions: np.ndarray, sizes: np.ndarray, eigenvectors: int, width: int) -> dict[str, np.ndarray]:
        """What the network reads, but for the values to denoise. Without eigenvectors, parents get `width` noise."""
        arrays = {
            "parent": self.parent,
            "edges": self.edges,
            "relations": self.relations,
            "owner": self.owner,
            "triangles": triangle_index(len(self.parent), self.edges),
            "reductions": reductions.astype(np.float32),
            "sizes": sizes.astype(np.float32),
        }
        if not eigenvectors:
            return arrays | {"labels": normals(item_keys(self.keys, self.coarse.node_ptr), width).astype(np.float32)}
        ends = self.coarse.union_edges()
        return arrays | {"spectra": self._spectra(eigenvectors), "coarse_arcs": np.vstack([ends, ends[:, ::-1]])}

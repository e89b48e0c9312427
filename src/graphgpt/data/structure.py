"""Facts about a batch's graphs that follow from their edges, with directions, loops and parallel edges ignored."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from graphgpt.data.graphs import Graphs


def skeleton(graphs: Graphs) -> csr_array:
    """The symmetric 0/1 adjacency matrix of the graphs' disjoint union."""
    ends, nodes = graphs.union_edges(), int(graphs.node_ptr[-1])
    ends = ends[ends[:, 0] != ends[:, 1]]
    arcs = csr_array((np.ones(len(ends), bool), (ends[:, 0], ends[:, 1])), (nodes, nodes))
    return (arcs + arcs.T).astype(np.int32)


def triangles(adjacency: csr_array) -> np.ndarray:
    """How many each node lies in."""
    return (adjacency @ adjacency).multiply(adjacency).sum(axis=1) // 2


def hops_from(adjacency: csr_array, sources: np.ndarray) -> np.ndarray:
    """Each node's distance from the nearest source; infinite if it has no path to one."""
    return dijkstra(adjacency, indices=sources, unweighted=True, min_only=True)

"""Facts about a batch's graphs that follow from their edges, with directions, loops and parallel edges ignored."""

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components, dijkstra

from graphgpt.data.graphs import Graphs, owners
from graphgpt.data.schema import Schema
from graphgpt.hashing import SOURCE_NODE, uniforms


def _adjacency(ends: np.ndarray, nodes: int) -> csr_array:
    """Laid out here, since on a small graph each of SciPy's conversions costs more than all of this."""
    u, v = ends[ends[:, 0] != ends[:, 1]].T
    arcs = np.sort(np.concatenate([u * nodes + v, v * nodes + u]))
    tails, heads = np.divmod(arcs[np.diff(arcs, prepend=-1) > 0], max(nodes, 1))
    return csr_array((np.ones(len(heads), np.int32), heads, tails.searchsorted(np.arange(nodes + 1))), (nodes, nodes))


def skeleton(graphs: Graphs) -> csr_array:
    """The symmetric 0/1 adjacency matrix of the graphs' disjoint union."""
    return _adjacency(graphs.union_edges(), int(graphs.node_ptr[-1]))


def skeleton_of(graphs: Graphs, number: int) -> csr_array:
    """That of one graph."""
    edges = graphs.edges[graphs.edge_ptr[number] : graphs.edge_ptr[number + 1]]
    return _adjacency(edges.astype(np.int64), int(graphs.node_ptr[number + 1] - graphs.node_ptr[number]))


def triangles(adjacency: csr_array) -> np.ndarray:
    """How many each node lies in."""
    return (adjacency @ adjacency).multiply(adjacency).sum(axis=1) // 2


def hops_from(adjacency: csr_array, sources: np.ndarray) -> np.ndarray:
    """Each node's distance from the nearest source; infinite if it has no path to one."""
    return dijkstra(adjacency, indices=sources, unweighted=True, min_only=True)


def random_nodes(graphs: Graphs, keys: np.ndarray) -> np.ndarray:
    return graphs.node_ptr[:-1] + (uniforms(keys, SOURCE_NODE) * graphs.node_counts).astype(int)


def hops_from_random_nodes(graphs: Graphs, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A node for each graph, and each node's distance from that of its graph."""
    sources = random_nodes(graphs, keys)
    return sources, hops_from(skeleton(graphs), sources)


def largest_components(graphs: Graphs) -> Graphs:
    """Of each graph, as a simple undirected graph without attributes whose edges have their lower node first."""
    adjacency, owner = skeleton(graphs), owners(graphs.node_ptr)
    ends = np.column_stack(triu(adjacency, format="csr").sorted_indices().nonzero())
    edge_counts = np.bincount(owner[ends[:, 0]], minlength=len(graphs))
    simple = Graphs.build(Schema(), graphs.node_counts, edge_counts, ends - graphs.node_ptr[owner[ends[:, :1]]])
    component = connected_components(adjacency, directed=False)[1]
    by_size = np.lexsort((-np.bincount(component)[component], owner))
    return simple.with_nodes(component == component[by_size[graphs.node_ptr[owner]]])

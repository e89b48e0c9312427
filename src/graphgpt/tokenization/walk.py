"""Random walks that cover every edge, for a whole batch, in time linear in its size.

An Eulerian path needs all but two nodes to have even degree, so some edges must be walked twice. The fewest
come from a matching, which is cubic. Here a spanning forest settles the parities in one pass, and flipping
short cycles then removes nearly all of the excess. The batch is treated as one disjoint union.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from graphgpt.data.graphs import Graphs
from graphgpt.hashing import EDGE_ORDER, NODE_ORDER, below, mix

STEPS = ("bi", "out", "in", "jump", "repeat")
BI, OUT, IN, JUMP, REPEAT = range(5)
START = -1  # in place of a step, at a graph's first visit
_LONGEST_CYCLE = 12  # flipping longer cycles saves little, and finding them would not be linear


class Walks(NamedTuple):
    """Graph `g` has the visits `ptr[g]:ptr[g + 1]`. Nodes and edges are numbered across the batch."""

    ptr: np.ndarray
    node: np.ndarray
    edge: np.ndarray  # by which the node was reached; -1 at the start and after a jump
    step: np.ndarray
    rank: np.ndarray  # the node's place in its graph's order of first visits
    first: np.ndarray  # whether this is the node's first visit


class _Adjacency(NamedTuple):
    start: np.ndarray
    neighbour: np.ndarray
    edge: np.ndarray


class _Forest(NamedTuple):
    order: np.ndarray  # breadth first, one component after another
    parent: np.ndarray
    edge: np.ndarray  # to the parent; -1 at a root
    depth: np.ndarray


@njit(cache=True, nogil=True)
def _shuffled(ptr: np.ndarray, keys: np.ndarray, stream: int) -> np.ndarray:
    order = np.empty(ptr[-1], np.int32)
    for graph in range(len(keys)):
        key, first = mix(keys[graph], stream), ptr[graph]
        for i in range(ptr[graph + 1] - first):
            j = first + below(key, i, i + 1)
            order[first + i] = order[j]
            order[j] = first + i
    return order


@njit(cache=True, nogil=True)
def _union_edges(node_ptr: np.ndarray, edge_ptr: np.ndarray, edges: np.ndarray) -> np.ndarray:
    ends = np.empty((len(edges), 2), np.int32)
    for graph in range(len(node_ptr) - 1):
        nodes = node_ptr[graph + 1] - node_ptr[graph]
        for edge in range(edge_ptr[graph], edge_ptr[graph + 1]):
            for side in range(2):
                if not 0 <= edges[edge, side] < nodes:
                    raise IndexError("an edge leads to a node that its graph does not have")
                ends[edge, side] = node_ptr[graph] + edges[edge, side]
    return ends


@njit(cache=True, nogil=True)
def _adjacency(ends: np.ndarray, edge_order: np.ndarray, nodes: int) -> _Adjacency:
    start = np.zeros(nodes + 1, np.int32)
    for edge in range(len(ends)):
        start[ends[edge, 0]] += 1
        start[ends[edge, 1]] += 1
    for node in range(nodes):
        start[node + 1] += start[node]
    neighbour, via = np.empty(2 * len(ends), np.int32), np.empty(2 * len(ends), np.int32)
    for edge in edge_order:  # filling each list from its end leaves `start` at its beginning
        for side in range(2):
            node = ends[edge, side]
            start[node] -= 1
            neighbour[start[node]], via[start[node]] = ends[edge, 1 - side], edge
    return _Adjacency(start, neighbour, via)


@njit(cache=True, nogil=True)
def _spanning_forest(adjacency: _Adjacency, node_ptr: np.ndarray, node_order: np.ndarray, circuit: bool) -> _Forest:
    """Each root is where its component's walk starts: for an open walk, at a node of odd degree if possible."""
    start, neighbour, via = adjacency
    nodes = len(node_order)
    order, parent = np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    parent_edge, depth = np.empty(nodes, np.int32), np.full(nodes, -1, np.int32)
    found = 0
    for graph in range(len(node_ptr) - 1):
        for least_parity in range(0 if circuit else 1, -1, -1):
            for i in range(node_ptr[graph], node_ptr[graph + 1]):
                if found == node_ptr[graph + 1]:
                    break
                root = node_order[i]
                if depth[root] >= 0 or (start[root + 1] - start[root]) & 1 < least_parity:
                    continue
                order[found], parent[root], parent_edge[root], depth[root] = root, root, -1, 0
                head, found = found, found + 1
                while head < found:
                    node = order[head]
                    head += 1
                    for arc in range(start[node], start[node + 1]):
                        child = neighbour[arc]
                        if depth[child] < 0:
                            order[found], parent[child], parent_edge[child] = child, node, via[arc]
                            depth[child] = depth[node] + 1
                            found += 1
    return _Forest(order, parent, parent_edge, depth)


@njit(cache=True, nogil=True)
def _even_out(start: np.ndarray, forest: _Forest, edges: int) -> np.ndarray:
    """Marks the forest edges that, walked twice, make every degree even."""
    order, parent, parent_edge, _ = forest
    odd = ((start[1:] - start[:-1]) & 1).astype(np.int8)
    doubled = np.zeros(edges, np.int8)
    for node in order[::-1]:
        if parent_edge[node] >= 0:
            doubled[parent_edge[node]] = odd[node]
            odd[parent[node]] ^= odd[node]
    return doubled


@njit(cache=True, nogil=True)
def _flip_cycles(ends: np.ndarray, edge_order: np.ndarray, forest: _Forest, doubled: np.ndarray) -> None:
    """Where most of a cycle is doubled, doubling the rest instead keeps the parities and is shorter."""
    _, parent, parent_edge, depth = forest
    cycle = np.empty(_LONGEST_CYCLE, np.int32)
    for edge in edge_order:
        u, v = ends[edge, 0], ends[edge, 1]
        if (parent_edge[u] == edge) | (parent_edge[v] == edge):
            continue
        cycle[0], length, doubles = edge, 1, 0
        while u != v and length < _LONGEST_CYCLE:
            if depth[u] < depth[v]:
                u, v = v, u
            cycle[length] = parent_edge[u]
            doubles += doubled[parent_edge[u]]
            u, length = parent[u], length + 1
        if u == v and 2 * doubles > length:
            for i in range(length):
                doubled[cycle[i]] ^= 1


@njit(cache=True, nogil=True)
def _open_ends(forest: _Forest, doubled: np.ndarray) -> None:
    """Lets each walk end away from its root, at the node where that saves the most steps."""
    order, parent, parent_edge, _ = forest
    saving = np.zeros(len(order), np.int32)
    i = 0
    while i < len(order):
        end, best = order[i], 0
        i += 1
        while i < len(order) and parent_edge[order[i]] >= 0:
            node = order[i]
            saving[node] = saving[parent[node]] + 2 * doubled[parent_edge[node]] - 1
            if saving[node] >= best:
                end, best = node, saving[node]
            i += 1
        while parent_edge[end] >= 0:
            doubled[parent_edge[end]] ^= 1
            end = parent[end]


@njit(cache=True, nogil=True)
def _traverse(
    adjacency: _Adjacency, forest: _Forest, doubled: np.ndarray, node_ptr: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hierholzer's algorithm from each root. It yields visits backwards, so they are written from the end."""
    start, neighbour, via = adjacency
    order, _, parent_edge, _ = forest
    passes = doubled + np.int8(1)
    cursor = start[:-1].copy()
    total = len(doubled) + doubled.sum() + (parent_edge < 0).sum()
    nodes, edges = np.empty(total, np.int32), np.empty(total, np.int32)
    stack_nodes, stack_edges = np.empty(total, np.int32), np.empty(total, np.int32)
    ptr = np.zeros(len(node_ptr), np.int64)
    for graph in range(len(node_ptr) - 2, -1, -1):
        ptr[graph + 1] = total
        for i in range(node_ptr[graph + 1] - 1, node_ptr[graph] - 1, -1):
            if parent_edge[order[i]] >= 0:
                continue
            stack_nodes[0], stack_edges[0], top = order[i], -1, 0
            while top >= 0:
                node = stack_nodes[top]
                arc, stop = cursor[node], start[node + 1]
                while arc < stop and passes[via[arc]] == 0:
                    arc += 1
                cursor[node] = arc
                if arc < stop:
                    passes[via[arc]] -= 1
                    top += 1
                    stack_nodes[top], stack_edges[top] = neighbour[arc], via[arc]
                else:
                    total -= 1
                    nodes[total], edges[total] = node, stack_edges[top]
                    top -= 1
    return ptr, nodes, edges


@njit(cache=True, nogil=True)
def _describe(
    ptr: np.ndarray, nodes: np.ndarray, edges: np.ndarray, ends: np.ndarray, directed: np.ndarray, node_count: int
) -> Walks:
    """Types the steps and ranks the nodes. The repeats with which a circuit closes are left out."""
    walked, node_rank = np.zeros(len(ends), np.bool_), np.full(node_count, -1, np.int32)
    step, rank = np.empty(len(nodes), np.int8), np.empty(len(nodes), np.int32)
    first, kept_ptr = np.empty(len(nodes), np.bool_), np.zeros(len(ptr), np.int64)
    kept = 0
    for graph in range(len(ptr) - 1):
        ranked, row = 0, kept
        for visit in range(ptr[graph], ptr[graph + 1]):
            node, edge = nodes[visit], edges[visit]
            if edge < 0:
                row = kept
                kind = JUMP if ranked else START
            else:
                kind = (OUT if ends[edge, 1] == node else IN) if directed[edge] else BI
                kind = REPEAT if walked[edge] else kind
                walked[edge] = True
            is_new = node_rank[node] < 0
            node_rank[node] = ranked if is_new else node_rank[node]
            ranked += is_new
            nodes[row], edges[row], step[row], rank[row], first[row] = (node, edge, kind, node_rank[node], is_new)
            row += 1
            kept = kept if kind == REPEAT else row
        kept_ptr[graph + 1] = kept
    return Walks(kept_ptr, nodes[:kept], edges[:kept], step[:kept], rank[:kept], first[:kept])


def walk_graphs(graphs: Graphs, keys: np.ndarray, circuit: bool = False) -> Walks:
    """A walk for each graph of a batch, fixed by its key, with at most as many visits as nodes and edges."""
    node_ptr, nodes = graphs.node_ptr, int(graphs.node_ptr[-1])
    ends = _union_edges(node_ptr, graphs.edge_ptr, graphs.edges.astype(np.int32))
    edge_order = _shuffled(graphs.edge_ptr, keys, EDGE_ORDER)
    adjacency = _adjacency(ends, edge_order, nodes)
    forest = _spanning_forest(adjacency, node_ptr, _shuffled(node_ptr, keys, NODE_ORDER), circuit)
    doubled = _even_out(adjacency.start, forest, len(ends))
    _flip_cycles(ends, edge_order, forest, doubled)
    if not circuit:
        _open_ends(forest, doubled)
    return _describe(*_traverse(adjacency, forest, doubled, node_ptr), ends, graphs.directed, nodes)

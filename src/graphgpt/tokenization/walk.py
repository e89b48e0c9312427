"""Random walks that cover every edge, for a whole batch, in time linear in its size.

An Eulerian path needs all but two nodes to have even degree, so some edges must be walked twice. The fewest
come from a matching, which is cubic. Here a spanning forest settles the parities in one pass, and flipping
short cycles then removes nearly all of the excess. The batch is treated as one disjoint union.
"""

from typing import NamedTuple

import numpy as np

from graphgpt.data.graphs import Graphs
from graphgpt.hashing import EDGE_ORDER, NODE_ORDER, below, mix
from graphgpt.jit import kernel

STEPS = ("bi", "out", "in", "jump", "repeat")
BI, OUT, IN, JUMP, REPEAT = range(5)
START = -1  # in place of a step, at a graph's first visit
# Flipping longer cycles, or ones with more single edges, saves little, and finding them would not be linear.
_LONGEST_CYCLE, _MOST_SINGLES = 12, 2


class Walks(NamedTuple):
    """Graph `g` has the visits `ptr[g]:ptr[g + 1]`. Nodes and edges are numbered across the batch."""

    ptr: np.ndarray
    node: np.ndarray
    edge: np.ndarray  # by which the node was reached; -1 at the start and after a jump
    step: np.ndarray
    rank: np.ndarray  # the node's place in its graph's order of first visits
    first: np.ndarray  # whether this is the node's first visit


# What is read together lies together, because on a large graph every step is a cache miss.
_START, _STOP = range(2)  # columns of `spans`: a node's part of `arcs`
_NODE, _EDGE, _DEPTH = range(3)  # columns of `arcs` (a neighbour) and of `tree` (the parent; edge -1 at a root)


@kernel
def _shuffled(ptr: np.ndarray, keys: np.ndarray, stream: int) -> np.ndarray:
    order = np.empty(ptr[-1], np.int32)
    for graph in range(len(keys)):
        key, first = mix(keys[graph], stream), ptr[graph]
        for i in range(ptr[graph + 1] - first):
            j = first + below(key, i, i + 1)
            order[first + i] = order[j]
            order[j] = first + i
    return order


@kernel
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


@kernel
def _list_arcs(ends: np.ndarray, edge_order: np.ndarray, spans: np.ndarray, arcs: np.ndarray) -> None:
    for edge in range(len(ends)):
        spans[ends[edge, 0], _STOP] += 1
        spans[ends[edge, 1], _STOP] += 1
    total = 0
    for node in range(len(spans)):
        total += spans[node, _STOP]
        spans[node, _START] = spans[node, _STOP] = total
    for edge in edge_order:
        for side in range(2):
            node = ends[edge, side]
            spans[node, _START] -= 1
            arcs[spans[node, _START], _NODE], arcs[spans[node, _START], _EDGE] = ends[edge, 1 - side], edge


@kernel
def _grow_forest(
    spans: np.ndarray, arcs: np.ndarray, node_ptr: np.ndarray, node_order: np.ndarray, circuit: bool, tree: np.ndarray
) -> np.ndarray:
    """Fills `tree`, and returns the nodes breadth first, one component after another.

    Each root is where its component's walk starts: for an open walk, at a node of odd degree if there is one.
    """
    order, is_found, found = np.empty(len(spans), np.int32), np.zeros(len(spans), np.bool_), 0
    for graph in range(len(node_ptr) - 1):
        for least_parity in range(0 if circuit else 1, -1, -1):
            for i in range(node_ptr[graph], node_ptr[graph + 1]):
                if found == node_ptr[graph + 1]:
                    break
                root = node_order[i]
                if is_found[root] or (spans[root, _STOP] - spans[root, _START]) & 1 < least_parity:
                    continue
                order[found], is_found[root], tree[root, _EDGE], tree[root, _DEPTH] = root, True, -1, 0
                head, found = found, found + 1
                while head < found:
                    node = order[head]
                    head += 1
                    for arc in range(spans[node, _START], spans[node, _STOP]):
                        child = arcs[arc, _NODE]
                        if not is_found[child]:
                            tree[child, _NODE], tree[child, _EDGE] = node, arcs[arc, _EDGE]
                            tree[child, _DEPTH] = tree[node, _DEPTH] + 1
                            order[found], is_found[child] = child, True
                            found += 1
    return order


@kernel
def _even_out(spans: np.ndarray, order: np.ndarray, tree: np.ndarray, doubled: np.ndarray) -> None:
    """Marks the forest edges that, walked twice, make every degree even."""
    odd = np.empty(len(spans), np.int8)
    for node in range(len(spans)):
        odd[node] = (spans[node, _STOP] - spans[node, _START]) & 1
    for node in order[::-1]:
        if tree[node, _EDGE] >= 0:
            doubled[tree[node, _EDGE]] = odd[node]
            odd[tree[node, _NODE]] ^= odd[node]


@kernel
def _flip_cycles(ends: np.ndarray, tree: np.ndarray, doubled: np.ndarray) -> None:
    """Where most of a cycle is doubled, doubling the rest instead keeps the parities and is shorter."""
    cycle = np.empty(_LONGEST_CYCLE, np.int32)
    for edge in range(len(ends)):
        u, v = ends[edge, 0], ends[edge, 1]
        if (tree[u, _EDGE] == edge) | (tree[v, _EDGE] == edge):
            continue
        cycle[0], length, singles = edge, 1, 1
        while u != v and length < _LONGEST_CYCLE and singles <= _MOST_SINGLES:
            if tree[u, _DEPTH] < tree[v, _DEPTH]:
                u, v = v, u
            cycle[length] = tree[u, _EDGE]
            singles += 1 - doubled[cycle[length]]
            u, length = tree[u, _NODE], length + 1
        if u == v and 2 * singles < length:
            for i in range(length):
                doubled[cycle[i]] ^= 1


@kernel
def _open_ends(order: np.ndarray, tree: np.ndarray, doubled: np.ndarray) -> None:
    """Lets each walk end away from its root, at the node where that saves the most steps."""
    saving = np.zeros(len(order), np.int32)
    i = 0
    while i < len(order):
        end, best = order[i], 0
        i += 1
        while i < len(order) and tree[order[i], _EDGE] >= 0:
            node = order[i]
            saving[node] = saving[tree[node, _NODE]] + 2 * doubled[tree[node, _EDGE]] - 1
            if saving[node] >= best:
                end, best = node, saving[node]
            i += 1
        while tree[end, _EDGE] >= 0:
            doubled[tree[end, _EDGE]] ^= 1
            end = tree[end, _NODE]


@kernel
def _traverse(
    spans: np.ndarray, arcs: np.ndarray, order: np.ndarray, tree: np.ndarray, passes: np.ndarray, node_ptr: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hierholzer's algorithm from each root, using up `spans` and each edge's `passes`.

    It yields visits backwards, so they are written from the end. Its stack grows from the start of the same
    arrays, and the two never meet.
    """
    total = 0
    for edge in range(len(passes)):
        total += passes[edge]
    for node in range(len(tree)):
        total += int(tree[node, _EDGE] < 0)
    nodes, edges, ptr = np.empty(total, np.int32), np.empty(total, np.int32), np.zeros(len(node_ptr), np.int64)
    for graph in range(len(node_ptr) - 2, -1, -1):
        ptr[graph + 1] = total
        for i in range(node_ptr[graph + 1] - 1, node_ptr[graph] - 1, -1):
            if tree[order[i], _EDGE] >= 0:
                continue
            nodes[0], edges[0], top = order[i], -1, 0
            while top >= 0:
                node = nodes[top]
                arc, stop = spans[node, _START], spans[node, _STOP]
                while arc < stop and passes[arcs[arc, _EDGE]] == 0:
                    arc += 1
                spans[node, _START] = arc
                if arc < stop:
                    top += 1
                    nodes[top], edges[top] = arcs[arc, _NODE], arcs[arc, _EDGE]
                    passes[edges[top]] -= 1
                else:
                    total -= 1
                    nodes[total], edges[total] = node, edges[top]
                    top -= 1
    return ptr, nodes, edges


@kernel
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
    # NumPy, unlike Numba, asks for huge pages, which make a miss cheaper.
    spans, arcs = np.zeros((nodes, 2), np.int32), np.empty((2 * len(ends), 2), np.int32)
    tree, doubled = np.empty((nodes, 3), np.int32), np.zeros(len(ends), np.int8)
    _list_arcs(ends, _shuffled(graphs.edge_ptr, keys, EDGE_ORDER), spans, arcs)
    order = _grow_forest(spans, arcs, node_ptr, _shuffled(node_ptr, keys, NODE_ORDER), circuit, tree)
    _even_out(spans, order, tree, doubled)
    _flip_cycles(ends, tree, doubled)
    if not circuit:
        _open_ends(order, tree, doubled)
    return _describe(*_traverse(spans, arcs, order, tree, doubled + 1, node_ptr), ends, graphs.directed, nodes)

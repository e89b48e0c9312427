"""Choosing each example's nodes, and finding the edges between them.

The edge that an example asks about is hidden before anything is drawn or counted. A training edge's subgraph is
therefore exactly the one it would have as a test edge, which is not in the graph at all.
"""

from typing import NamedTuple

import numpy as np

from graphgpt.data.adjacency import Adjacency, first_arc_to
from graphgpt.hashing import NEIGHBOURS, below, mix
from graphgpt.jit import inlined, kernel

KINDS = ("ego", "metis", "random-nodes", "random-edges")
EGO, METIS, RANDOM_NODES, RANDOM_EDGES = range(4)
NO_EDGE, ALL_EDGES = -1, -2  # to hide between an example's two anchors, in place of one edge's number


class Partition(NamedTuple):
    """Part `p` has the nodes `members[ptr[p]:ptr[p + 1]]`."""

    part_of: np.ndarray
    ptr: np.ndarray
    members: np.ndarray


@kernel
def hidden_arcs(adjacency: Adjacency, anchors: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """For each example and anchor, the start and length of the run of its arcs that is hidden."""
    ptr, neighbour, edge = adjacency
    gaps = np.zeros((len(anchors), 2, 2), np.int64)
    for example in range(len(anchors)):
        for side in range(2 if hidden[example] != NO_EDGE else 0):
            node, other = anchors[example, side], anchors[example, 1 - side]
            start = first_arc_to(neighbour, ptr[node], ptr[node + 1], other)
            stop = first_arc_to(neighbour, start, ptr[node + 1], other + 1)
            if hidden[example] != ALL_EDGES:
                start = first_arc_to(edge, start, stop, hidden[example])
                stop = start + 1
            gaps[example, side] = start, stop - start
    return gaps


@inlined
def _add(node: int, nodes: np.ndarray, count: int, is_taken: np.ndarray) -> int:
    if is_taken[node]:
        return count
    nodes[count], is_taken[node] = node, True
    return count + 1


@kernel
def _shared_neighbours(adjacency: Adjacency, u: int, v: int, key: np.uint64, sample: np.ndarray) -> int:
    """Counts the common neighbours, and leaves a uniform sample of them in `sample`."""
    ptr, neighbour, _ = adjacency
    i, j, count, last = ptr[u], ptr[v], 0, -1
    while i < ptr[u + 1] and j < ptr[v + 1]:
        a, b = neighbour[i], neighbour[j]
        if a == b and a != last and a != u and a != v:
            place = count if count < len(sample) else below(key, count, count + 1)
            if place < len(sample):
                sample[place] = a
            count, last = count + 1, a
        i += a <= b
        j += b <= a
    return count


@inlined
def _draw_distinct(key: np.uint64, limit: int, wanted: int, drawn: np.ndarray) -> int:
    """Floyd's algorithm: up to `wanted` distinct numbers below `limit`."""
    wanted = min(wanted, limit)
    for i in range(wanted):
        highest = limit - wanted + i
        drawn[i] = below(key, i, highest + 1) if wanted < limit else i
        for j in range(i):
            drawn[i] = highest if drawn[j] == drawn[i] else drawn[i]
    return wanted


@kernel
def choose_nodes(
    adjacency: Adjacency,
    partition: Partition,
    plans: np.ndarray,
    anchors: np.ndarray,
    gaps: np.ndarray,
    keys: np.ndarray,
    shared_first: bool,
    most_nodes: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each example's nodes, anchors first, and how many neighbours its two anchors share.

    An example follows one of the `plans` at random: a kind, a depth, and a fan-out or number of nodes.
    """
    ptr, neighbour, _ = adjacency
    node_ptr, nodes = np.zeros(len(keys) + 1, np.int64), np.empty(len(keys) * most_nodes, np.int64)
    is_taken, shared = np.zeros(len(ptr) - 1, np.bool_), np.zeros(len(keys), np.int64)
    drawn, count = np.empty(plans[:, 2].max(), np.int64), 0
    for example in range(len(keys)):
        key, first = mix(keys[example], NEIGHBOURS), count
        plan = below(key, 0, len(plans))
        kind, depth, size = plans[plan, 0], plans[plan, 1], plans[plan, 2]
        u, v = anchors[example, 0], anchors[example, 1]
        count = _add(v, nodes, _add(u, nodes, count, is_taken), is_taken)
        if shared_first and u != v:
            shared[example] = _shared_neighbours(adjacency, u, v, mix(key, 1), drawn[:size])

        if kind == EGO:
            frontier, stop, taken = first, count, min(shared[example], size)
            for i in range(taken):
                count = _add(drawn[i], nodes, count, is_taken)
            for hop in range(depth):
                for place in range(frontier, stop):
                    node, gap, gap_length, wanted = nodes[place], 0, 0, size
                    if hop == 0:  # the shared neighbours count towards the fan-out, but leave it a third
                        gap, gap_length = gaps[example, place - first, 0], gaps[example, place - first, 1]
                        wanted = max(size - taken, size // 3)
                    arcs = ptr[node + 1] - ptr[node] - gap_length
                    for i in range(_draw_distinct(mix(key, 2 + place - first), arcs, wanted, drawn)):
                        arc = ptr[node] + drawn[i]
                        count = _add(neighbour[arc + gap_length * (arc >= gap)], nodes, count, is_taken)
                frontier, stop = stop, count
        elif kind == METIS:
            for part in (partition.part_of[u], partition.part_of[v]):
                for node in partition.members[partition.ptr[part] : partition.ptr[part + 1]]:
                    count = _add(node, nodes, count, is_taken)
        elif kind == RANDOM_NODES:
            for i in range(_draw_distinct(mix(key, 2), len(is_taken), size, drawn)):
                count = _add(drawn[i], nodes, count, is_taken)
        else:
            for i in range(_draw_distinct(mix(key, 2), len(neighbour), size // 2, drawn)):
                count = _add(np.searchsorted(ptr, drawn[i], "right") - 1, nodes, count, is_taken)
                count = _add(neighbour[drawn[i]], nodes, count, is_taken)

        for place in range(first, count):
            is_taken[nodes[place]] = False
        node_ptr[example + 1] = count
    return node_ptr, nodes[:count], shared


@kernel
def find_arcs(
    adjacency: Adjacency, node_ptr: np.ndarray, nodes: np.ndarray, gaps: np.ndarray, found: np.ndarray
) -> np.ndarray:
    """Writes two local nodes and an arc to `found` for each visible edge within an example; returns the offsets.

    If the last offset is beyond `found`, the caller must try again with that much room.
    """
    ptr, neighbour, _ = adjacency
    local = np.zeros(len(ptr) - 1, np.int32)  # counted from 1
    edge_ptr, count = np.zeros(len(node_ptr), np.int64), 0
    for example in range(len(node_ptr) - 1):
        chosen = nodes[node_ptr[example] : node_ptr[example + 1]]
        for i, node in enumerate(chosen):
            local[node] = i + 1
        for i, node in enumerate(chosen):
            gap, gap_length = (gaps[example, i, 0], gaps[example, i, 1]) if i < 2 else (0, 0)
            start, stop = first_arc_to(neighbour, ptr[node], ptr[node + 1], node), ptr[node + 1]  # from the lower end
            is_hub = stop - start > 16 * len(chosen)  # then searching its list beats reading it
            for j in range(len(chosen) if is_hub else 1):
                first = first_arc_to(neighbour, start, stop, chosen[j]) if is_hub else start
                last = first_arc_to(neighbour, first, stop, chosen[j] + 1) if is_hub else stop
                for arc in range(first, last):
                    other = local[np.uint32(neighbour[arc])]
                    if other and not gap <= arc < gap + gap_length:
                        if count < len(found):
                            found[count, 0], found[count, 1], found[count, 2] = i, other - 1, arc
                        count += 1
        for node in chosen:
            local[node] = 0
        edge_ptr[example + 1] = count
    return edge_ptr


@kernel
def find_edges(adjacency: Adjacency, links: np.ndarray, heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """The number of an edge between each pair, or `NO_EDGE`. Triples must also match in head and relation."""
    ptr, neighbour, edge = adjacency
    numbers = np.full(len(links), NO_EDGE, np.int64)
    for i in range(len(links)):
        u, v = links[i, 0], links[i, 1]
        arc = first_arc_to(neighbour, ptr[u], ptr[u + 1], v)
        while arc < ptr[u + 1] and neighbour[arc] == v and numbers[i] == NO_EDGE:
            if links.shape[1] == 2 or (heads[edge[arc]] == u and relations[edge[arc]] == links[i, 2]):
                numbers[i] = edge[arc]
            arc += 1
    return numbers

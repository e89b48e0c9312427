"""A large graph's neighbour lists in CSR form, whatever the direction of its edges."""

from typing import NamedTuple

import numpy as np

from graphgpt.errors import InputError
from graphgpt.jit import inlined, kernel

MAX_ITEMS = 2**31 - 1  # nodes and edges are numbered in 32 bits


class Adjacency(NamedTuple):
    """Node `u` has the arcs `ptr[u]:ptr[u + 1]`, in order of neighbour and then of edge. A self-loop has one."""

    ptr: np.ndarray
    neighbour: np.ndarray
    edge: np.ndarray


@kernel
def _fill(edges: np.ndarray, adjacency: Adjacency, by_node: np.ndarray, cursors: np.ndarray) -> None:
    """Two counting sorts, which Numba compiles in a tenth of the time of `np.sort`. Both cursors start as `ptr`."""
    for number in range(len(edges)):
        for side in range(1 + (edges[number, 0] != edges[number, 1])):
            node = edges[number, side]
            by_node[cursors[0, node], 0], by_node[cursors[0, node], 1] = edges[number, 1 - side], number
            cursors[0, node] += 1
    for node in range(len(adjacency.ptr) - 1):
        for arc in range(adjacency.ptr[node], adjacency.ptr[node + 1]):
            other = by_node[arc, 0]
            adjacency.neighbour[cursors[1, other]], adjacency.edge[cursors[1, other]] = node, by_node[arc, 1]
            cursors[1, other] += 1


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for writable arrays, and mapped ones are not."""
    view = array.view()
    view.flags.writeable = False
    return view


def build_adjacency(edges: np.ndarray, nodes: int) -> Adjacency:
    if max(nodes, len(edges)) > MAX_ITEMS:
        raise InputError(f"A graph may have at most {MAX_ITEMS:,} nodes and as many edges.")
    if len(edges) and not 0 <= edges.min() <= edges.max() < nodes:
        raise InputError(f"The edges span the nodes {edges.min()} to {edges.max()}, and there are {nodes:,} nodes.")
    ptr = np.zeros(nodes + 1, np.int64)
    for start in range(0, len(edges), 2**22):
        u, v = edges[start : start + 2**22].T
        ptr[1:] += np.bincount(u, minlength=nodes) + np.bincount(v[u != v], minlength=nodes)
    np.cumsum(ptr, out=ptr)
    adjacency = Adjacency(ptr, np.empty(ptr[-1], np.int32), np.empty(ptr[-1], np.int32))
    by_node = np.empty((ptr[-1], 2), np.int32)
    _fill(read_only(np.ascontiguousarray(edges, np.int32)), adjacency, by_node, np.stack([ptr, ptr]))
    return Adjacency(*map(read_only, adjacency))


@inlined
def first_arc_to(neighbour: np.ndarray, start: int, stop: int, node: int) -> int:
    """The first of these arcs that leads to `node` or a later one."""
    while start < stop:
        middle = (start + stop) >> 1
        if neighbour[middle] < node:
            start = middle + 1
        else:
            stop = middle
    return start

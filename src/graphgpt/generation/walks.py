"""What is known of a sample while its rows are chosen, as records that compiled code can change in place."""

from typing import NamedTuple

import numpy as np

from graphgpt.jit import helper


def _record(*names: str) -> np.dtype:
    """One type for all numbers, since a function is compiled again for each mixture."""
    return np.dtype([(name, np.int64) for name in names])


WALK = _record(
    "nodes",
    "edges",
    "here",  # the node of the last complete row
    "target",  # that of the row being chosen; equal to `nodes` if it is new
    "first_index",
    "wanted",  # nodes, or 0 for any number
    "rows",  # the most that there may be, with <eos>
    "given",  # rows that are taken as they are
    "is_overdue",  # the model would have ended, had the molecule been complete
    "has_ended",
)
NODE = _record(
    "row",  # of the first visit
    "links",  # the rest is about atoms: how many more neighbours it may get
    "free",  # valence that is left, with an aromatic bond counted as a single one
    "is_given",
    "is_aromatic",
    "aromatic_bonds",
    "hops",  # these two are scratch space for searches
    "lacks_a_double_bond",
)
EDGE = _record("u", "v", "row", "passes", "bond", "doubled_before")


class Walk(NamedTuple):
    """One sample's part of each array."""

    state: np.record
    nodes: np.ndarray
    edges: np.ndarray
    tokens: np.ndarray  # (rows, slots)


@helper
def find_edge(walk: Walk, u: int, v: int) -> int:
    """The least walked edge between two nodes, or -1."""
    found = -1
    for number in range(walk.state.edges):
        edge = walk.edges[number]
        joins = (edge.u == u and edge.v == v) or (edge.u == v and edge.v == u)
        if joins and (found < 0 or edge.passes < walk.edges[found].passes):
            found = number
    return found

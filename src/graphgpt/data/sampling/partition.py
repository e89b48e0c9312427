"""METIS partitions of a large graph."""

import numpy as np

from graphgpt.data.adjacency import Adjacency
from graphgpt.data.graphs import offsets, owners
from graphgpt.data.sampling.kernels import Partition


def as_partition(part_of: np.ndarray) -> Partition:
    part_of = part_of.astype(np.int64)
    return Partition(part_of, offsets(np.bincount(part_of)), np.argsort(part_of, kind="stable"))


def metis_parts(adjacency: Adjacency, size: int) -> np.ndarray:
    """A part for each node, with about `size` nodes in a part."""
    import pymetis

    nodes, neighbour = len(adjacency.ptr) - 1, adjacency.neighbour
    if nodes < 2 * size:
        return np.zeros(nodes, np.int64)
    owner = owners(adjacency.ptr)
    is_repeat = (np.diff(neighbour, prepend=-1) == 0) & (np.diff(owner, prepend=-1) == 0)
    simple = (neighbour != owner) & ~is_repeat  # METIS takes neither loops nor parallel edges
    lists = pymetis.CSRAdjacency(offsets(np.bincount(owner[simple], minlength=nodes)), neighbour[simple].astype(int))
    parts = pymetis.part_graph(nodes // size, lists, recursive=True, options=pymetis.Options(seed=0))
    return np.array(parts.vertex_part)

"""Weisfeiler-Lehman colours: keys for nodes and graphs that do not depend on the order of the nodes."""

from collections.abc import Iterator

import numpy as np

from graphgpt.data.graphs import Graphs, owners
from graphgpt.hashing import derive_keys, row_keys

_CONSTITUTION = ("element", "charge", "hydrogens")  # with the bonds' ends they name a molecule, stereo aside
_ROUNDS = 4


def _first_colours(graphs: Graphs) -> tuple[np.ndarray, np.ndarray]:
    if graphs.schema.is_molecules:
        columns = [i for i, column in enumerate(graphs.schema.discrete("node")) if column.name in _CONSTITUTION]
        return row_keys(graphs.discrete["node"][:, columns]), np.zeros(len(graphs.edges), np.uint64)
    return row_keys(graphs.discrete["node"], graphs.real["node"]), row_keys(
        graphs.discrete["edge"], graphs.real["edge"]
    )


def refine_colours(graphs: Graphs, rounds: int = _ROUNDS) -> Iterator[np.ndarray]:
    """Each node's colour by its own attributes, and then after each round."""
    (colours, edge_colours), (tails, heads) = _first_colours(graphs), graphs.union_edges().T
    yield colours
    for _ in range(rounds):
        around = np.zeros_like(colours)
        np.add.at(around, heads, derive_keys(colours[tails], edge_colours))
        np.add.at(around, tails, derive_keys(colours[heads], edge_colours + graphs.directed))
        yield (colours := derive_keys(colours, around))


def isomorphism_keys(graphs: Graphs, indices: np.ndarray | None = None) -> np.ndarray:
    """Equal for isomorphic graphs, and for the few others that colours cannot tell apart."""
    keys = [np.empty(0, np.uint64)]
    for chunk in graphs.chunks(indices):
        *_, colours = refine_colours(chunk)
        keys.append(np.zeros(len(chunk), np.uint64))
        np.add.at(keys[-1], owners(chunk.node_ptr), colours)
    return np.concatenate(keys)

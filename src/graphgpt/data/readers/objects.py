"""What PyG and NetworkX objects share when they are one large graph: masks for the split, and no edge twice."""

from collections.abc import Mapping

import numpy as np

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.notes import note
from graphgpt.data.records import Records
from graphgpt.data.splits import TEST, TRAIN, UNUSED, VALID
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, some

MASKS = {"train_mask": TRAIN, "val_mask": VALID, "valid_mask": VALID, "test_mask": TEST}


def _parts(masks: Mapping[str, np.ndarray], nodes: int) -> np.ndarray:
    parts = np.full(nodes, UNUSED, np.int8)
    for name, mask in masks.items():
        if mask.shape[:1] != (nodes,) or not mask.size or not np.isin(mask, (0, 1)).all():
            raise InputError(f"`{name}` must be true or false for each of the {nodes:,} nodes.")
        if mask.size > nodes:
            note(f"the graph: `{name}` holds {mask.size // nodes} splits, of which the first is used")
        chosen = mask.reshape(nodes, -1)[:, 0].astype(bool)
        if len(twice := np.flatnonzero(chosen & (parts != UNUSED) & (parts != MASKS[name]))):
            raise InputError(f"The nodes {some(twice)} are in `{name}` and in another mask. Keep each in one.")
        parts[chosen] = MASKS[name]
    return parts


def _without_copies(graph: Graphs) -> Graphs:
    """Parallel edges stay if their attributes differ."""
    ends = np.where(graph.directed[:, None], graph.edges, np.sort(graph.edges))
    keys = graph.edge_hashes(ends, graph.directed)
    keep = np.sort(np.unique(keys, return_index=True)[1])
    if len(keep) == len(keys):
        return graph
    note(f"the graph: merged {len(keys) - len(keep):,} duplicate edges, which leaves {len(keep):,}")
    return graph.with_edges(keep)


def object_graph(graph: Graphs, nodes: Records, labels: tuple[str, ...], masks: Mapping[str, np.ndarray]) -> GraphStore:
    parts = _parts(masks, len(nodes)) if masks else None
    return GraphStore.of_large_graph(_without_copies(graph), nodes, labels=labels, parts=parts)

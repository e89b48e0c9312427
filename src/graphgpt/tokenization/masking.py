"""Which cells masked-token training hides. A value is hidden at every visit or at none, so none can be copied."""

import numpy as np

from graphgpt.hashing import MASK_CELLS, MASK_RATIO, mix, uniform
from graphgpt.jit import kernel
from graphgpt.options import MaskOptions
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.vocabulary import GRAPH, PAD, Vocabulary


@kernel
def _times(keys: np.ndarray) -> np.ndarray:
    times = np.empty(len(keys), np.float64)
    for i in range(len(keys)):
        times[i] = 0.01 + 0.98 * uniform(keys[i], MASK_RATIO)
    return times


def mask_ratios(keys: np.ndarray, options: MaskOptions) -> tuple[np.ndarray, np.ndarray]:
    """Each example's mask ratio, and masked diffusion's weight: the schedule's slope over the ratio."""
    t, power = _times(keys), options.mask_power
    if options.mask_schedule == "polynomial":
        ratio, slope = 1 - t**power, power * t ** (power - 1)
    elif options.mask_schedule == "cosine":
        ratio, slope = (1 + np.cos(np.pi * t)) / 2, np.pi / 2 * np.sin(np.pi * t)
    else:
        ratio, slope = np.full_like(t, options.mask_ratio), np.ones_like(t)
    return ratio, slope / ratio


@kernel
def _choose(
    tokens: np.ndarray,
    ptr: np.ndarray,
    node: np.ndarray,
    edge: np.ndarray,
    slot_of: np.ndarray,
    first_step_slot: int,
    keys: np.ndarray,
    ratios: np.ndarray,
    whole_nodes: bool,
) -> np.ndarray:
    # Draws are keyed by the row at which a node or edge first appears, which no other graph can affect.
    node_row, edge_row = np.full(node.max() + 1, -1), np.full(edge.max() + 1, -1)
    hidden = np.zeros(tokens.shape, np.bool_)
    for graph in range(len(keys)):
        key, ahead = mix(keys[graph], MASK_CELLS), -1
        for row in range(ptr[graph + 1] - 1, ptr[graph] - 1, -1):
            if node[row] >= 0:
                node_row[node[row]] = row - ptr[graph]
        for row in range(ptr[graph + 1] - 1, ptr[graph] - 1, -1):
            ahead = node_row[node[row]] if node[row] >= 0 else ahead
            if edge[row] >= 0:  # with whole nodes, an edge goes with the node that it first leads to
                edge_row[edge[row]] = ahead if whole_nodes else row - ptr[graph]
        for row in range(ptr[graph], ptr[graph + 1]):
            of_node = node_row[node[row]] if node[row] >= 0 else row - ptr[graph]
            of_edge = edge_row[edge[row]] if edge[row] >= 0 else of_node
            for column in range(tokens.shape[1]):
                token = tokens[row, column]
                if token != PAD and token != GRAPH:
                    slot = slot_of[token] if slot_of[token] >= 0 else column
                    owner = mix(key, of_edge if slot >= first_step_slot else of_node)
                    hidden[row, column] = uniform(owner, 0 if whole_nodes else slot) < ratios[graph]
    return hidden


def choose_cells(
    sequences: Sequences, vocabulary: Vocabulary, keys: np.ndarray, ratios: np.ndarray, whole_nodes: bool
) -> np.ndarray:
    rows = sequences.tokens, sequences.ptr, sequences.node, sequences.edge
    return _choose(*rows, vocabulary.slot_of, vocabulary.columns["step"].start, keys, ratios, whole_nodes)

"""Walks to rows. The short layout is written first; the other two rearrange its cells."""

from collections.abc import Mapping

import numpy as np

from graphgpt.data.graphs import offsets
from graphgpt.data.schema import Level
from graphgpt.hashing import INDICES, below, mix
from graphgpt.jit import kernel
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.vocabulary import EOS, FIRST_VALUE, GRAPH, NONE, PAD, Vocabulary
from graphgpt.tokenization.walk import BI, REPEAT, Walks


@kernel
def node_indices(node_ptr: np.ndarray, keys: np.ndarray, scope: int, cyclic: bool, random: bool) -> np.ndarray:
    """At `node_ptr[g] + k`, the index of the k-th node that graph g's walk meets."""
    indices = np.empty(node_ptr[-1], np.int32)
    pool = np.arange(scope if random else 0)
    for graph in range(len(keys)):
        key, first, nodes = mix(keys[graph], INDICES), node_ptr[graph], node_ptr[graph + 1] - node_ptr[graph]
        if random:
            for k in range(nodes):
                drawn = k + below(key, k, scope - k)
                indices[first + k], pool[drawn] = pool[drawn], pool[k]
            for k in range(nodes):  # only these places were touched
                drawn = k + below(key, k, scope - k)
                pool[drawn] = drawn
        else:
            shift = below(key, 0, scope) if cyclic else 0
            for k in range(nodes):
                indices[first + k] = shift + k - (scope if shift + k >= scope else 0)
    return indices


@kernel
def _write_short(
    walks: Walks,
    node_ptr: np.ndarray,
    indices: np.ndarray,
    node_tokens: np.ndarray,
    edge_tokens: np.ndarray,
    graph_tokens: np.ndarray,
    starts: np.ndarray,
    index_slots: int,
    graph_row: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    visit_ptr, visit_node, visit_edge, step, rank, first_visit = walks
    slots, base = len(starts) - 1, starts[1] - starts[0] - FIRST_VALUE
    step_column = index_slots + node_tokens.shape[1]
    graph_column = slots - graph_tokens.shape[1]
    edge_column = graph_column - edge_tokens.shape[1]
    ptr = np.empty(len(visit_ptr), np.int64)
    for graph in range(len(ptr)):
        ptr[graph] = visit_ptr[graph] + (1 + graph_row) * graph
    tokens, first = np.full((ptr[-1], slots), PAD, np.int32), np.zeros(ptr[-1], np.bool_)
    nodes, edges = np.full(ptr[-1], -1, np.int32), np.full(ptr[-1], -1, np.int32)
    for graph in range(len(ptr) - 1):
        row = ptr[graph]
        if graph_row:
            tokens[row, 0] = GRAPH
            for i in range(graph_tokens.shape[1]):
                tokens[row, graph_column + i] = graph_tokens[graph, i]
            row += 1
        for visit in range(visit_ptr[graph], visit_ptr[graph + 1]):
            node, edge, index = visit_node[visit], visit_edge[visit], indices[node_ptr[graph] + rank[visit]]
            if index_slots == 2:
                tokens[row, 0], index = starts[0] + FIRST_VALUE + index // base, index % base
            tokens[row, index_slots - 1] = starts[index_slots - 1] + FIRST_VALUE + index
            for i in range(node_tokens.shape[1]):
                tokens[row, index_slots + i] = node_tokens[node, i]
            if step_column < edge_column:
                tokens[row, step_column] = starts[step_column] + (
                    FIRST_VALUE + step[visit] if step[visit] >= 0 else NONE
                )
            for i in range(edge_tokens.shape[1]):
                tokens[row, edge_column + i] = edge_tokens[edge, i] if edge >= 0 else starts[edge_column + i] + NONE
            nodes[row], edges[row], first[row] = node, edge, first_visit[visit]
            row += 1
        for i in range(slots):
            tokens[row, i] = EOS
    return tokens, ptr, nodes, edges, first


def short_rows(
    walks: Walks,
    node_ptr: np.ndarray,
    indices: np.ndarray,
    tokens: Mapping[Level, np.ndarray],
    vocabulary: Vocabulary,
    graph_row: bool,
) -> Sequences:
    """A row for each visit: the node's index and attributes, then the step that led there."""
    attributes = tokens["node"], tokens["edge"], tokens["graph"]
    index_slots = vocabulary.columns["index"].stop
    return Sequences(*_write_short(walks, node_ptr, indices, *attributes, vocabulary.starts, index_slots, graph_row))


def step_columns(vocabulary: Vocabulary) -> slice:
    """The slots that describe the step into a node: its type, then its edge's attributes."""
    return slice(vocabulary.columns["step"].start, vocabulary.columns["edge"].stop)


def first_rows(sequences: Sequences, nodes: np.ndarray) -> np.ndarray:
    """The rows in which these nodes first appear."""
    rows = np.flatnonzero(sequences.first)
    row_of = np.empty(len(rows), np.int64)
    row_of[sequences.node[rows]] = rows
    return row_of[nodes]


def append_anchors(sequences: Sequences, anchors: np.ndarray, vocabulary: Vocabulary) -> Sequences:
    """After each graph's `<eos>`, the rows of the nodes that it is about, without the steps that led to them."""
    is_stacked = sequences.tokens.shape[1] > 1
    back = np.arange(1 if is_stacked else len(vocabulary.of_role("index")))[::-1]
    copies = (first_rows(sequences, anchors)[..., None] - back).reshape(len(sequences), -1)
    ends, rows = np.repeat(sequences.ptr[1:], copies.shape[1]), np.arange(len(sequences.node))
    source, is_copy = np.insert(rows, ends, copies.ravel()), np.insert(np.zeros(len(rows), bool), ends, True)
    tokens, steps = sequences.tokens[source], step_columns(vocabulary)
    if is_stacked:
        tokens[is_copy, steps] = np.where(tokens[is_copy, steps] == PAD, PAD, vocabulary.starts[steps] + NONE)
    return Sequences(
        tokens,
        sequences.ptr + copies.shape[1] * np.arange(len(sequences.ptr)),
        sequences.node[source],
        np.where(is_copy, -1, sequences.edge[source]),
        sequences.first[source] & ~is_copy,
    )


def _has_step(short: Sequences) -> np.ndarray:
    is_visit = short.node >= 0
    return is_visit & np.roll(is_visit, 1)  # `<eos>` lies between any two walks


def lengthen(short: Sequences, vocabulary: Vocabulary) -> Sequences:
    """The long layout: each step has a row of its own, before that of the node that it leads to."""
    steps, has_step = step_columns(vocabulary), _has_step(short)
    source = np.repeat(np.arange(len(has_step)), 1 + has_step)
    is_step = np.diff(source, append=-1) == 0
    in_steps = np.zeros(short.tokens.shape[1], bool)
    in_steps[steps] = True
    blank = (short.node[source] >= 0)[:, None] & (is_step[:, None] != in_steps)
    return Sequences(
        np.where(blank, PAD, short.tokens[source]),
        offsets(1 + has_step)[short.ptr],
        np.where(is_step, -1, short.node[source]),
        np.where(is_step, short.edge[source], -1),
        short.first[source] & ~is_step,
    )


def prolong(short: Sequences, vocabulary: Vocabulary) -> Sequences:
    """The prolonged layout: one token a row, without what an earlier token has said, and without `bi`."""
    columns, steps = vocabulary.columns, step_columns(vocabulary)
    step = short.tokens[:, steps.start] - vocabulary.starts[steps.start] - FIRST_VALUE
    keep = short.tokens != PAD
    keep[:, columns["node"]] &= short.first[:, None]
    keep[:, steps.start] = _has_step(short) & (step != BI)
    keep[:, columns["edge"]] = ((short.edge >= 0) & (step != REPEAT))[:, None]
    keep[short.ptr[1:] - 1, 1:] = False
    order = np.r_[steps, : steps.start, columns["graph"]]
    row, place = np.nonzero(keep[:, order])
    column = order[place]
    is_index = column == columns["index"].stop - 1
    return Sequences(
        short.tokens[row, column, None],
        offsets(keep.sum(axis=1))[short.ptr],
        np.where(column < steps.start, short.node[row], -1),
        np.where(is_index | (column >= steps.start), short.edge[row], -1),  # the index carries dense edge values
        short.first[row] & is_index,
    )

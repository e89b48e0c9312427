"""Token rows back to the graphs that they were made from, a whole batch at a time."""

from typing import NamedTuple

import numpy as np

from graphgpt.data.graphs import Graphs, offsets, owners
from graphgpt.data.schema import LEVELS
from graphgpt.errors import InputError
from graphgpt.options import Layout
from graphgpt.tokenization.attributes import AttributeCoder
from graphgpt.tokenization.vocabulary import EOS, FIRST_VALUE, GRAPH, NONE, PAD, SPECIALS, Vocabulary
from graphgpt.tokenization.walk import BI, IN, JUMP, OUT, REPEAT, START

Problems = dict[int, str]  # why a sequence is no graph


class _Visits(NamedTuple):
    """Any layout as one line for each visit."""

    owner: np.ndarray
    places: np.ndarray  # of the tokens in their slots' runs
    carrier: np.ndarray  # the row of the node's dense values
    graph_places: np.ndarray  # a line for each sequence


def misplaced(tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """Whether each token cannot stand in its slot before a sequence's end."""
    is_unknown, width = (tokens < 0) | (tokens >= len(vocabulary)), tokens.shape[1]
    slot = vocabulary.slot_of[np.where(is_unknown, PAD, tokens)]
    is_own = (slot >= 0) if width == 1 else (slot == np.arange(width))
    return ~(is_own | (tokens == PAD) | ((tokens == GRAPH) & (np.arange(width) == 0)))


def _misplacements(tokens: np.ndarray, ptr: np.ndarray, vocabulary: Vocabulary) -> Problems:
    is_wrong, ends = misplaced(tokens, vocabulary), ptr[1:] - 1
    is_wrong[ends] = tokens[ends] != EOS
    rows, columns = np.nonzero(is_wrong)
    sequences, firsts = np.unique(owners(ptr)[rows], return_index=True)
    return {
        sequence: f"token {tokens[row, column]} cannot stand in row {row - ptr[sequence]}, slot {column}"
        for sequence, row, column in zip(sequences.tolist(), rows[firsts], columns[firsts], strict=True)
    }


def _gather_visits(tokens: np.ndarray, ptr: np.ndarray, vocabulary: Vocabulary) -> tuple[_Visits, Problems]:
    """A sequence with a problem is left without visits."""
    problems, owner = _misplacements(tokens, ptr, vocabulary), owners(ptr)
    columns, slots = vocabulary.columns, len(vocabulary.slots)
    row, column = np.nonzero((tokens >= len(SPECIALS)) & ~np.isin(owner, list(problems))[:, None])
    token = tokens[row, column].astype(np.int64)
    slot = vocabulary.slot_of[token]
    index_rows = row[slot == 0]
    # A node's tokens stand at or after its index, and those of the step to it at or before.
    is_step = slot >= columns["step"].start
    visit = np.where(is_step, np.searchsorted(index_rows, row), np.searchsorted(index_rows, row, "right") - 1)
    is_of_graph = slot >= columns["graph"].start
    is_stray = ~is_of_graph & (np.append(owner[index_rows], -1)[visit] != owner[row])

    # The visits' lines are followed by one for each graph, which takes the strays too.
    line_owner = np.concatenate([owner[index_rows], np.arange(len(ptr) - 1)])
    line = np.where(is_of_graph | is_stray, len(index_rows) + owner[row], visit)
    places, carrier = np.full((len(line_owner), slots), NONE), np.zeros(len(line_owner), np.int64)
    places[line, slot] = token - vocabulary.starts[slot]
    is_carrier = slot == columns["index"].stop - 1
    carrier[line[is_carrier]] = row[is_carrier]
    lacks_index = (places[: len(index_rows), columns["index"]] < FIRST_VALUE).any(axis=1)
    crowded_lines = np.flatnonzero(np.bincount(line * slots + slot) > 1) // slots
    faults = {
        "the rows hold attributes that belong to no node": owner[row[is_stray]],
        "a node's index is incomplete": owner[index_rows[lacks_index]],
        "the rows give an attribute twice in one visit": line_owner[crowded_lines],
    }
    for problem, sequences in faults.items():
        problems = dict.fromkeys(sequences.tolist(), problem) | problems
    kept = np.flatnonzero(~np.isin(owner[index_rows], list(problems)))
    return _Visits(line_owner[kept], places[kept], carrier[kept], places[len(index_rows) :]), problems


def _number_nodes(visits: _Visits, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Each visit's node, numbered across the batch in the order of first visits, and those first visits."""
    codes = visits.owner
    for slot in range(vocabulary.columns["index"].stop):
        codes = codes * vocabulary.sizes[slot] + visits.places[:, slot]
    _, first_visits, which = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_visits))[which], np.sort(first_visits)


def _steps(visits: _Visits, pairs: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    is_first = np.diff(visits.owner, prepend=-1) > 0
    if vocabulary.of_role("step"):
        written = visits.places[:, vocabulary.columns["step"].start] - FIRST_VALUE
        return np.select([is_first, written < 0], [START, BI], written)
    # A molecule: a step without a bond is a jump, and a bond is listed once.
    is_bonded = ~is_first & (visits.places[:, vocabulary.columns["edge"].start] != NONE)
    steps, bonded = np.select([is_first, is_bonded], [START, REPEAT], JUMP), np.flatnonzero(is_bonded)
    steps[bonded[np.unique(np.sort(pairs[bonded]) @ [len(pairs), 1], return_index=True)[1]]] = BI
    return steps


def decode_sequences(
    tokens: np.ndarray,
    ptr: np.ndarray,
    dense: np.ndarray,
    vocabulary: Vocabulary,
    coder: AttributeCoder,
    layout: Layout,
) -> tuple[Graphs, Problems]:
    """A graph for each sequence of at least one row. Those with a problem get one without nodes."""
    visits, problems = _gather_visits(tokens, ptr, vocabulary)
    nodes, first_visits = _number_nodes(visits, vocabulary)
    pairs = np.column_stack([np.roll(nodes, 1), nodes])
    steps = _steps(visits, pairs, vocabulary)
    new = np.flatnonzero(np.isin(steps, (BI, OUT, IN)))

    lines = visits.places[first_visits], visits.places[new], visits.graph_places
    dense_rows = visits.carrier[first_visits], visits.carrier[new] - (layout == "long"), ptr[:-1]
    dense_parts = np.split(dense, offsets(list(coder.dense_widths.values()))[1:-1], axis=1)
    discrete, real = {}, {}
    for level, places, values, rows in zip(LEVELS, lines, dense_parts, dense_rows, strict=True):
        discrete[level], real[level] = coder.decode(level, places[:, vocabulary.columns[level]], values[rows])
    node_counts, edge_counts = (np.bincount(visits.owner[own], minlength=len(ptr) - 1) for own in (first_visits, new))
    ends = np.where(steps[new, None] == IN, pairs[new, ::-1], pairs[new])
    edges, directed = ends - offsets(node_counts)[visits.owner[new], None], steps[new] != BI
    graphs = Graphs.build(
        coder.schema, node_counts, edge_counts, edges, directed=directed, discrete=discrete, real=real
    )
    return graphs, problems


def decode_rows(
    tokens: np.ndarray, dense: np.ndarray, vocabulary: Vocabulary, coder: AttributeCoder, layout: Layout
) -> Graphs:
    """One graph, with its nodes in the order of their first visits."""
    width = 1 if layout == "prolonged" else len(vocabulary.slots)
    if tokens.ndim != 2 or tokens.shape[1] != width or tokens.dtype.kind not in "iu":
        raise InputError(f"The rows must be integers of shape (rows, {width}), not {tokens.dtype} {tokens.shape}.")
    if dense.dtype.kind not in "fiub":
        raise InputError(f"The dense attributes must be real numbers, not {dense.dtype}.")
    if not len(tokens) or tokens[-1, 0] != EOS:
        raise InputError("The rows do not end with <eos>, so part of the graph is missing.")
    graph, problems = decode_sequences(tokens, np.array([0, len(tokens)]), dense, vocabulary, coder, layout)
    if problems:
        raise InputError(f"{problems[0].capitalize()}. Pass the rows of one graph, as `encode` gives them.")
    return graph

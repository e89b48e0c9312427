"""Token rows back to the graph that they were made from."""

import numpy as np

from graphgpt.data.graphs import Graphs, offsets
from graphgpt.data.schema import LEVELS, Level
from graphgpt.errors import InputError
from graphgpt.options import Layout
from graphgpt.tokenization.attributes import AttributeCoder
from graphgpt.tokenization.vocabulary import EOS, FIRST_VALUE, GRAPH, NONE, PAD, SPECIALS, Vocabulary
from graphgpt.tokenization.walk import BI, IN, JUMP, OUT, REPEAT, START


def _check(tokens: np.ndarray, vocabulary: Vocabulary, layout: Layout) -> None:
    width = 1 if layout == "prolonged" else len(vocabulary.slots)
    if tokens.ndim != 2 or tokens.shape[1] != width or tokens.dtype.kind not in "iu":
        raise InputError(f"The rows must be integers of shape (rows, {width}), not {tokens.dtype} {tokens.shape}.")
    if not len(tokens) or tokens[-1, 0] != EOS:
        raise InputError("The rows do not end with <eos>, so part of the graph is missing.")
    body = tokens[:-1]
    wrong = (body < 0) | (body >= len(vocabulary))
    slot = vocabulary.slot_of[np.where(wrong, PAD, body)]
    wrong |= (body != PAD) & (body != GRAPH) & ((slot < 0) if width == 1 else (slot != np.arange(width)))
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(f"Token {body[row, column]} cannot stand in row {row}, slot {column}.")


def _gather_visits(tokens: np.ndarray, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Any layout as one line of places for each visit, the row of its dense values, and the graph's own places."""
    row, column = np.nonzero(tokens >= len(SPECIALS))
    slot = vocabulary.slot_of[tokens[row, column]]
    place = tokens[row, column] - vocabulary.starts[slot]
    columns = vocabulary.columns
    own = slot >= columns["graph"].start
    graph_places = np.full((1, len(vocabulary.slots)), NONE)
    graph_places[0, slot[own]] = place[own]
    row, slot, place = row[~own], slot[~own], place[~own]

    index_rows = row[slot == 0]
    # A node's tokens stand at or after its index, and those of the step to it at or before.
    is_step = slot >= columns["step"].start
    visit = np.where(is_step, np.searchsorted(index_rows, row), np.searchsorted(index_rows, row, "right") - 1)
    if ((visit < 0) | (visit >= len(index_rows))).any():
        raise InputError("The rows hold attributes that belong to no node.")
    places = np.full((len(index_rows), len(vocabulary.slots)), NONE)
    places[visit, slot] = place
    carriers = row[slot == columns["index"].stop - 1]
    if len(carriers) != len(index_rows):
        raise InputError("The rows hold half of a two-token index.")
    return places, carriers, graph_places


def _steps(places: np.ndarray, pairs: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    if vocabulary.of_role("step"):
        written = places[:, vocabulary.columns["step"].start] - FIRST_VALUE
        steps = np.where(written < 0, BI, written)
    else:  # a molecule: a step without a bond is a jump, and a bond is listed once
        steps = np.full(len(places), REPEAT)
        bonded = np.flatnonzero(places[:, vocabulary.columns["edge"].start] != NONE)
        steps[bonded[np.unique(np.sort(pairs[bonded]), axis=0, return_index=True)[1]]] = BI
        steps[np.setdiff1d(np.arange(len(places)), bonded)] = JUMP
    steps[:1] = START
    return steps


def decode_rows(
    tokens: np.ndarray, dense: np.ndarray, vocabulary: Vocabulary, coder: AttributeCoder, layout: Layout
) -> Graphs:
    """The graph, with its nodes in the order of their first visits."""
    _check(tokens, vocabulary, layout)
    places, carriers, graph_places = _gather_visits(tokens, vocabulary)
    indices = places[:, vocabulary.columns["index"]] @ len(vocabulary) ** np.arange(vocabulary.columns["index"].stop)
    _, first_visits, which = np.unique(indices, return_index=True, return_inverse=True)
    nodes = np.argsort(np.argsort(first_visits))[which]
    first_visits.sort()
    pairs = np.column_stack([np.roll(nodes, 1), nodes])
    steps = _steps(places, pairs, vocabulary)
    new = np.flatnonzero(np.isin(steps, (BI, OUT, IN)))

    lines: dict[Level, np.ndarray] = {"node": places[first_visits], "edge": places[new], "graph": graph_places}
    dense_rows = {"node": carriers[first_visits], "edge": carriers[new] - (layout == "long"), "graph": [0]}
    bounds = offsets(list(coder.dense_widths.values()))
    decoded = {
        level: coder.decode(
            level, lines[level][:, vocabulary.columns[level]], dense[dense_rows[level], bounds[i] : bounds[i + 1]]
        )
        for i, level in enumerate(LEVELS)
    }
    return Graphs.build(
        coder.schema,
        [len(first_visits)],
        [len(new)],
        np.where(steps[new, None] == IN, pairs[new, ::-1], pairs[new]),
        directed=steps[new] != BI,
        discrete={level: matrices[0] for level, matrices in decoded.items()},
        real={level: matrices[1] for level, matrices in decoded.items()},
    )

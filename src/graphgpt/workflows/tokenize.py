"""Shows what the model is given: token rows as text, and a walk as a picture."""

from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import say
from graphgpt.data.graphs import Graphs
from graphgpt.data.sources import Source, load_dataset
from graphgpt.errors import InputError
from graphgpt.options import DataOptions, TokenizeOptions
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import NONE, PAD, Vocabulary

_MOST_NODES_DRAWN = 300


def _format_rows(rows: np.ndarray, vocabulary: Vocabulary) -> str:
    names = vocabulary.names
    if rows.shape[1] == 1:
        slots = [vocabulary.slots[slot].name + "=" if slot >= 0 else "" for slot in vocabulary.slot_of[rows[:, 0]]]
        return " ".join(slot + names[token] for slot, token in zip(slots, rows[:, 0], strict=True))
    blank = {PAD: "", **dict.fromkeys((vocabulary.starts + NONE).tolist(), "-")}
    lines = [
        [slot.name for slot in vocabulary.slots],
        *([blank.get(t, names[t]) for t in row] for row in rows.tolist()),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(" ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _draw_first(path: Path, graph: Graphs, sequences: Sequences, tokenizer: GraphTokenizer) -> None:
    from graphgpt.evaluation.plots import draw_walk

    if not 0 < graph.node_ptr[1] <= _MOST_NODES_DRAWN:
        raise InputError(f"--plot draws 1 to {_MOST_NODES_DRAWN} nodes; the first graph has {graph.node_ptr[1]:,}.")
    rows, vocabulary = sequences[0], tokenizer.vocabulary
    row, column = np.nonzero(vocabulary.slot_of[rows] == vocabulary.columns["index"].stop - 1)
    visits = sequences.node[row]
    names = dict(zip(visits.tolist(), (vocabulary.names[token] for token in rows[row, column]), strict=True))
    if graph.schema.is_molecules:
        elements = graph.schema.columns[0].categories or ()
        names = {node: f"{elements[graph.discrete['node'][node, 0]]}\n{name}" for node, name in names.items()}
    draw_walk(path, graph.edges, visits, [names[node] for node in range(len(names))])
    say(f"Drew the first graph's walk in {path}")


def tokenize(data: Source, **options: Any) -> Sequences:
    """Prints and returns the rows of the first few graphs. The options are those of `TokenizeOptions`."""
    chosen = TokenizeOptions.parse(options)
    store = load_dataset(data, **chosen.only(DataOptions))
    if not len(store):
        raise InputError(f"{store.records.origin} has no graph that can be read.")
    tokenizer = GraphTokenizer.from_graphs(store.graphs, chosen)
    sequences = tokenizer.encode_batch(store, range(min(chosen.limit, len(store))), chosen.seed)
    say(f"{store}; {len(tokenizer.vocabulary):,} tokens")
    for graph, rows in enumerate(sequences):
        smiles = "" if store.smiles is None else f" {store.smiles[graph]}"
        print(f"{store.records.place(store.source_rows[graph])}:{smiles} ({len(rows)} rows)")
        print(_format_rows(rows, tokenizer.vocabulary), end="\n\n")
    if chosen.plot:
        _draw_first(chosen.plot, store.graphs.take(np.array([0])), sequences, tokenizer)
    return sequences

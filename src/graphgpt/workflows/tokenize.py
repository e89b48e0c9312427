"""Shows what the model is given: token rows as text, and a walk as a picture."""

from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import say
from graphgpt.data.graphs import Graphs
from graphgpt.data.pieces import read_top
from graphgpt.data.sampling.defaults import sampler_defaults
from graphgpt.data.sampling.features import model_inputs
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.sources import Source
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.hashing import derive_keys
from graphgpt.options import TokenizeOptions
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import NONE, PAD, Vocabulary
from graphgpt.workflows.tasks.kind import task_kind

_MOST_NODES_DRAWN = 300
_MOLECULES_READ = 1000  # their vocabulary is the same whatever the others are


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


def _first_examples(store: GraphStore, options: TokenizeOptions) -> tuple[Graphs, Graphs, list[str]]:
    """The graphs to fit the tokenizer on, those to show, and a title for each."""
    kind = task_kind(store, options)
    if kind == "graph":
        shown = np.arange(min(options.limit, len(store)))
        smiles = [""] * len(shown) if store.smiles is None else store.smiles.take(shown).to_pylist()
        titles = [f"{store.records.place(store.source_rows[i])} {smiles[i]}".strip() for i in shown]
        return store.graphs, store.graphs.take(shown), titles
    options = sampler_defaults(store, options.with_defaults(task=kind), "cpu")
    sampler = SubgraphSampler(model_inputs(store, options), options)
    shown = np.arange(min(options.limit, len(store.graphs.edges) if kind == "edge" else sampler.node_count))
    links = sampler.links_of(shown) if kind == "edge" else shown[:, None]
    titles = [f"around {' and '.join(store.node_ids.take(link[:2]).to_pylist())}" for link in links]
    return sampler.vocabulary_source(), sampler.sample(links, derive_keys(options.seed, shown)).graphs, titles


def tokenize(data: Source, **options: Any) -> Sequences:
    """Prints and returns the rows of the first few graphs or subgraphs. The options are `TokenizeOptions`."""
    chosen = TokenizeOptions.parse(options)
    if chosen.plot:
        from graphgpt.evaluation.plots import check_picture_format

        check_picture_format(chosen.plot)
    store = read_top(data, chosen, chosen.task in ("edge", "node"), most := max(chosen.limit, _MOLECULES_READ))
    store.records.report(store.errors, "cannot be read and are skipped")
    if not len(store):
        raise InputError(f"{store.records.origin} has no graph that can be read.")
    everything, shown, titles = _first_examples(store, chosen)
    tokenizer = GraphTokenizer.from_graphs(everything, chosen)
    sequences = tokenizer.encode_graphs(shown, derive_keys(chosen.seed, np.arange(len(shown))))
    is_top = store.graphs.schema.is_molecules and len(store.records) == most
    say(f"{store}{f' in its first {most:,} rows' if is_top else ''}; {len(tokenizer.vocabulary):,} tokens")
    for title, rows in zip(titles, sequences, strict=True):
        print(f"{title}: {len(rows)} rows\n{_format_rows(rows, tokenizer.vocabulary)}\n")
    if chosen.plot:
        _draw_first(chosen.plot, shown.take(np.array([0])), sequences, tokenizer)
    return sequences

"""Erdős-Rényi graphs and graphs of graphons, from which a model learns structure alone."""

import re

import numpy as np

from graphgpt.data.graphons import fourier_family
from graphgpt.data.graphs import Graphs, offsets
from graphgpt.data.readers.numbered import class_columns, numbered_records
from graphgpt.data.schema import Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError

DEFAULT_COUNT = 100_000
MAX_COUNT = 10_000_000
_FEWEST_NODES, _MOST_NODES = 4, 100
_DENSITIES = 0.01, 0.15
_CHUNK = 2048
_GRAPHONS, _GRAPHON_NODES = 16, (8, 40)


def _draw(chunk: int) -> Graphs:
    rng = np.random.default_rng(chunk)
    nodes, density = rng.integers(_FEWEST_NODES, _MOST_NODES + 1, _CHUNK), rng.uniform(*_DENSITIES, _CHUNK)
    # In this order, the pairs of n nodes are the first n (n - 1) / 2.
    pairs = np.column_stack(np.tril_indices(_MOST_NODES, -1)).astype(np.uint8)
    counts = nodes * (nodes - 1) // 2
    ptr = offsets(counts)
    chosen = np.flatnonzero(rng.random(ptr[-1], np.float32) < np.repeat(density.astype(np.float32), counts))
    edge_counts = np.diff(np.searchsorted(chosen, ptr))
    return Graphs.build(Schema(), nodes, edge_counts, pairs[chosen - np.repeat(ptr[:-1], edge_counts)])


def _draw_from_graphons(chunk: int) -> Graphs:
    """The graphons take turns, and are the same in every chunk."""
    family = fourier_family("fourier", _GRAPHONS, terms=3, density=0.2, scale=0.3, rng=np.random.default_rng(0))
    rng = np.random.default_rng([1, chunk])
    nodes = rng.integers(*_GRAPHON_NODES, _CHUNK, endpoint=True)
    edges = [family[number % _GRAPHONS].draw_edges(rng.random(size), rng) for number, size in enumerate(nodes)]
    return Graphs.build(Schema(), nodes, list(map(len, edges)), np.concatenate(edges).astype(np.uint8))


KINDS = {"random-graphs": _draw, "graphons": _draw_from_graphons}


def random_graphs(name: str) -> GraphStore:
    """One of `KINDS`, optionally with `:COUNT`. A smaller set is the start of a larger one."""
    kind, _, written = name.partition(":")
    written = written.replace(",", "").replace("_", "") if ":" in name else str(DEFAULT_COUNT)
    if not re.fullmatch(r"\d{1,20}", written) or not 1 <= (count := int(written)) <= MAX_COUNT:
        raise InputError(f"{name} needs a count from 1 to {MAX_COUNT:,}, as in {kind}:5000.")
    chunks = [KINDS[kind](at // _CHUNK).take(np.arange(min(_CHUNK, count - at))) for at in range(0, count, _CHUNK)]
    rows = np.arange(count)
    labels = class_columns(rows[:, None] % _GRAPHONS) if kind == "graphons" else {}
    return GraphStore(
        Graphs.concatenate(chunks), numbered_records(name, "graph", count, labels), rows, labels=tuple(labels)
    )

"""Holding out the edges of a large graph, and the non-edges that they are ranked against."""

import numpy as np

from graphgpt.data.graphs import Graphs
from graphgpt.data.schema import Column
from graphgpt.data.splits import PARTS, TRAIN, random_parts
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import SplitOptions

HELD_OUT = ("valid", "test")


def relation_column(graph: Graphs) -> Column | None:
    """What makes a graph a knowledge graph. On undirected edges it is an attribute like any other."""
    named = [column for column in graph.schema.discrete("edge") if column.name == "relation"]
    return named[0] if named and graph.directed.all() else None


def all_links(graph: Graphs) -> np.ndarray:
    """A row for each edge: its two nodes and, in a knowledge graph, its relation."""
    if (relation := relation_column(graph)) is None:
        return graph.edges
    return np.hstack([graph.edges, graph.discrete["edge"][:, graph.schema.span(relation)]])


def link_codes(links: np.ndarray, nodes: int) -> np.ndarray:
    """One number for each triple, or for each pair whichever way round it is."""
    u, v = links[:, 0].astype(np.int64), links[:, 1].astype(np.int64)
    if links.shape[1] == 2:
        return np.minimum(u, v) * nodes + np.maximum(u, v)
    return (links[:, 2].astype(np.int64) * nodes + u) * nodes + v


def _non_edges(codes: np.ndarray, nodes: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` distinct pairs that are neither loops nor among the sorted `codes`."""
    if nodes**2 <= 8 * (len(codes) + count):  # dense enough to list them all
        pairs = np.column_stack(np.triu_indices(nodes, 1))
    else:
        pairs = rng.integers(nodes, size=(3 * count + 100, 2))
        pairs = pairs[np.unique(link_codes(pairs, nodes), return_index=True)[1]]
    pairs = rng.permutation(pairs[(pairs[:, 0] != pairs[:, 1]) & ~is_among(link_codes(pairs, nodes), codes)])[:count]
    return rng.permuted(pairs, axis=1)


def is_among(codes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return ordered[np.minimum(np.searchsorted(ordered, codes), len(ordered) - 1)] == codes


def link_split_defaults(store: GraphStore) -> dict[str, object]:
    return {"split": "official" if store.links else "random", "valid_fraction": 0.05, "test_fraction": 0.1}


def hold_out_links(store: GraphStore, options: SplitOptions) -> GraphStore:
    """The graph of training edges, with the others in `links`. The options' defaults must be filled in."""
    origin, graph, nodes = store.records.origin, store.graphs, len(store.records)
    if options.split == "scaffold" or options.split_column or options.train_on_valid:
        raise InputError("Edges can only be split at random, or as their dataset splits them (--split official).")
    if options.split == "official":
        if not store.links:
            raise InputError(f"{origin} has no split of its edges. Leave out --split.")
        return store
    valid, test = options.valid_fraction or 0.0, options.test_fraction or 0.0
    links = all_links(graph)
    is_candidate = (links[:, 0] != links[:, 1]) | (links.shape[1] == 3)
    # The arcs between two nodes stay together: one in training would give away another in the test.
    codes, parts = link_codes(links, nodes), np.full(len(links), TRAIN)
    parts[is_candidate] = random_parts(codes[is_candidate], valid, test, options.split_seed)
    if not (is_candidate & (parts == TRAIN)).any():
        raise InputError(f"{origin} has no edge left to train on.")
    held_out = {}
    for name in HELD_OUT:
        chosen = np.flatnonzero(parts == PARTS[name])
        held_out[name] = links[chosen[np.unique(codes[chosen], return_index=True)[1]]].astype(np.int64)
    if links.shape[1] == 2:
        valids, tests = (len(held_out[name]) for name in HELD_OUT)
        negatives = _non_edges(np.sort(codes), nodes, valids + tests, np.random.default_rng(options.split_seed))
        for_validation = len(negatives) * valids // max(valids + tests, 1)
        held_out["valid_negatives"], held_out["test_negatives"] = np.split(negatives, [for_validation])

    training = graph.with_edges(np.flatnonzero(parts == TRAIN))
    return GraphStore.of_large_graph(training, store.records, labels=store.labels, parts=store.parts, links=held_out)

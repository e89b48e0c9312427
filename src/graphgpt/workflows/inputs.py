"""What a trained model is asked about: graphs, or nodes and links of the graph that it was trained on."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphgpt.data.examples import Examples, WholeGraphs
from graphgpt.data.links import HELD_OUT
from graphgpt.data.pieces import read_in_pieces
from graphgpt.data.readers.networks.edge_lists import EDGE_FORMATS
from graphgpt.data.readers.networks.queries import is_whole_graph, read_queries
from graphgpt.data.readers.text import format_of
from graphgpt.data.records import Records
from graphgpt.data.sampling.examples import Links, nodes_to_score
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.sources import Source, read_source
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import DataOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer, warn_of_unknown
from graphgpt.workflows.provenance import Provenance, match_nodes

ROWS_AT_ONCE = 16_384


class Inputs(NamedTuple):
    records: Records
    rows: np.ndarray  # the records that get an output
    examples: Examples
    problems: dict[int, str]  # why the others do not


def accept(store: GraphStore, tokenizer: GraphTokenizer, max_rows: int | None) -> tuple[np.ndarray, dict[int, str]]:
    """The graphs that a model can take, and why each other source row is left out."""
    nodes = store.graphs.node_counts
    rows = tokenizer.most_rows(nodes, store.graphs.edge_counts)
    is_refused = (nodes == 0) | ((nodes > tokenizer.scope) | (rows > max_rows) if max_rows else False)
    refusals = {}
    for graph in np.flatnonzero(is_refused):
        if nodes[graph] > tokenizer.scope:
            reason = f"graph of {nodes[graph]:,} nodes; the model's limit (--scope) is {tokenizer.scope:,}"
        elif nodes[graph]:
            reason = f"graph of up to {rows[graph]:,} rows; the model's limit (--max-rows) is {max_rows:,}"
        else:
            reason = "graph without nodes"
        refusals[int(store.source_rows[graph])] = reason
    return np.flatnonzero(~is_refused), {**store.errors, **refusals}


def require_coordinates(store: GraphStore) -> None:
    if store.is_large_graph or np.isnan(store.graphs.positions).all():
        raise InputError(f"{store.records.origin} has no 3D coordinates. They are read from SDF and CXSMILES.")


def read_graphs(data: Source, options: DataOptions, tokenizer: GraphTokenizer) -> GraphStore:
    store = read_source(data, options, like=tokenizer.schema).as_collection()
    tokenizer.report_unknown(store.graphs)
    return store


def graph_inputs(
    store: GraphStore, tokenizer: GraphTokenizer, max_rows: int | None, only: np.ndarray | None = None
) -> Inputs:
    """Of all records, or `only` of these."""
    accepted, problems = accept(store, tokenizer, max_rows)
    accepted = accepted if only is None else accepted[np.isin(store.source_rows[accepted], only)]
    return Inputs(store.records, store.source_rows[accepted], WholeGraphs(store.graphs, accepted), problems)


def streamed_graph_inputs(
    data: Source, options: DataOptions, tokenizer: GraphTokenizer, max_rows: int | None
) -> Iterator[Inputs]:
    unknown = Counter[str]()
    for store in read_in_pieces(data, options, tokenizer.schema, ROWS_AT_ONCE):
        unknown += tokenizer.count_unknown(store.graphs)
        yield graph_inputs(store, tokenizer, max_rows)
    warn_of_unknown(unknown)


def _answerable(links: np.ndarray) -> np.ndarray:
    return np.flatnonzero((links >= 0).all(axis=1))


def _as_own_edges(store: GraphStore, sampler: SubgraphSampler) -> np.ndarray | None:
    """If this is the model's own edge list without its node table: the nodes' numbers in the model's graph."""
    own = sampler.store
    edges = len(own.graphs.edges) + sum(len(own.links.get(part, ())) for part in HELD_OUT)
    if not len(store.records.names) == 1 < len(own.records.names) or len(store.graphs.edges) != edges:
        return None
    numbers = match_nodes(sampler, store)
    return None if numbers is None or numbers.min() < 0 else numbers


def node_inputs(
    data: Source, options: DataOptions, sampler: SubgraphSampler, provenance: Provenance
) -> Iterator[Inputs]:
    """The listed nodes of the model's own graph, or all nodes of a dataset, which may be another graph."""
    if not options.node_table and not is_whole_graph(data):
        for records, nodes, problems in read_queries(data, sampler.store, 1, ROWS_AT_ONCE):
            yield Inputs(records, rows := _answerable(nodes), nodes_to_score(sampler, nodes[rows, 0]), problems)
        return
    store = read_source(data, options, large=True)
    if not store.is_large_graph:
        raise InputError(f"This model is for the nodes of one graph, and {store.records.origin} is a collection.")
    nodes = np.arange(len(store.records))
    if not provenance.is_of(store):
        own_numbers = _as_own_edges(store, sampler)
        sampler, nodes = (sampler.for_graph(store), nodes) if own_numbers is None else (sampler, own_numbers)
    yield Inputs(store.records, np.arange(len(nodes)), nodes_to_score(sampler, nodes), {})


def link_inputs(data: Source, sampler: SubgraphSampler) -> Iterator[Inputs]:
    width, shape = sampler.link_width, tuple(getattr(data, "shape", []))
    if isinstance(data, str | os.PathLike) and format_of(Path(data)) not in EDGE_FORMATS:
        raise InputError(f"This model scores links, so {data} must be a table with two node ids in each row.")
    if len(shape) == 2 and shape[1] != width and not hasattr(data, "columns"):
        raise InputError(f"The links must have shape (links, {width}), not {shape}. Transpose an edge_index.")
    for records, links, problems in read_queries(data, sampler.store, width, ROWS_AT_ONCE):
        yield Inputs(records, rows := _answerable(links), Links(sampler, links[rows]), problems)

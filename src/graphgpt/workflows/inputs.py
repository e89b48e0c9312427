"""What a trained model is asked about: graphs, or nodes and links of the graph that it was trained on."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphgpt.data.examples import Examples, WholeGraphs
from graphgpt.data.readers.edge_lists import EDGE_FORMATS, read_queries
from graphgpt.data.readers.table import TABLE_FORMATS
from graphgpt.data.readers.text import format_of
from graphgpt.data.records import Records
from graphgpt.data.sampling.examples import Links, nodes_to_score
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.sources import Source, read_source
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import DataOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer


class Inputs(NamedTuple):
    records: Records
    rows: np.ndarray  # the records that get an output
    examples: Examples
    problems: dict[int, str]  # why the others do not


def accept(store: GraphStore, tokenizer: GraphTokenizer, max_rows: int) -> tuple[np.ndarray, dict[int, str]]:
    """The graphs that a model can take, and why each other source row is left out."""
    nodes = store.graphs.node_counts
    rows = tokenizer.most_rows(nodes, store.graphs.edge_counts)
    is_refused = (nodes > tokenizer.scope) | (rows > max_rows)
    refusals = {
        int(
            store.source_rows[graph]
        ): f"graph of {nodes[graph]:,} nodes; the model's limit (--scope) is {tokenizer.scope:,}"
        if nodes[graph] > tokenizer.scope
        else f"graph of up to {rows[graph]:,} rows; the model's limit (--max-rows) is {max_rows:,}"
        for graph in np.flatnonzero(is_refused)
    }
    return np.flatnonzero(~is_refused), {**store.errors, **refusals}


def read_graphs(data: Source, options: DataOptions, tokenizer: GraphTokenizer) -> GraphStore:
    store = read_source(data, options, like=tokenizer.schema)
    if store.is_large_graph:  # here it is one graph of a collection, and its records are not its nodes
        origin = store.records.origin
        store = GraphStore(store.graphs, Records.from_dicts(origin, [{"name": origin}], "graph", 1), np.arange(1))
    tokenizer.report_unknown(store.graphs)
    return store


def graph_inputs(data: Source, options: DataOptions, tokenizer: GraphTokenizer, max_rows: int) -> Inputs:
    store = read_graphs(data, options, tokenizer)
    accepted, problems = accept(store, tokenizer, max_rows)
    return Inputs(store.records, store.source_rows[accepted], WholeGraphs(store.graphs, accepted), problems)


def _is_dataset(data: Source, sampler: SubgraphSampler) -> bool:
    """Whether this stands for the whole graph, rather than listing some of its nodes or links."""
    if not isinstance(data, str | os.PathLike):
        return isinstance(data, GraphStore) or hasattr(data, "edge_index") or hasattr(data, "adjacency")
    path = Path(data).expanduser()
    return not path.is_file() or format_of(path) not in TABLE_FORMATS or path.name == sampler.store.records.origin


def subgraph_inputs(data: Source, options: DataOptions, sampler: SubgraphSampler, about_nodes: bool) -> Inputs:
    """The rows of a table of ids. For nodes, the dataset itself stands for all of them."""
    store, width = sampler.store, 1 if about_nodes else sampler.link_width
    if about_nodes and _is_dataset(data, sampler):
        records = read_source(data, options, large=True).records
        _, links, problems = read_queries(records.text(records.names[0]).to_pylist(), store, width)
    elif not isinstance(data, str | os.PathLike) or format_of(Path(data)) in EDGE_FORMATS:
        records, links, problems = read_queries(data, store, width)
    else:
        raise InputError(f"This model scores links, so {data} must be a table with two node ids in each row.")
    rows = np.flatnonzero((links >= 0).all(axis=1))
    if about_nodes:
        return Inputs(records, rows, nodes_to_score(sampler, links[rows, 0]), problems)
    return Inputs(records, rows, Links(sampler, links[rows], np.full((len(rows), 1), np.nan)), problems)

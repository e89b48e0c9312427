"""GraphML, GML and GEXF: a file as one large graph, and a folder as a collection."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import pyarrow as pa

from graphgpt.data.readers.folders import file_records
from graphgpt.data.readers.markup import read_markup
from graphgpt.data.readers.networks.large_graph import EdgeTable, large_graph
from graphgpt.data.readers.networkx_graphs import read_networkx
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.text import format_of
from graphgpt.data.records import Records, distinct_names
from graphgpt.data.schema import Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import DataOptions


def _labels_are_names(graph: nx.Graph) -> bool:
    """GML and GEXF call a node's name its label."""
    labels = {str(label) for _, label in graph.nodes(data="label") if label is not None}
    return len(labels) == len(graph)


def _records(origin: str, first: list[str], rows: list[tuple[Any, ...]], unit: str) -> Records:
    """Rows that end in a dictionary, under the names `first` and its keys."""
    attributes = Records.from_dicts(origin, [row[-1] for row in rows], unit, 1)
    leading = [pa.array([str(row[i]) for row in rows], pa.string()) for i in range(len(first))]
    names = [*distinct_names(first, attributes.names), *attributes.names]
    return replace(attributes, table=pa.table([*leading, *attributes.table.columns], names=names))


def read_graph_file(path: Path, options: DataOptions) -> GraphStore:
    graph = read_markup(path)
    ids = {node: node for node in graph}
    if _labels_are_names(graph):
        names = {node: values.pop("label") for node, values in graph.nodes.items()}
        if format_of(path) == ".gml":
            ids = names
        elif any(str(node) != str(name) for node, name in names.items()):
            taken = {name for values in graph.nodes.values() for name in values}
            nx.set_node_attributes(graph, names, distinct_names(["name"], taken)[0])
    nodes = _records(path.name, ["id"], [(ids[node], values) for node, values in graph.nodes.items()], "node")
    rows = [(ids[u], ids[v], values) for u, v, values in graph.edges(data=True)]
    edges = _records(path.name, ["source", "target"], rows, "edge")
    options = options.model_copy(update={"directed": graph.is_directed()})
    return large_graph(path.name, {"train": EdgeTable(edges)}, options, nodes)


def read_graph_files(source: Path, files: list[Path], like: Schema | None) -> GraphStore:
    """One file, or those of a folder, as a collection. A graph's own attributes are columns of its record."""
    records, labels = file_records(source, files)
    graphs = [read_markup(file) for file in files]
    is_expected = like is not None and any((c.level, c.name) == ("node", "label") for c in like.columns)
    if not is_expected and all(map(_labels_are_names, graphs)):
        note(f"{records.origin}: each node has a label of its own, which is taken as its name and not as an input")
        for graph in graphs:
            for values in graph.nodes.values():
                del values["label"]
    try:
        store = read_networkx(graphs, records.origin, like)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    names = [*records.names, *distinct_names(store.records.names, records.names)]
    table = pa.table([*records.table.columns, *store.records.table.columns], names=names)
    own = store.labels or tuple(name for name in store.records.names if name in ("label", "class"))
    return replace(store, records=replace(records, table=table), labels=labels or own)

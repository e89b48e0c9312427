"""GraphML, GML and GEXF, read by NetworkX: a file as one large graph, and a folder as a collection."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import pyarrow as pa

from graphgpt.data.readers.folders import file_records
from graphgpt.data.readers.networks.large_graph import EdgeTable, large_graph
from graphgpt.data.readers.networkx_graphs import read_networkx
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.text import format_of, read_bytes, read_text
from graphgpt.data.records import Records, distinct_names
from graphgpt.data.schema import Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import DataOptions

_BOOKKEEPING = ("id", "key", "networkx_key", "viz", "graphics", "LabelGraphics")


def _parse(path: Path) -> nx.Graph:
    if format_of(path) == ".gml":  # NetworkX refuses a repeated edge unless the file announces it
        return nx.parse_gml(re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", read_text(path), count=1), label=None)
    return (nx.read_graphml if format_of(path) == ".graphml" else nx.read_gexf)(io.BytesIO(read_bytes(path)))


def _attributes(graph: nx.Graph) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from (("node", values) for values in graph.nodes.values())
    yield from (("edge", values) for *_, values in graph.edges(data=True))


def _read(path: Path) -> nx.Graph:
    """The file's graph, with default values filled in and without what only says how to draw it."""
    try:
        graph = _parse(path)
    except InputError:
        raise
    except (nx.NetworkXError, ParseError, ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{path} is not a whole {format_of(path)[1:].upper()} file: {error}") from error
    defaults = {level: graph.graph.pop(f"{level}_default", {}) for level in ("node", "edge")}
    graph.graph.pop("mode", None)
    for level, values in _attributes(graph):
        values.update(defaults[level] | values)
        for name in _BOOKKEEPING:
            values.pop(name, None)
    if not len(graph):
        raise InputError(f"{path} has no nodes.")
    return graph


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
    graph = _read(path)
    if _labels_are_names(graph):
        names = {node: values.pop("label") for node, values in graph.nodes.items()}
        if format_of(path) == ".gml":
            graph = nx.relabel_nodes(graph, names)
        elif any(str(node) != str(name) for node, name in names.items()):
            taken = {name for values in graph.nodes.values() for name in values}
            nx.set_node_attributes(graph, names, distinct_names(["name"], taken)[0])
    nodes = _records(path.name, ["id"], list(graph.nodes(data=True)), "node")
    edges = _records(path.name, ["source", "target"], list(graph.edges(data=True)), "edge")
    options = options.model_copy(update={"directed": graph.is_directed()})
    return large_graph(path.name, {"train": EdgeTable(edges)}, options, nodes)


def read_graph_files(source: Path, files: list[Path], like: Schema | None) -> GraphStore:
    """One file, or those of a folder, as a collection. A graph's own attributes are columns of its record."""
    records, labels = file_records(source, files)
    graphs = [_read(file) for file in files]
    is_expected = like is not None and any((c.level, c.name) == ("node", "label") for c in like.columns)
    if not is_expected and all(map(_labels_are_names, graphs)):
        note(f"{records.origin}: each node has a label of its own, which is taken as its name and not as an input")
        for graph in graphs:
            for values in graph.nodes.values():
                del values["label"]
    store = read_networkx(graphs, records.origin, like)
    names = [*records.names, *distinct_names(store.records.names, records.names)]
    table = pa.table([*records.table.columns, *store.records.table.columns], names=names)
    own = store.labels or tuple(name for name in store.records.names if name in ("label", "class"))
    return replace(store, records=replace(records, table=table), labels=labels or own)

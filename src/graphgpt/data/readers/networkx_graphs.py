"""NetworkX graphs.

Node and edge attributes are inputs. A graph's own attributes are columns of its record, to be named as
targets, so that one label cannot leak into the prediction of another; only `graph_attr` is an input.
In one large graph the nodes have the records, and their labels, split and names are no inputs.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa

from graphgpt.data.graphs import Graphs, pair_arcs
from graphgpt.data.readers.attributes import are_names, assemble, is_label, is_outcome, to_matrix
from graphgpt.data.readers.limits import check_attribute_names
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.objects import MASKS, object_graph
from graphgpt.data.records import Records, distinct_names
from graphgpt.data.schema import Level, Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted, some


def _record(attributes: Mapping[Any, Any]) -> dict[str, object]:
    record = {str(name): value for name, value in attributes.items() if name != "graph_attr"}
    if "y" in record:
        try:
            labels = np.ravel(attributes["y"]).tolist()
        except (TypeError, ValueError) as error:
            raise InputError(
                f"`y` must be a label or a flat list of labels, not {quoted(str(record['y']))}."
            ) from error
        del record["y"]
        record |= {"y" if len(labels) == 1 else f"y{i}": label for i, label in enumerate(labels)}
    return record


def _is_node_input(name: str, values: list[Any]) -> bool:
    """In a large graph."""
    texts = [value for value in values if isinstance(value, str)]
    return not (is_outcome(name) or name in MASKS or are_names(len(set(texts)), len(texts)))


def _graphs(
    items: Sequence[Any], is_node_input: Callable[[str, list[Any]], bool], like: Schema | None = None
) -> Graphs:
    edges: list[tuple[int, int]] = []
    edge_ptr = [0]
    attributes: dict[Level, list[Mapping[Any, Any]]] = {"node": [], "edge": [], "graph": []}
    for graph in items:
        place = {node: i for i, node in enumerate(graph)}
        attributes["node"] += graph.nodes.values()
        attributes["graph"].append({name: value for name, value in graph.graph.items() if name == "graph_attr"})
        for source, destination, values in graph.edges(data=True):
            edges.append((place[source], place[destination]))
            attributes["edge"].append(values)
        edge_ptr.append(len(edges))
    check_attribute_names("The graph data", chain(*attributes.values()))
    fields = (
        (level, str(name), [row.get(name) for row in rows])
        for level, rows in attributes.items()
        for name in sorted(set[Any]().union(*rows), key=str)
    )
    matrices = {
        (level, name): to_matrix(level, name, values)
        for level, name, values in fields
        if level != "node" or is_node_input(name, values)
    }
    for column in like.columns if like else ():  # a few graphs may have no edge, or only whole weights
        key = column.level, column.name
        if not attributes[column.level]:
            matrices[key] = np.empty((0, column.width), np.int64)
        if column.real and key in matrices and matrices[key].dtype.kind == "i":
            matrices[key] = matrices[key].astype(np.float32)
    schema, discrete, real = assemble([(*key, matrix) for key, matrix in matrices.items()])
    edge_counts = np.diff(edge_ptr)
    return Graphs.build(
        schema,
        [len(graph) for graph in items],
        edge_counts,
        np.array(edges, np.int64),
        directed=np.repeat([graph.is_directed() for graph in items], edge_counts),
        discrete=discrete,
        real=real,
    )


def read_networkx(items: Sequence[Any], origin: str = "the list of graphs", like: Schema | None = None) -> GraphStore:
    """A collection. What `like` lacks because it comes from a large graph is left out here too."""
    expected = {column.name for column in like.columns if column.level == "node"} if like else set()
    graphs = _graphs(items, lambda name, values: like is None or name in expected or _is_node_input(name, values), like)
    records = Records.from_dicts(origin, [_record(graph.graph) for graph in items], "item", 0)
    labels = tuple(name for name in records.names if name.rstrip("0123456789") == "y")
    return GraphStore(pair_arcs(graphs), records, np.arange(len(items)), labels=labels)


def read_large_networkx(item: Any) -> GraphStore:
    """One large graph, with its nodes in their own order."""
    ids = [str(node) for node in item]
    if len(set(ids)) < len(ids):
        raise InputError(f"Several nodes are written {quoted(Counter(ids).most_common(1)[0][0])}. Rename all but one.")
    rows = [
        {name: value for name, value in _record(values).items() if isinstance(value, str | Number | np.generic)}
        for values in item.nodes.values()
    ]
    own = Records.from_dicts("the graph", rows, "node", 0)
    table = pa.table([pa.array(ids, pa.string()), *own.table.columns], names=distinct_names(["id", *own.names]))
    has_vector_y = any("y" in values for values in item.nodes.values()) and "y" not in own.names
    labels = tuple(name for name in own.names if is_label(name.rstrip("0123456789") if has_vector_y else name))
    masks = {name: np.array([bool(row.get(name)) for row in rows]) for name in MASKS if name in own.names}
    graph = _graphs([item], _is_node_input)
    inputs = {column.name for column in graph.schema.columns if column.level == "node"}
    if names := [name for name in own.names if name not in {*inputs, *labels, *MASKS} and not is_outcome(name)]:
        note(f"the graph: left out of the node attributes, as names: {some(map(quoted, names))}")
    return object_graph(graph, replace(own, table=table), labels, masks)

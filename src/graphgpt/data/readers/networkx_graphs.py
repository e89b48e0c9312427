"""NetworkX graphs.

Node and edge attributes are inputs. A graph's own attributes are columns of its record, to be named as
targets, so that one label cannot leak into the prediction of another; only `graph_attr` is an input.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphgpt.data.graphs import Graphs, pair_arcs
from graphgpt.data.readers.attributes import assemble, to_matrix
from graphgpt.data.records import Records
from graphgpt.data.schema import Level
from graphgpt.data.store import GraphStore


def _record(attributes: Mapping[Any, Any]) -> dict[str, object]:
    record = {str(name): value for name, value in attributes.items() if name != "graph_attr"}
    if "y" in record:
        labels = np.ravel(attributes["y"]).tolist()
        del record["y"]
        record |= {"y" if len(labels) == 1 else f"y{i}": label for i, label in enumerate(labels)}
    return record


def read_networkx(items: Sequence[Any], origin: str = "the list of graphs") -> GraphStore:
    edges: list[tuple[int, int]] = []
    attributes: dict[Level, list[Mapping[Any, Any]]] = {"node": [], "edge": [], "graph": []}
    for graph in items:
        place = {node: i for i, node in enumerate(graph)}
        attributes["node"] += graph.nodes.values()
        attributes["graph"].append({name: value for name, value in graph.graph.items() if name == "graph_attr"})
        for source, destination, values in graph.edges(data=True):
            edges.append((place[source], place[destination]))
            attributes["edge"].append(values)
    schema, discrete, real = assemble(
        [
            (level, str(name), to_matrix(level, name, [row.get(name) for row in rows]))
            for level, rows in attributes.items()
            for name in sorted({name for row in rows for name in row}, key=str)
        ]
    )
    edge_counts = [graph.number_of_edges() for graph in items]
    graphs = Graphs.build(
        schema,
        [len(graph) for graph in items],
        edge_counts,
        np.array(edges, np.int64),
        directed=np.repeat([graph.is_directed() for graph in items], edge_counts),
        discrete=discrete,
        real=real,
    )
    records = Records.from_dicts(origin, [_record(graph.graph) for graph in items], "item", 0)
    labels = tuple(name for name in records.names if name.rstrip("0123456789") == "y")
    return GraphStore(pair_arcs(graphs), records, np.arange(len(items)), labels=labels)

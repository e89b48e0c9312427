"""Zachary's karate club, which comes with NetworkX."""

import numpy as np
import pyarrow as pa

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.attributes import assemble
from graphgpt.data.readers.labels import numbered_records
from graphgpt.data.store import GraphStore


def read_karate() -> GraphStore:
    import networkx as nx

    club = nx.karate_club_graph()
    edges = np.array(list(club.edges(data="weight")))
    schema, discrete, _ = assemble([("edge", "weight", edges[:, 2:])])
    graph = Graphs.build(schema, [len(club)], [len(edges)], edges[:, :2], discrete=discrete)
    labels = {"club": pa.array([name for _, name in club.nodes(data="club")])}
    return GraphStore.of_large_graph(graph, numbered_records("karate", "node", len(club), labels), labels=("club",))

"""Zachary's karate club, which comes with NetworkX, as the usual GCN tutorial has it."""

import numpy as np
import pyarrow as pa

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.numbered import numbered_records
from graphgpt.data.schema import Column, Schema
from graphgpt.data.splits import TEST, TRAIN
from graphgpt.data.store import GraphStore

_TEST_NODES = (0, 8, 9, 12, 15, 19, 21, 24, 26, 27, 32)  # scikit-learn's train_test_split, with 30% and the state 42


def read_karate() -> GraphStore:
    import networkx as nx

    club = nx.karate_club_graph()
    edges, degrees = np.array(club.edges), np.array([[degree] for _, degree in club.degree], np.float32)
    schema = Schema((Column("node", "degree", real=True),))
    graph = Graphs.build(schema, [len(club)], [len(edges)], edges, real={"node": degrees})
    records = numbered_records("karate", "node", len(club), {"club": pa.array([n for _, n in club.nodes(data="club")])})
    parts = np.where(np.isin(np.arange(len(club)), _TEST_NODES), TEST, TRAIN).astype(np.int8)
    return GraphStore.of_large_graph(graph, records, labels=("club",), parts=parts)

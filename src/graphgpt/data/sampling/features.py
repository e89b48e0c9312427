"""Changes to a large graph's attributes before it is sampled."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from graphgpt.data.adjacency import Adjacency
from graphgpt.data.graphs import Graphs
from graphgpt.data.schema import LEVELS, Column, Schema


def without_columns(graphs: Graphs, unwanted: Collection[Column]) -> Graphs:
    schema = Schema(tuple(column for column in graphs.schema.columns if column not in unwanted))

    def kept(matrix: np.ndarray, columns: list[Column]) -> np.ndarray:
        spans = [graphs.schema.span(column) for column in columns]
        is_whole = sum(column.width for column in columns) == matrix.shape[1]
        return matrix if is_whole else np.hstack([matrix[:, :0], *(matrix[:, span] for span in spans)])

    return replace(
        graphs,
        schema=schema,
        discrete={level: kept(graphs.discrete[level], schema.discrete(level)) for level in LEVELS},
        real={level: kept(graphs.real[level], schema.real(level)) for level in LEVELS},
    )


def smooth(features: np.ndarray, adjacency: Adjacency, rounds: int) -> np.ndarray:
    """Each round replaces a node's features by their mean over itself and its neighbours, gaps left out."""
    from scipy.sparse import csr_array

    ptr, neighbour, _ = adjacency
    matrix = csr_array((np.ones(len(neighbour), np.float32), neighbour, ptr), (len(features),) * 2)
    for _ in range(rounds):
        known = np.isfinite(features)
        weights = np.ones((len(features), 1), np.float32) if known.all() else known.astype(np.float32)
        values = np.where(known, features, 0)
        with np.errstate(invalid="ignore"):
            features = (matrix @ values + values) / (matrix @ weights + weights)
    return features

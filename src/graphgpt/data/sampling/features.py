"""Changes to a large graph's attributes before it is sampled."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from graphgpt.data.adjacency import Adjacency
from graphgpt.data.graphs import Graphs
from graphgpt.data.records import fold
from graphgpt.data.schema import LEVELS, Column, Schema
from graphgpt.data.store import GraphStore
from graphgpt.options import SamplerOptions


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


def principal_components(features: np.ndarray, count: int) -> np.ndarray:
    """Columns that leave [0, 1] are standardised first, so that their units do not matter."""
    from sklearn.decomposition import PCA

    has_units = ((features < 0) | (features > 1)).any(axis=0)
    centred = np.nan_to_num(features - np.nanmean(features, axis=0), posinf=0, neginf=0)
    scaled = centred / np.where(has_units, centred.std(axis=0) + 1e-12, 1)
    components = PCA(min(count, *features.shape), random_state=0).fit_transform(scaled)
    return (components / (np.sqrt(np.square(components).mean()) or 1)).astype(np.float32)


def model_inputs(store: GraphStore, options: SamplerOptions) -> GraphStore:
    """The large graph with the attributes that the model is to see."""
    assert store.adjacency is not None
    ignored = set(map(fold, options.ignore))
    unwanted = [c for c in store.graphs.schema.columns if c.level == "graph" or fold(c.name) in ignored]
    graph = without_columns(store.graphs, unwanted)
    features, schema = graph.real["node"], graph.schema
    if features.shape[1] and options.smooth:
        features = smooth(features, store.adjacency, options.smooth)
    if features.shape[1] and options.components:
        features = principal_components(features, options.components)
        others = (column for column in schema.columns if column not in schema.real("node"))
        names = "+".join(column.name for column in schema.real("node"))
        schema = Schema((*others, Column("node", names, real=True, width=features.shape[1])))
    return replace(store, graphs=replace(graph, schema=schema, real={**graph.real, "node": features}))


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

"""Many graphs as a few flat arrays. A whole dataset and one batch have the same form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from graphgpt.data.schema import LEVELS, Level, Schema
from graphgpt.hashing import hash_spans, row_keys
from graphgpt.jit import kernel

if TYPE_CHECKING:
    import networkx as nx
    from torch_geometric.data import Data

PYG_FIELDS: dict[Level, str] = {"node": "x", "edge": "edge_attr", "graph": "graph_attr"}


def offsets(counts: np.ndarray | Sequence[int]) -> np.ndarray:
    ptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=ptr[1:])
    return ptr


def owners(ptr: np.ndarray) -> np.ndarray:
    """For each item, the number of the span that holds it."""
    return np.repeat(np.arange(len(ptr) - 1), np.diff(ptr))


@kernel
def _spans(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ptr = np.zeros(len(starts) + 1, np.int64)
    for span in range(len(starts)):
        ptr[span + 1] = ptr[span] + stops[span] - starts[span]
    items = np.empty(ptr[-1], np.int64)
    for span in range(len(starts)):
        for i in range(ptr[span], ptr[span + 1]):
            items[i] = starts[span] + i - ptr[span]
    return ptr, items


def select_spans(ptr: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets that the chosen spans have when laid end to end, and their items."""
    return _spans(ptr[:-1][indices], ptr[1:][indices])


def take_rows(matrix: np.ndarray, items: np.ndarray) -> np.ndarray:
    return matrix.take(items, axis=0) if matrix.size else np.empty((len(items), *matrix.shape[1:]), matrix.dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Graphs:
    """Graph `g` has the nodes `node_ptr[g]:node_ptr[g + 1]`, and likewise its edges.

    An undirected edge is held once. `edges` counts nodes from 0 within each graph.
    """

    schema: Schema
    node_ptr: np.ndarray
    edge_ptr: np.ndarray
    edges: np.ndarray  # (edges, 2)
    directed: np.ndarray  # (edges,) bool
    discrete: Mapping[Level, np.ndarray]  # (items, columns) integers
    real: Mapping[Level, np.ndarray]  # (items, width) float32
    positions: np.ndarray  # (nodes, 3) float32, NaN where unknown; (nodes, 0) if no graph has any

    @classmethod
    def build(
        cls,
        schema: Schema,
        node_counts: np.ndarray | Sequence[int],
        edge_counts: np.ndarray | Sequence[int],
        edges: np.ndarray,
        *,
        directed: np.ndarray | None = None,
        discrete: Mapping[Level, np.ndarray] | None = None,
        real: Mapping[Level, np.ndarray] | None = None,
        positions: np.ndarray | None = None,
    ) -> Self:
        """Graphs in which whatever is left out is empty."""
        node_ptr, edge_ptr = offsets(node_counts), offsets(edge_counts)
        sizes = dict(zip(LEVELS, (node_ptr[-1], edge_ptr[-1], len(node_counts)), strict=True))
        return cls(
            schema,
            node_ptr,
            edge_ptr,
            edges.reshape(-1, 2),
            np.zeros(sizes["edge"], bool) if directed is None else directed,
            {**{level: np.empty((size, 0), np.uint8) for level, size in sizes.items()}, **(discrete or {})},
            {**{level: np.empty((size, 0), np.float32) for level, size in sizes.items()}, **(real or {})},
            np.empty((sizes["node"], 0), np.float32) if positions is None else positions,
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Graphs"]) -> Self:
        """Parts with one schema, end to end."""
        axes = max(part.positions.shape[1] for part in parts)
        positions = [
            part.positions if part.positions.shape[1] == axes else np.full((part.node_ptr[-1], axes), np.nan)
            for part in parts
        ]
        return cls.build(
            parts[0].schema,
            np.concatenate([part.node_counts for part in parts]),
            np.concatenate([part.edge_counts for part in parts]),
            np.concatenate([part.edges for part in parts]),
            directed=np.concatenate([part.directed for part in parts]),
            discrete={level: np.concatenate([part.discrete[level] for part in parts]) for level in LEVELS},
            real={level: np.concatenate([part.real[level] for part in parts]) for level in LEVELS},
            positions=np.concatenate(positions, dtype=np.float32),
        )

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def node_counts(self) -> np.ndarray:
        return np.diff(self.node_ptr)

    @property
    def edge_counts(self) -> np.ndarray:
        return np.diff(self.edge_ptr)

    def ptr(self, level: Level) -> np.ndarray:
        return self.node_ptr if level == "node" else self.edge_ptr if level == "edge" else np.arange(len(self) + 1)

    def take(self, indices: np.ndarray, with_positions: bool = False) -> "Graphs":
        node_ptr, nodes = select_spans(self.node_ptr, indices)
        edge_ptr, edges = select_spans(self.edge_ptr, indices)
        items = dict(zip(LEVELS, (nodes, edges, indices), strict=True))
        return Graphs(
            self.schema,
            node_ptr,
            edge_ptr,
            take_rows(self.edges, edges),
            take_rows(self.directed, edges),
            {level: take_rows(self.discrete[level], items[level]) for level in LEVELS},
            {level: take_rows(self.real[level], items[level]) for level in LEVELS},
            take_rows(self.positions if with_positions else self.positions[:, :0], nodes),
        )

    def union_edges(self) -> np.ndarray:
        """The edges, with nodes numbered across all the graphs."""
        return self.edges + self.node_ptr[owners(self.edge_ptr), None]

    def with_edges(self, kept: np.ndarray) -> Self:
        """The same graphs with only these edges, whose numbers must be in order."""
        return replace(
            self,
            edge_ptr=np.searchsorted(kept, self.edge_ptr),
            edges=take_rows(self.edges, kept),
            directed=take_rows(self.directed, kept),
            discrete={**self.discrete, "edge": take_rows(self.discrete["edge"], kept)},
            real={**self.real, "edge": take_rows(self.real["edge"], kept)},
        )

    def with_nodes(self, is_kept: np.ndarray) -> "Graphs":
        """The subgraphs that these nodes induce."""
        kept, ends = np.flatnonzero(is_kept), self.union_edges()
        edges = np.flatnonzero(is_kept[ends].all(axis=1))
        graphs, node_ptr = self.with_edges(edges), np.searchsorted(kept, self.node_ptr)
        return replace(
            graphs,
            node_ptr=node_ptr,
            edges=(np.cumsum(is_kept) - 1)[ends[edges]] - node_ptr[owners(graphs.edge_ptr), None],
            discrete={**graphs.discrete, "node": take_rows(self.discrete["node"], kept)},
            real={**graphs.real, "node": take_rows(self.real["node"], kept)},
            positions=take_rows(self.positions, kept),
        )

    def edge_hashes(self, ends: np.ndarray, directed: np.ndarray) -> np.ndarray:
        """Equal for edges with equal attributes and the same given ends and direction."""
        return row_keys(np.column_stack([ends, directed]), self.discrete["edge"], self.real["edge"])

    def chunks(self, indices: np.ndarray | None = None, size: int = 16384) -> Iterator["Graphs"]:
        """All graphs, or these, in pieces small enough to widen in memory."""
        indices = np.arange(len(self)) if indices is None else indices
        return (self.take(indices[start : start + size]) for start in range(0, len(indices), size))

    def content_hashes(self, indices: np.ndarray | None = None) -> np.ndarray:
        """A 64-bit key for each graph, from its edges and attributes in stored order."""
        hashes = [np.empty(0, np.uint64)]
        for chunk in self.chunks(indices):
            hashes.append(chunk.node_counts.astype(np.uint64))
            hash_spans(np.column_stack([chunk.edges, chunk.directed]), chunk.edge_ptr, hashes[-1])
            for level in LEVELS:
                hash_spans(chunk.discrete[level], chunk.ptr(level), hashes[-1])
                hash_spans(chunk.real[level], chunk.ptr(level), hashes[-1])
        return np.concatenate(hashes)

    def _attributes(self, level: Level) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = [{} for _ in self.discrete[level]]
        for column in (*self.schema.discrete(level), *self.schema.real(level)):
            values = (self.real if column.real else self.discrete)[level][:, self.schema.span(column)].tolist()
            for item, value in zip(items, values, strict=True):
                one = column.categories[value[0]] if column.categories else value[0]
                item[column.name] = one if column.width == 1 else value
        return items

    def to_networkx(self, index: int) -> "nx.Graph":
        """One graph, of the simplest class that holds it. Among arcs, an undirected edge is two opposite ones."""
        import networkx as nx

        one = self.take(np.array([index]))
        graph = (nx.MultiDiGraph if one.directed.any() else nx.MultiGraph)()
        graph.graph.update(one._attributes("graph")[0])
        graph.add_nodes_from(enumerate(one._attributes("node")))
        for (u, v), is_arc, attributes in zip(one.edges.tolist(), one.directed, one._attributes("edge"), strict=True):
            is_two_arcs = graph.is_directed() and not is_arc and u != v
            graph.add_edges_from([(u, v, attributes), (v, u, attributes)][: 1 + is_two_arcs])
        simple = (nx.DiGraph if graph.is_directed() else nx.Graph)(graph)
        return simple if simple.number_of_edges() == graph.number_of_edges() else graph

    def to_pyg(self, index: int) -> "Data":
        """One graph, with an undirected edge as two opposite arcs.

        Where a level has both kinds of attribute, the real ones go to `x_real` and so on.
        """
        import torch
        from torch_geometric.data import Data

        graph = self.take(np.array([index]), with_positions=True)
        edges = graph.edges.astype(np.int64)
        two_way = ~graph.directed & (edges[:, 0] != edges[:, 1])
        arcs = np.repeat(np.arange(len(edges)), 1 + two_way)
        is_reverse = np.diff(arcs, prepend=-1) == 0
        fields: dict[str, Any] = {"edge_index": np.where(is_reverse, edges[arcs, ::-1].T, edges[arcs].T)}
        for level, name in PYG_FIELDS.items():
            matrices = [m for m in (graph.discrete[level].astype(np.int64), graph.real[level]) if m.shape[1]]
            for suffix, matrix in zip(("", "_real"), matrices, strict=False):
                fields[name + suffix] = matrix[arcs] if level == "edge" else matrix
        if graph.positions.size and not np.isnan(graph.positions).all():
            fields["pos"] = graph.positions
        tensors = {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in fields.items()}
        data = Data(**tensors, num_nodes=int(graph.node_ptr[1]))
        data._schema = self.schema  # what the codes mean; PyG keeps such a name out of the fields
        return data


def pair_arcs(graphs: Graphs) -> Graphs:
    """Joins opposite arcs with equal attributes into undirected edges. A self-loop is its own opposite."""
    ends = graphs.union_edges()
    is_arc = graphs.directed & (ends[:, 0] != ends[:, 1])
    backward = ends[:, 0] > ends[:, 1]
    keys = graphs.edge_hashes(np.sort(ends), is_arc)

    # In each run of equal keys the forward arcs come first, and the k-th pairs with the k-th backward one.
    order = np.lexsort((backward, keys))
    _, starts, run, sizes = np.unique(keys[order], return_index=True, return_inverse=True, return_counts=True)
    forwards = np.bincount(run, ~backward[order], len(sizes)).astype(np.int64)
    place = np.arange(len(order)) - starts[run] - forwards[run]
    second = np.flatnonzero((place >= 0) & (place < forwards[run]) & is_arc[order])
    pairs = order[np.stack([second - forwards[run[second]], second])]
    keep = np.ones(len(order), bool)
    keep[pairs.max(axis=0)] = is_arc[pairs.min(axis=0)] = False  # the arc listed first stands for the edge
    return replace(graphs, directed=is_arc).with_edges(np.flatnonzero(keep))

"""Subgraphs as a batch that the tokenizer takes, with the attributes that only the sampler can know."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from graphgpt.data.adjacency import read_only
from graphgpt.data.examples import evenly
from graphgpt.data.graphs import Graphs, offsets, owners, take_rows
from graphgpt.data.links import all_links, relation_column
from graphgpt.data.sampling import kernels
from graphgpt.data.sampling.features import model_inputs
from graphgpt.data.sampling.partition import as_partition, metis_parts
from graphgpt.data.sampling.relations import RelationDegrees
from graphgpt.data.schema import Column, Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, some
from graphgpt.hashing import derive_keys
from graphgpt.options import SamplerOptions

MAX_SUBGRAPH_NODES = 100_000
_ONE_ID_TOKEN_UP_TO = 32_768
_ROLES = ("context", "target", "source", "both")
_BUCKETS = 64


class Subgraphs(NamedTuple):
    graphs: Graphs
    nodes: np.ndarray  # of the large graph
    anchors: np.ndarray  # (examples, 1 or 2), numbered across the batch


def _numbered(name: str, count: int) -> Column:
    return Column("node", name, categories=tuple(map(str, range(count))))


def _bucket(counts: np.ndarray) -> np.ndarray:
    """Two buckets for each doubling."""
    return np.rint(2 * np.log2(1 + counts))


class SubgraphSampler:
    """Draws from the large graph that `model_inputs` gives. `options` must have all its defaults filled in."""

    def __init__(self, store: GraphStore, options: SamplerOptions, part_of: np.ndarray | None = None) -> None:
        assert store.adjacency is not None
        self.store, self.options, self.adjacency = store, options, store.adjacency
        self.node_count = len(store.records)
        self.graph = graph = store.graphs
        self.is_directed = bool(graph.directed.any())
        self.relation = relation_column(graph) if options.task == "edge" else None
        self.link_width = 1 if options.task == "node" else 3 if self.relation else 2

        if part_of is None:
            uses_parts = "metis" in options.sampler
            part_of = metis_parts(self.adjacency, options.subgraph_size) if uses_parts else np.zeros(1)
        self.partition = as_partition(part_of)
        self.is_whole = options.sampler == ["whole"]
        self.plans, self.most_nodes = self._plan()
        self._id_base = self.node_count if self.node_count <= _ONE_ID_TOKEN_UP_TO else int(self.node_count**0.5) + 1
        self._added = self._added_columns()
        self.schema = Schema((*graph.schema.columns, *self._added.values()))

    def __str__(self) -> str:
        options = self.options
        ego = f"ego of depth {some(options.depth)} and fan-out {some(options.fan_out)}"
        names = {"ego": ego, "whole": "the whole graph"}
        kinds = (names.get(kind, f"{kind} of {options.subgraph_size} nodes") for kind in options.sampler)
        smoothed = f"; features smoothed {options.smooth} times" if options.smooth else ""
        smoothed += f"; {options.components} principal components" if options.components else ""
        return f"{some(kinds)}{smoothed}; inputs: {some((c.name for c in self.schema.columns), 12) or 'none'}"

    def for_graph(self, store: GraphStore) -> "SubgraphSampler":
        """This way of sampling, on another graph."""
        if self.options.components or (self.options.identity and not store.node_ids.equals(self.store.node_ids)):
            raise InputError(
                f"The model was trained with --identity or --components, which tie it to its own graph, "
                f"and {store.records.origin} is another."
            )
        return SubgraphSampler(model_inputs(store, self.options), self.options)

    def _plan(self) -> tuple[np.ndarray, int]:
        """The kernel's plans, in which each kind is equally likely, and the most nodes that any can choose."""
        if self.is_whole:
            return np.empty((0, 3), np.int64), self.node_count
        options, anchors = self.options, min(self.link_width, 2)
        depths, fan_outs = options.depth, options.fan_out
        if len(depths) != len(fan_outs) and 1 not in (len(depths), len(fan_outs)):
            raise InputError("--depth and --fan-out are paired: give as many of each, or one of either.")
        egos = list(zip(depths, fan_outs, strict=True) if len(depths) == len(fan_outs) else product(depths, fan_outs))
        plans, sizes = [], []
        for kind, (depth, fan_out) in product(map(kernels.KINDS.index, options.sampler), egos):
            plans.append((kind, depth, fan_out if kind == kernels.EGO else options.subgraph_size))
            if kind == kernels.EGO:
                sizes.append(anchors * sum(fan_out**hop for hop in range(depth + 1)))
            else:
                is_part = kind == kernels.METIS
                sizes.append(
                    anchors * (int(np.diff(self.partition.ptr).max()) if is_part else 1 + options.subgraph_size)
                )
        most_nodes = min(max(sizes), self.node_count)
        if most_nodes > MAX_SUBGRAPH_NODES:
            raise InputError(
                f"A subgraph could have {most_nodes:,} nodes; the limit is {MAX_SUBGRAPH_NODES:,}. "
                "Lower --depth, --fan-out or --subgraph-size."
            )
        return np.array(plans, np.int64), most_nodes

    def _added_columns(self) -> dict[str, Column]:
        options, columns = self.options, []
        if options.hints:
            columns.append(Column("node", "@role", categories=_ROLES))
            # A node's id implies its degree, and with both a model could tell that an edge was hidden.
            columns += [] if options.identity else [_numbered("@degree", _BUCKETS)]
            columns += [_numbered("@shared", _BUCKETS)] if options.task == "edge" else []
            columns += [_numbered("@relation_degree", _BUCKETS)] if self.relation and not options.identity else []
        if self.relation:
            columns.append(Column("node", "@relation", categories=("", *self.relation_names)))
        if options.identity:
            columns += [_numbered("@id_high", self._id_base)] if self._id_base < self.node_count else []
            columns.append(_numbered("@id", self._id_base))
        return {column.name: column for column in columns}

    @cached_property
    def links(self) -> np.ndarray:
        """Each edge as a pair or triple."""
        return all_links(self.graph) if self.relation else self.graph.edges

    @cached_property
    def relations(self) -> np.ndarray:
        """Each edge's relation; empty unless this is a knowledge graph."""
        return np.array(self.links[:, 2] if self.relation else (), np.int32)

    @cached_property
    def relation_degrees(self) -> RelationDegrees:
        return RelationDegrees(self.graph.edges, self.relations, self.node_count)

    @cached_property
    def _heads(self) -> np.ndarray:
        return np.array(self.graph.edges[:, 0] if self.relation else (), np.int32)

    @property
    def relation_names(self) -> Sequence[str]:
        categories = self.relation.categories if self.relation else ()
        return list(map(str, range(int(self.relations.max(initial=0)) + 1))) if categories is None else categories

    def links_of(self, edges: np.ndarray) -> np.ndarray:
        return self.links[edges].astype(np.int64)

    def find_edges(self, links: np.ndarray) -> np.ndarray:
        """The edge that each pair or triple is, or -1."""
        return kernels.find_edges(self.adjacency, self._checked(links), self._heads, self.relations)

    def _checked(self, links: np.ndarray) -> np.ndarray:
        if links.size and not 0 <= links[:, :2].min() <= links[:, :2].max() < self.node_count:
            raise InputError(f"A link or node lies outside the graph's {self.node_count:,} nodes.")
        return read_only(np.ascontiguousarray(links, np.int64))

    def sample(self, links: np.ndarray, keys: np.ndarray, hide: bool = True) -> Subgraphs:
        """The subgraph around each row of `links`: a node, two nodes, or head, tail and relation.

        With `hide`, it lacks the triple itself or, for a pair, every edge between the two.
        """
        anchors = self._checked(links[:, [0, min(links.shape[1], 2) - 1]])
        hidden = np.full(len(links), kernels.ALL_EDGES if hide and links.shape[1] == 2 else kernels.NO_EDGE)
        hidden = self.find_edges(links) if hide and links.shape[1] == 3 else hidden
        gaps = kernels.hidden_arcs(self.adjacency, anchors, hidden)
        node_ptr, nodes, shared = kernels.choose_nodes(
            self.adjacency, self.partition, self.plans, anchors, gaps, keys, self.options.hints, self.most_nodes
        )
        edge_ptr, ends, edges = self._induce(node_ptr, nodes, gaps)
        places = node_ptr[:-1, None] + (anchors != anchors[:, :1])
        added = self._added_values(links, nodes, places, gaps, shared)
        graphs = Graphs.build(
            self.schema,
            np.diff(node_ptr),
            np.diff(edge_ptr),
            ends,
            directed=self.graph.directed[edges] if self.is_directed else None,
            discrete={
                "node": np.hstack([take_rows(self.graph.discrete["node"], nodes), added], dtype=np.int64),
                "edge": take_rows(self.graph.discrete["edge"], edges),
            },
            real={"node": take_rows(self.graph.real["node"], nodes), "edge": take_rows(self.graph.real["edge"], edges)},
        )
        return Subgraphs(graphs, nodes, places[:, : links.shape[1]])

    @cached_property
    def whole(self) -> Graphs:
        nothing = np.empty((0, 2), np.int64)
        added = self._added_values(nothing, np.arange(self.node_count), nothing, np.empty((0, 2, 2), np.int64), nothing)
        discrete = np.hstack([self.graph.discrete["node"], added], dtype=np.int64)
        return replace(self.graph, schema=self.schema, discrete={**self.graph.discrete, "node": discrete})

    def _induce(self, node_ptr: np.ndarray, nodes: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, ...]:
        room = 16 * len(nodes)
        while True:
            found = np.empty((room, 3), np.int64)
            edge_ptr = kernels.find_arcs(self.adjacency, node_ptr, nodes, gaps, found)
            if edge_ptr[-1] <= room:
                break
            room = int(edge_ptr[-1])
        ends, edges = found[: edge_ptr[-1], :2], self.adjacency.edge[found[: edge_ptr[-1], 2]]
        if self.is_directed:
            is_reversed = self.graph.edges[edges, 0] != nodes[node_ptr[owners(edge_ptr)] + ends[:, 0]]
            ends = np.where(is_reversed[:, None], ends[:, ::-1], ends)
        return edge_ptr, ends, edges

    def _added_values(
        self, links: np.ndarray, nodes: np.ndarray, places: np.ndarray, gaps: np.ndarray, shared: np.ndarray
    ) -> np.ndarray:
        matrix = np.zeros((len(nodes), len(self._added)), np.int64)
        values = dict(zip(self._added, matrix.T, strict=True))
        if "@role" in values and not self.options.all_nodes:
            values["@role"][places[:, 1]] = _ROLES.index("target")
            if self.is_directed and links.shape[1] > 1:
                values["@role"][places[:, 0]] += _ROLES.index("source")
            else:
                values["@role"][places[:, 0]] = _ROLES.index("target")
        if "@degree" in values:
            degrees = self.adjacency.ptr[nodes + 1] - self.adjacency.ptr[nodes]
            degrees[places] -= gaps[:, :, 1]
            values["@degree"][:] = _bucket(degrees)
        if "@shared" in values:
            values["@shared"][places] = _bucket(shared)[:, None]
        if links.shape[1] == 3:
            values["@relation"][places] = 1 + links[:, 2:]
            if "@relation_degree" in values:
                values["@relation_degree"][places] = _bucket(self.relation_degrees.of(links) - gaps[:, :, 1])
        if "@id" in values:
            values["@id"][:] = nodes % self._id_base
        if "@id_high" in values:
            values["@id_high"][:] = nodes // self._id_base
        return matrix

    def typical(self, count: int = 200) -> Graphs:
        """A fixed sample around the graph's own edges or nodes, for statistics."""
        if self.is_whole:
            return self.whole
        edges = evenly(np.arange(len(self.graph.edges)), count) if self.link_width > 1 else None
        links = evenly(np.arange(self.node_count), count)[:, None] if edges is None else self.links_of(edges)
        return self.sample(links, derive_keys(0, np.arange(len(links)))).graphs

    def vocabulary_source(self) -> Graphs:
        """Stands for all samples when a tokenizer is fitted: it has their values, and the size of the largest."""
        return replace(self.graph, schema=self.schema, node_ptr=offsets([self.most_nodes]))

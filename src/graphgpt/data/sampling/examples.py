"""The examples of a large graph: nodes, given links, and training edges with negatives drawn afresh."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphgpt.data.examples import Examples, Sample
from graphgpt.data.sampling.kernels import NO_EDGE
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.errors import InputError
from graphgpt.hashing import ENDS, NEGATIVES, derive_keys

_MOST_ATTEMPTS = 2000


def _below(keys: np.ndarray, counter: int, limit: int) -> np.ndarray:
    return (derive_keys(keys, counter) % np.uint64(limit)).astype(np.int64)


def draw_negatives(sampler: SubgraphSampler, edges: np.ndarray, keys: np.ndarray, kind: str) -> np.ndarray:
    """For each of these links, one that the graph lacks. New ends are uniform: any bias here bends the ranking.

    `global` replaces both ends, `local` either end, and `tail` the second. A node that is linked to nearly
    every other has no local negative, and then gets a global one.
    """
    negatives, pending, keys = edges.astype(np.int64), np.arange(len(edges)), derive_keys(keys, NEGATIVES)
    for attempt in range(_MOST_ATTEMPTS):
        draws, links = derive_keys(keys[pending], attempt), edges[pending].astype(np.int64)
        nodes = np.column_stack([_below(draws, side, sampler.node_count) for side in range(2)])
        side = _below(draws, 2, 2) if kind == "local" else np.ones(len(draws), np.int64)
        is_replaced = (np.arange(2) == side[:, None]) | (kind == "global" or attempt >= 20)
        links[:, :2] = np.where(is_replaced, nodes, links[:, :2])
        negatives[pending] = links
        is_loop = (links[:, 0] == links[:, 1]) & (links.shape[1] == 2)  # in a knowledge graph a loop is a candidate
        pending = pending[is_loop | (sampler.find_edges(links) != NO_EDGE)]
        if not len(pending):
            return negatives
    raise InputError("Nearly every pair of nodes is linked, so there are no negative examples to learn from.")


def _sample_links(sampler: SubgraphSampler, links: np.ndarray, keys: np.ndarray, is_asked: bool) -> Sample:
    """A link that is asked about is hidden. Pre-training asks about none."""
    if not sampler.is_directed and links.shape[1] == 2:
        links = np.sort(links)
        links = np.where(_below(keys, ENDS, 2)[:, None], links[:, ::-1], links)
    subgraphs = sampler.sample(links, keys, hide=is_asked)
    # With ids, subgraphs are so small that repeating two nodes which are marked already would double them.
    repeats_ends = is_asked and not (sampler.options.identity and sampler.options.hints)
    return Sample(subgraphs.graphs, keys, anchors=subgraphs.anchors if repeats_ends else None)


@dataclass(frozen=True)
class _Sampled(Examples):
    sampler: SubgraphSampler

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        step = max(1, int(size / self._mean_size)) if len(self) else 1
        return (np.arange(start, min(start + step, len(self))) for start in range(0, len(self), step))

    @cached_property
    def _mean_size(self) -> float:
        graphs = self.some(64).graphs
        return float(graphs.node_ptr[-1] + graphs.edge_ptr[-1]) / len(graphs)


@dataclass(frozen=True)
class Links(_Sampled):
    """Given pairs or triples."""

    links: np.ndarray
    labels: np.ndarray | None = None
    is_asked: bool = True  # false in pre-training

    def __len__(self) -> int:
        return len(self.links)

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        labels = None if self.labels is None else self.labels[numbers]
        return _sample_links(self.sampler, self.links[numbers], keys, self.is_asked)._replace(labels=labels)

    def content_keys(self, numbers: np.ndarray) -> np.ndarray:
        links = self.links[numbers]
        links = links if self.sampler.is_directed else np.column_stack([np.sort(links[:, :2]), links[:, 2:]])
        keys = np.zeros(len(links), np.uint64)
        for column in links.T:
            keys = derive_keys(keys, column)
        return keys


@dataclass(frozen=True)
class TrainingLinks(_Sampled):
    """Each of these edges of the graph, and `ratio` negatives for it."""

    edges: np.ndarray
    negatives: str
    ratio: int
    is_asked: bool = True
    edge_weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.edges) * (1 + self.ratio)

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        edges, is_negative = self.edges[numbers // (1 + self.ratio)], numbers % (1 + self.ratio) > 0
        links = self.sampler.links_of(edges)
        links[is_negative] = draw_negatives(self.sampler, links[is_negative], keys[is_negative], self.negatives)
        labels = (~is_negative[:, None]).astype(float) if self.is_asked else None
        weights = None if self.edge_weights is None else self.edge_weights[edges, None]
        return _sample_links(self.sampler, links, keys, self.is_asked)._replace(labels=labels, weights=weights)


@dataclass(frozen=True)
class Nodes(_Sampled):
    """Nodes, each in its own subgraph. With `neighbours_too`, every labelled node in it is a target."""

    nodes: np.ndarray
    labels: np.ndarray | None = None  # for all nodes of the graph
    is_asked: bool = True  # false in pre-training
    neighbours_too: bool = False

    def __len__(self) -> int:
        return len(self.nodes)

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        graphs, nodes, anchors = self.sampler.sample(self.nodes[numbers, None], keys)
        if not self.is_asked:
            return Sample(graphs, keys)
        asked = anchors[:, 0]
        if self.neighbours_too and self.labels is not None:
            asked = np.flatnonzero(~np.isnan(self.labels[nodes]).all(axis=1))
        labels = None if self.labels is None else self.labels[nodes[asked]]
        if self.sampler.options.all_nodes:
            return Sample(graphs, keys, labels, asked=asked)
        return Sample(graphs, keys, labels, anchors)

    def content_keys(self, numbers: np.ndarray) -> np.ndarray:
        return derive_keys(0, self.nodes[numbers])


@dataclass(frozen=True)
class NodesByPart(_Sampled):
    """Nodes that are read out together, in one pass over each METIS part that holds any."""

    nodes: np.ndarray
    labels: np.ndarray | None = None

    @cached_property
    def _parts(self) -> np.ndarray:
        return np.unique(self.sampler.partition.part_of[self.nodes])

    @cached_property
    def _is_wanted(self) -> np.ndarray:
        return np.bincount(self.nodes, minlength=self.sampler.node_count) > 0

    def __len__(self) -> int:
        return len(self._parts)

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        partition = self.sampler.partition
        graphs, nodes, _ = self.sampler.sample(partition.members[partition.ptr[self._parts[numbers]], None], keys)
        asked = np.flatnonzero(self._is_wanted[nodes])
        return Sample(graphs, keys, None if self.labels is None else self.labels[nodes[asked]], asked=asked)

    def content_keys(self, numbers: np.ndarray) -> np.ndarray:
        return derive_keys(0, self._parts[numbers])

    def in_order(self, outputs: np.ndarray) -> np.ndarray:
        members = self.sampler.partition.members
        place = np.empty(len(members), np.int64)
        place[members] = np.cumsum(self._is_wanted[members]) - 1
        return outputs[place[self.nodes]]


@dataclass(frozen=True)
class NodesOfWhole(Examples):
    """Nodes that are all read out of one pass over their graph."""

    sampler: SubgraphSampler
    nodes: np.ndarray
    labels: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.nodes)

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        asked = self.nodes[numbers]
        return Sample(self.sampler.whole, keys[:1], None if self.labels is None else self.labels[asked], asked=asked)

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        return iter([np.arange(len(self))] if len(self) else ())


def nodes_to_score(sampler: SubgraphSampler, nodes: np.ndarray, labels: np.ndarray | None = None) -> Examples:
    if sampler.is_whole:
        return NodesOfWhole(sampler, nodes, labels)
    in_one_pass = sampler.options.all_nodes and sampler.options.sampler == ["metis"]
    return (NodesByPart if in_one_pass else Nodes)(sampler, nodes, labels)

"""What training and prediction draw from: numbered examples, each a graph with its labels."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphgpt.data.graphs import Graphs
from graphgpt.hashing import derive_keys


class Sample(NamedTuple):
    graphs: Graphs
    keys: np.ndarray  # the source of each example's randomness: its subgraph, walk and mask
    labels: np.ndarray | None = None  # (outputs, targets)
    anchors: np.ndarray | None = None  # (graphs, 1 or 2): the nodes that each graph's one output is about
    asked: np.ndarray | None = None  # instead, nodes that each have an output of their own
    weights: np.ndarray | None = None  # (outputs, 1), in the loss


def evenly(items: np.ndarray, limit: int | None) -> np.ndarray:
    """At most `limit` of the items, spread over all of them."""
    return items if limit is None or len(items) <= limit else items[np.linspace(0, len(items) - 1, limit).astype(int)]


def chunks_by_size(sizes: np.ndarray, total: int) -> Iterator[np.ndarray]:
    """The items' numbers, in runs whose sizes add up to about `total`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // total)) + 1
    return iter(np.split(np.arange(len(sizes)), cuts) if len(sizes) else ())


class Examples(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        """These examples. Each is a function of its number and key alone."""

    @abstractmethod
    def chunks(self, size: int) -> Iterator[np.ndarray]:
        """All the numbers, in runs whose graphs have about `size` nodes and edges together."""

    def content_keys(self, numbers: np.ndarray) -> np.ndarray:
        """Keys that depend on what the examples are, and not on where they stand."""
        return derive_keys(0, numbers)

    def in_order(self, outputs: np.ndarray) -> np.ndarray:
        """The outputs of all chunks, in the order in which they were asked for."""
        return outputs

    def some(self, count: int = 2000) -> Sample:
        """A fixed sample, for statistics."""
        numbers = np.unique(np.linspace(0, len(self) - 1, count).astype(np.int64))
        return self.draw(numbers, derive_keys(0, numbers))


@dataclass(frozen=True)
class WholeGraphs(Examples):
    graphs: Graphs
    chosen: np.ndarray
    labels: np.ndarray | None = None  # for all the graphs

    def __len__(self) -> int:
        return len(self.chosen)

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        indices = self.chosen[numbers]
        labels = None if self.labels is None else self.labels[indices]
        return Sample(self.graphs.take(indices, with_positions=True), keys, labels)

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        return chunks_by_size((self.graphs.node_counts + self.graphs.edge_counts + 1)[self.chosen], size)

    def content_keys(self, numbers: np.ndarray) -> np.ndarray:
        return self.graphs.content_hashes(self.chosen[numbers])

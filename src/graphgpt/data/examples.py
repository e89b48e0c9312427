"""What training and prediction draw from: numbered examples, each a graph with its labels."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from graphgpt.data.graphs import Graphs


class Sample(NamedTuple):
    graphs: Graphs
    keys: np.ndarray  # the source of each example's randomness: its walk, its mask
    labels: np.ndarray | None  # (examples, targets)


class Examples(Protocol):
    def __len__(self) -> int: ...

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        """These examples. Each is a function of its number and key alone."""

    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """About how many nodes and edges each example has."""


@dataclass(frozen=True)
class WholeGraphs:
    graphs: Graphs
    chosen: np.ndarray
    labels: np.ndarray | None = None  # for all the graphs

    def __len__(self) -> int:
        return len(self.chosen)

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        indices = self.chosen[numbers]
        return Sample(self.graphs.take(indices), keys, None if self.labels is None else self.labels[indices])

    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.graphs.node_counts[self.chosen], self.graphs.edge_counts[self.chosen]

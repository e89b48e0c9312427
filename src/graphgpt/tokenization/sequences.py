"""The token rows of one graph, and of a batch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


class Rows(np.ndarray):
    """One graph's tokens, as (rows, slots). Its dense attributes, if it has any, travel in `dense`."""

    dense: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Sequences:
    """Graph `g` has the rows `ptr[g]:ptr[g + 1]`. Nodes and edges are numbered across the batch."""

    tokens: np.ndarray  # (rows, slots)
    ptr: np.ndarray
    node: np.ndarray  # the node that the row describes, or -1
    edge: np.ndarray  # likewise the edge
    first: np.ndarray  # true in one row for each node, that of its first index token
    dense: np.ndarray | None = None  # (rows, width): node, edge and graph values side by side
    coordinates: np.ndarray | None = None  # (rows, 3), NaN where none are shown

    def __len__(self) -> int:
        return len(self.ptr) - 1

    def __getitem__(self, graph: int) -> Rows:
        graph = range(len(self))[graph]
        span = slice(self.ptr[graph], self.ptr[graph + 1])
        rows = self.tokens[span].view(Rows)
        rows.dense = None if self.dense is None else self.dense[span]
        return rows

    def __iter__(self) -> Iterator[Rows]:
        return (self[graph] for graph in range(len(self)))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.ptr)

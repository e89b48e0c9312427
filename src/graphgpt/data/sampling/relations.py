"""A knowledge graph's triples, indexed by relation."""

import numpy as np


class RelationIndex:
    def __init__(self, edges: np.ndarray, relations: np.ndarray, nodes: int) -> None:
        self.nodes = nodes
        self.codes = [np.sort(relations.astype(np.int64) * nodes + edges[:, end]) for end in range(2)]

    def _span(self, end: int, start: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        first = np.searchsorted(self.codes[end], start)
        return first, np.searchsorted(self.codes[end], start + length) - first

    def degrees(self, triples: np.ndarray) -> np.ndarray:
        """For each head, tail and relation: how often that head has the relation, and how often that tail."""
        codes = triples[:, 2:].astype(np.int64) * self.nodes + triples[:, :2]
        return np.column_stack([self._span(end, codes[:, end], 1)[1] for end in range(2)])

    def typical_ends(self, relations: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """For each relation and pair of random numbers, the head of one of its triples and the tail of another."""
        spans = (self._span(end, relations * self.nodes, self.nodes) for end in range(2))
        ends = [self.codes[end][first + draws[:, end] % count] for end, (first, count) in enumerate(spans)]
        return np.column_stack(ends) % self.nodes

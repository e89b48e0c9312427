"""How often each entity of a knowledge graph has each relation."""

import numpy as np


class RelationDegrees:
    def __init__(self, edges: np.ndarray, relations: np.ndarray, nodes: int) -> None:
        self.nodes = nodes
        self.codes = [np.sort(relations.astype(np.int64) * nodes + edges[:, end]) for end in range(2)]

    def of(self, triples: np.ndarray) -> np.ndarray:
        """For each head, tail and relation: how often that head has the relation, and how often that tail."""
        wanted = triples[:, 2].astype(np.int64) * self.nodes + triples[:, :2].T
        ends = zip(self.codes, wanted, strict=True)
        return np.column_stack([codes.searchsorted(code, "right") - codes.searchsorted(code) for codes, code in ends])

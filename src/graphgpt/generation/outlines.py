"""What a generator must know of its training graphs that its weights do not say."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from graphgpt.data.examples import Sample
from graphgpt.data.store import GraphStore
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.walk import STEPS, walk_graphs

FILE_NAME = "outlines.npz"


@dataclass(frozen=True, eq=False)
class Outlines:
    """Of a sample of the training graphs."""

    nodes: np.ndarray
    rows: np.ndarray
    openings: np.ndarray  # each walk's first row, which no earlier row predicts
    steps: np.ndarray  # whether each kind of step occurs
    elements: np.ndarray  # codes of those in any of the molecules, not just the sample
    origin: str  # the name of their file
    has_loops: bool
    has_parallel_edges: bool

    @classmethod
    def of(cls, store: GraphStore, sample: Sample, tokenizer: GraphTokenizer) -> Self:
        graphs, pairs = sample.graphs, np.sort(sample.graphs.union_edges())
        sequences, steps = tokenizer.encode_graphs(graphs, sample.keys), walk_graphs(graphs, sample.keys).step
        return cls(
            graphs.node_counts,
            sequences.lengths,
            sequences.tokens[sequences.ptr[:-1]],
            np.isin(np.arange(len(STEPS)), steps),
            np.unique(store.graphs.discrete["node"][:, : int(tokenizer.schema.is_molecules)]),
            store.records.origin,
            has_loops=bool((pairs[:, 0] == pairs[:, 1]).any()),
            has_parallel_edges=len(np.unique(pairs, axis=0)) < len(pairs),
        )

    def save(self, folder: Path) -> None:
        np.savez(folder / FILE_NAME, **asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / FILE_NAME).exists():
            return None
        with np.load(folder / FILE_NAME) as saved:
            return cls(**{name: array if array.ndim else array.item() for name, array in saved.items()})

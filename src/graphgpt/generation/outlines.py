"""What a generator must know of its training graphs that its weights do not say."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from graphgpt.data.examples import Sample
from graphgpt.data.integrity import read_arrays
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.tokenization.decoding import misplaced
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.walk import STEPS, walk_graphs

FILE_NAME = "outlines.npz"
_FORMS = {
    "nodes": ("i", 1),
    "rows": ("i", 1),
    "openings": ("i", 2),
    "steps": ("b", 1),
    "elements": ("iu", 1),
    "has_loops": ("b", 0),
    "has_parallel_edges": ("b", 0),
}
_REMEDY = "Restore it, or delete it and go on with `pretrain DATA --init MODEL`, however briefly."


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise InputError(f"The model's {FILE_NAME} is damaged: {fault}. {_REMEDY}")


@dataclass(frozen=True, eq=False)
class Outlines:
    """Of a sample of the training graphs."""

    nodes: np.ndarray
    rows: np.ndarray
    openings: np.ndarray  # each walk's first row, which no earlier row predicts
    steps: np.ndarray  # whether each kind of step occurs
    elements: np.ndarray  # codes of those in any of the molecules, not just the sample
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
            has_loops=bool((pairs[:, 0] == pairs[:, 1]).any()),
            has_parallel_edges=len(np.unique(pairs, axis=0)) < len(pairs),
        )

    def save(self, folder: Path) -> None:
        np.savez(folder / FILE_NAME, **asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / FILE_NAME).exists():
            return None
        arrays = read_arrays(folder / FILE_NAME, _FORMS, _REMEDY)
        nodes, rows = arrays["nodes"], arrays["rows"]
        _require(len(nodes) == len(rows) == len(arrays["openings"]) > 0, "its arrays do not describe the same graphs")
        _require(((nodes > 0) & (nodes < rows)).all(), "a graph has no nodes, or too few rows for them")
        _require(len(arrays["steps"]) == len(STEPS), f"there are {len(STEPS)} kinds of step")
        # Narrower numbers could overflow, and kernels take the machine's own byte order.
        arrays |= {name: array.astype(np.int64) for name, array in arrays.items() if array.dtype.kind == "i"}
        fields: dict[str, Any] = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        return cls(**fields)

    def check_size(self, most_nodes: int) -> None:
        _require(self.nodes.max() <= most_nodes, "a graph has more nodes than the model takes")

    def check_walks(self, tokenizer: GraphTokenizer, most_rows: int) -> None:
        """Kernels index by these tokens without a check of their own."""
        self.check_size(tokenizer.scope)
        _require(self.rows.max() <= most_rows, "a graph has more rows than the model takes")
        has_all_slots = self.openings.shape[1] == len(tokenizer.vocabulary.slots)
        _require(has_all_slots and not misplaced(self.openings, tokenizer.vocabulary).any(), "it has foreign tokens")

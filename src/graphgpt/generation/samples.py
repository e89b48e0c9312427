"""Generated graphs and molecules, among which the invalid ones keep their places."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from graphgpt.data.graphs import Graphs, offsets, owners
from graphgpt.data.schema import LEVELS, Schema
from graphgpt.tokenization.decoding import Problems, decode_sequences
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import EOS

if TYPE_CHECKING:
    import networkx as nx


def _decode_walks(tokens: np.ndarray, tokenizer: GraphTokenizer) -> tuple[Graphs, Problems]:
    is_end = tokens[:, :, 0] == EOS
    lengths = is_end.argmax(axis=1) + 1  # an endless walk is left one row, which is refused
    rows = tokens[np.arange(tokens.shape[1]) < lengths[:, None]]
    dense = np.empty((len(rows), 0), np.float32)
    graphs, problems = decode_sequences(rows, offsets(lengths), dense, tokenizer.vocabulary, tokenizer.coder, "short")
    endless = np.flatnonzero(~is_end.any(axis=1)).tolist()
    return graphs, problems | dict.fromkeys(endless, f"the walk did not end within {tokens.shape[1]:,} rows")


def _wrong_sizes(graphs: Graphs, wanted: np.ndarray) -> Problems:
    counts = graphs.node_counts
    wrong = np.flatnonzero(np.where(wanted, counts != wanted, counts == 0)).tolist()
    return {number: f"the walk ended with {counts[number]:,} nodes" for number in wrong}


def _missing_values(graphs: Graphs, tokenizer: GraphTokenizer) -> Problems:
    problems: Problems = {}
    for level in LEVELS:
        for column, values in zip(graphs.schema.discrete(level), graphs.discrete[level].T, strict=True):
            if -1 not in tokenizer.coder.integers.get(str(column), ()):
                lacking = owners(graphs.ptr(level))[values == -1].tolist()
                problems = dict.fromkeys(lacking, f"no value for {column}") | problems
    return problems


class _LazyGraphs(Sequence[Any]):
    """Makes each when it is first asked for, since a NetworkX graph is many times as large as its arrays."""

    def __init__(self, samples: "Samples") -> None:
        self._samples, self._made = samples, dict[int, Any]()

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(chosen := range(len(self))[index], range):
            return [self[number] for number in chosen]
        if chosen not in self._made and chosen not in self._samples.problems:
            self._made[chosen] = self._samples.graphs.to_networkx(chosen)
        return self._made.get(chosen)

    def __repr__(self) -> str:
        return f"<{len(self):,} generated graphs>"


@dataclass(frozen=True)
class Samples:
    graphs: Graphs  # one for each sample; without nodes if its rows are no graph
    problems: Problems  # why a sample is invalid
    smiles: list[str | None] | None = None  # of molecules
    start: int = 0  # the first one's number, if these are one batch of many
    growth: Sequence[Graphs] = ()  # the levels of the first sample, if it grew by expansion

    @classmethod
    def decode(cls, tokens: np.ndarray, nodes: np.ndarray, tokenizer: GraphTokenizer) -> Self:
        """From (samples, rows, slots) tokens, and the nodes that each must have unless that is 0."""
        graphs, problems = _decode_walks(tokens, tokenizer)
        problems = _missing_values(graphs, tokenizer) | _wrong_sizes(graphs, nodes) | problems
        graphs = graphs.with_nodes(~np.isin(owners(graphs.node_ptr), list(problems)))
        if not tokenizer.schema.is_molecules:
            return cls(graphs, problems)
        from graphgpt.data.molecules.writing import write_smiles

        smiles, chemical = write_smiles(graphs)
        return cls(graphs, chemical | problems, smiles)

    @classmethod
    def concatenate(cls, batches: Iterable["Samples"]) -> Self:
        parts = list(batches)
        starts = offsets([len(part) for part in parts]).tolist()
        problems = {
            start + i: why for start, part in zip(starts, parts, strict=False) for i, why in part.problems.items()
        }
        smiles = [text for part in parts for text in part.smiles or ()]
        return cls(
            Graphs.concatenate([part.graphs for part in parts]), problems, smiles or None, growth=parts[0].growth
        )

    def rejecting(self, problems: Problems) -> Self:
        smiles = self.smiles and [None if number in problems else text for number, text in enumerate(self.smiles)]
        return replace(self, problems=problems | self.problems, smiles=smiles)

    def compact(self) -> Self:
        """Molecules without their graphs, which the SMILES imply."""
        none = np.zeros(len(self), np.int64)
        return replace(self, graphs=Graphs.build(Schema(), none, none, none[:0])) if self.smiles else self

    def __len__(self) -> int:
        return len(self.graphs)

    def lazy_objects(self) -> "Sequence[str | nx.Graph | None]":
        """SMILES or NetworkX graphs, and None for each invalid sample."""
        return self.smiles or _LazyGraphs(self)

    def objects(self) -> "list[str | nx.Graph | None]":
        return list(self.lazy_objects())

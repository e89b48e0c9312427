"""Generated graphs and molecules, among which the invalid ones keep their places."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from graphgpt.data.graphs import Graphs, offsets
from graphgpt.data.schema import LEVELS
from graphgpt.errors import InputError
from graphgpt.tokenization.decoding import decode_rows
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import EOS

if TYPE_CHECKING:
    import networkx as nx


def _decode(tokens: np.ndarray, nodes: int, tokenizer: GraphTokenizer) -> Graphs:
    if not len(ends := np.flatnonzero(tokens[:, 0] == EOS)):
        raise InputError(f"the walk did not end within {len(tokens):,} rows")
    rows, coder = tokens[: ends[0] + 1], tokenizer.coder
    graph = decode_rows(rows, np.empty((len(rows), 0), np.float32), tokenizer.vocabulary, coder, "short")
    if graph.node_ptr[1] != (nodes or max(graph.node_ptr[1], 1)):
        raise InputError(f"the walk ended with {graph.node_ptr[1]:,} nodes")
    for level in LEVELS:
        for column, lacks_one in zip(graph.schema.discrete(level), (graph.discrete[level] == -1).any(0), strict=True):
            if lacks_one and -1 not in coder.integers.get(str(column), ()):
                raise InputError(f"no value for {column}")
    return graph


@dataclass(frozen=True)
class Samples:
    graphs: Graphs  # one for each sample; without nodes if its rows are no graph
    problems: dict[int, str]  # why a sample is invalid
    smiles: Sequence[str | None] | None = None  # of molecules

    @classmethod
    def decode(cls, tokens: np.ndarray, nodes: np.ndarray, tokenizer: GraphTokenizer) -> Self:
        """From (samples, rows, slots) tokens, and the nodes that each must have unless that is 0."""
        graphs, problems = [], {}
        for number, rows in enumerate(tokens):
            try:
                graphs.append(_decode(rows, nodes[number], tokenizer))
            except InputError as error:
                graphs.append(Graphs.empty(tokenizer.schema))
                problems[number] = str(error).rstrip(".")
        joined = Graphs.concatenate(graphs)
        if not tokenizer.schema.is_molecules:
            return cls(joined, problems)
        from graphgpt.data.molecule_writing import write_smiles

        smiles, chemical = write_smiles(joined)
        return cls(joined, chemical | problems, smiles)

    @classmethod
    def concatenate(cls, batches: Iterable["Samples"]) -> Self:
        parts = list(batches)
        starts = offsets([len(part) for part in parts]).tolist()
        problems = {
            start + i: why for start, part in zip(starts, parts, strict=False) for i, why in part.problems.items()
        }
        smiles = [text for part in parts for text in part.smiles or ()]
        return cls(Graphs.concatenate([part.graphs for part in parts]), problems, smiles or None)

    def rejecting(self, problems: dict[int, str]) -> Self:
        smiles = self.smiles and [None if number in problems else text for number, text in enumerate(self.smiles)]
        return replace(self, problems=problems | self.problems, smiles=smiles)

    def __len__(self) -> int:
        return len(self.graphs)

    def objects(self) -> "list[str | nx.Graph | None]":
        """SMILES or NetworkX graphs, and None for each invalid sample."""
        if self.smiles is not None:
            return list(self.smiles)
        return [None if number in self.problems else self.graphs.to_networkx(number) for number in range(len(self))]

"""A store's arrays as a GNN's batch. Attributes become the transformer's tokens, and so grow by name as those do."""

from dataclasses import dataclass

import numpy as np

from graphgpt.data.examples import Sample
from graphgpt.data.graphs import owners
from graphgpt.hashing import row_keys
from graphgpt.models.batch import Batch, Collator
from graphgpt.tokenization.packing import Packing
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.vocabulary import FIRST_VALUE, GRAPH, NEW, PAD, SPECIALS
from graphgpt.tokenization.walk import BI, IN, OUT

SELF = NEW  # the token of the loop that every node gets


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeRows(Sequences):
    """A row for each node: `<graph>`, which gives a node without attributes a state, then its own and its graph's."""

    ends: np.ndarray
    directed: np.ndarray
    edge_tokens: np.ndarray
    edge_dense: np.ndarray
    anchors: np.ndarray | None


class GnnCollator(Collator):
    def encode(self, sample: Sample) -> NodeRows:
        graphs, coder = sample.graphs, self.tokenizer.coder
        tokens, owner = self.tokenizer.attribute_tokens(graphs), owners(graphs.node_ptr)
        dense = coder.dense_values(graphs, "node")
        if coder.dense_widths["graph"]:
            dense = np.hstack([dense, coder.dense_values(graphs, "graph")[owner]])
        return NodeRows(
            np.column_stack([np.full(len(owner), GRAPH), tokens["node"], tokens["graph"][owner]]),
            graphs.node_ptr,
            node=np.arange(len(owner)),
            edge=np.full(len(owner), -1),
            first=np.ones(len(owner), bool),
            dense=dense,
            ends=graphs.union_edges(),
            directed=graphs.directed,
            edge_tokens=tokens["edge"],
            edge_dense=coder.dense_values(graphs, "edge"),
            anchors=sample.anchors,
        )

    def pack(self, sequences: Sequences, asked: np.ndarray | None = None) -> tuple[Batch, Packing]:
        """`outputs` has, for each, no node (the graph is pooled), one node, or the two ends of a link."""
        assert isinstance(sequences, NodeRows)
        graph, node = owners(sequences.ptr), sequences.node
        outputs = sequences.anchors if asked is None else asked[:, None]
        arrays = {
            "tokens": sequences.tokens,
            "graph": graph,
            "outputs": np.empty((len(sequences), 0), np.int64) if outputs is None else outputs.astype(np.int64),
            **self._arcs(sequences),
        }
        if sequences.dense is not None and sequences.dense.shape[1]:
            arrays["dense"] = np.require(sequences.dense, requirements="W")
        return Batch.of(arrays), Packing((), node, node - sequences.ptr[graph])

    def _arcs(self, rows: NodeRows) -> dict[str, np.ndarray]:
        """Every edge both ways, then the loops. Few arcs differ in their tokens, so each kind is embedded once."""
        vocabulary, forward = self.tokenizer.vocabulary, np.arange(len(rows.ends))
        backward = np.flatnonzero(rows.ends[:, 0] != rows.ends[:, 1])
        edge = np.concatenate([forward, backward])
        tokens = rows.edge_tokens[edge]
        if vocabulary.of_role("step"):
            steps = np.where(rows.directed[edge], np.repeat([OUT, IN], [len(forward), len(backward)]), BI)
            tokens = np.column_stack([vocabulary.first_ids("step") + FIRST_VALUE + steps, tokens])
        _, first, kind = np.unique(row_keys(tokens), return_index=True, return_inverse=True)
        shift = vocabulary.tokens_of("step", "edge").start - len(SPECIALS)
        kinds = np.where(tokens[first] < len(SPECIALS), tokens[first], tokens[first] - shift)
        loop = np.array([SELF] + [PAD] * (tokens.shape[1] - 1))
        arrays = {
            "arcs": np.hstack([rows.ends.T, rows.ends[backward, ::-1].T, [rows.node] * 2]),
            "arc_kinds": np.vstack([kinds, loop]),
            "arc_kind": np.concatenate([kind, np.full(len(rows.node), len(kinds))]),
        }
        if rows.edge_dense.shape[1]:
            arrays["arc_dense"] = np.pad(rows.edge_dense[edge], ((0, len(rows.node)), (0, 0)), constant_values=np.nan)
        return arrays

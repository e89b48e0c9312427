"""The tokenizer that is saved with a model: its settings and vocabulary, and the way from graphs to rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from graphgpt.console import warn
from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.python_objects import is_one_object
from graphgpt.data.schema import LEVELS, Level, Schema
from graphgpt.data.sources import Source, read_source
from graphgpt.errors import InputError, some
from graphgpt.files import PathLike, read_json, unless_damaged, write_json
from graphgpt.hashing import derive_keys
from graphgpt.jit import expect_graphs
from graphgpt.options import TokenizerOptions
from graphgpt.tokenization import layouts
from graphgpt.tokenization.attributes import AttributeCoder
from graphgpt.tokenization.decoding import decode_rows
from graphgpt.tokenization.sequences import Rows, Sequences
from graphgpt.tokenization.vocabulary import FIRST_VALUE, NONE, ROLES, UNKNOWN, Slot, Vocabulary
from graphgpt.tokenization.walk import JUMP, STEPS, walk_graphs

if TYPE_CHECKING:
    from torch_geometric.data import Data

FILE_NAME = "graph_tokenizer.json"
_SMALLEST_SCOPE = 256  # leaves room to predict on larger graphs than were trained on
_LARGEST_ONE_TOKEN_SCOPE = 512
_BATCHES_IN_A_LOOP = 100  # whoever asks for one batch will ask for more


def _index_slots(scope: int) -> list[Slot]:
    if scope <= _LARGEST_ONE_TOKEN_SCOPE:
        return [Slot("index", "index", range(scope))]
    base = int(np.ceil(np.sqrt(scope)))
    return [Slot("index", "index_high", range(base)), Slot("index", "index", range(base))]


def warn_of_unknown(counts: Counter[str]) -> None:
    if counts:
        listed = some(f"{count:,} in {key}" for key, count in counts.items())
        warn(f"Values that the tokenizer has never seen are read as <unk>: {listed}.")


class GraphTokenizer:
    """Turns graphs into token rows along a random Eulerian walk, and rows back into graphs."""

    def __init__(self, options: TokenizerOptions, coder: AttributeCoder) -> None:
        self.options, self.coder, self.schema = options, coder, coder.schema
        self.scope = options.scope or _SMALLEST_SCOPE
        # Bonds are undirected and never parallel, and a stacked row shows a jump by having no bond.
        needs_steps = not self.schema.is_molecules or options.layout == "prolonged"
        steps = [Slot("step", "step", STEPS)] if needs_steps else []
        attributes = (slot for level in LEVELS for slot in coder.slots[level])
        self.vocabulary = Vocabulary([*_index_slots(self.scope), *steps, *attributes])
        self.dense_width = sum(coder.dense_widths.values())
        self._has_graph_row = any(column.level == "graph" for column in self.schema.columns)
        self._first_ids = {level: self.vocabulary.first_ids(level) for level in LEVELS}

    @classmethod
    def fit(cls, graphs: Source, **options: Any) -> Self:
        """A tokenizer for a dataset. The options are those of `TokenizerOptions`, such as `layout`."""
        return cls.from_graphs(
            read_source([graphs] if is_one_object(graphs) else graphs).graphs, TokenizerOptions.parse(options)
        )

    @classmethod
    def from_graphs(cls, graphs: Graphs, options: TokenizerOptions, known: Self | None = None) -> Self:
        """As `fit`. With `known`, that tokenizer's tokens are kept, and those of these graphs added."""
        largest = max(int(graphs.node_counts.max(initial=0)), known.scope if known else _SMALLEST_SCOPE)
        scope = known.scope if known and largest == known.scope else 1 << (largest - 1).bit_length()
        own = TokenizerOptions(**options.only(TokenizerOptions))
        coder = AttributeCoder.fit(graphs, options.continuous, options.digits, known.coder if known else None)
        return cls(own.with_defaults(scope=scope), coder)

    def encode(self, graph: Any, seed: int = 0) -> Rows:
        """The rows of one PyG or NetworkX graph, SMILES or RDKit molecule."""
        store = read_source([graph], like=self.schema)
        if store.errors:
            raise InputError(store.errors[0])
        self.report_unknown(store.graphs)
        return self.encode_graphs(store.graphs, derive_keys(seed, 0))[0]

    def encode_batch(
        self, graphs: Source, indices: Sequence[int] | np.ndarray | None = None, seed: int = 0
    ) -> Sequences:
        """The rows of these graphs of a dataset. Each walk depends on the seed and its graph's index alone."""
        store = read_source(graphs, like=self.schema)
        if store is not graphs and store.errors:  # skipping them would shift the indices
            record = min(store.errors)
            raise InputError(f"{store.records.origin}, {store.records.place(record)}: {store.errors[record]}")
        chosen = np.arange(len(store)) if indices is None else np.atleast_1d(indices)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64, copy=False)
        if len(chosen) and not -len(store) <= chosen.min() <= chosen.max() < len(store):
            raise InputError(f"The indices span {chosen.min()} to {chosen.max()}, and there are {len(store):,} graphs.")
        expect_graphs(_BATCHES_IN_A_LOOP * len(chosen))
        batch = store.graphs.take(chosen)
        self.report_unknown(batch)
        return self.encode_graphs(batch, derive_keys(seed, chosen))

    def encode_graphs(self, graphs: Graphs, keys: np.ndarray, anchors: np.ndarray | None = None) -> Sequences:
        """The rows of a batch, with a random key for each graph, and optionally the nodes that each is about."""
        if (largest := graphs.node_counts.max(initial=0)) > self.scope:
            raise InputError(f"A graph has {largest:,} nodes, and the tokenizer's scope is {self.scope:,}.")
        reindex, layout = self.options.reindex, self.options.layout
        tokens = self.attribute_tokens(graphs)
        walks = walk_graphs(graphs, keys, circuit=self.options.walk == "circuit")
        indices = layouts.node_indices(graphs.node_ptr, keys, self.scope, reindex == "cyclic", reindex == "random")
        sequences = layouts.short_rows(walks, graphs.node_ptr, indices, tokens, self.vocabulary, self._has_graph_row)
        if layout != "short":
            sequences = (layouts.lengthen if layout == "long" else layouts.prolong)(sequences, self.vocabulary)
        if anchors is not None:
            sequences = layouts.append_anchors(sequences, anchors, self.vocabulary)
        return replace(sequences, dense=self._dense_rows(graphs, sequences)) if self.dense_width else sequences

    def attribute_tokens(self, graphs: Graphs) -> dict[Level, np.ndarray]:
        return self.coder.tokens(graphs, self._first_ids)

    def _dense_rows(self, graphs: Graphs, sequences: Sequences) -> np.ndarray:
        graph = np.full(len(sequences.node), -1)
        graph[sequences.ptr[:-1]] = np.arange(len(graphs))
        dense, start = np.zeros((len(graph), self.dense_width), np.float32), 0
        for level, items in zip(LEVELS, (sequences.node, sequences.edge, graph), strict=True):
            values = self.coder.dense_values(graphs, level)
            dense[items >= 0, start : start + values.shape[1]] = values[items[items >= 0]]
            start += values.shape[1]
        return dense

    def decode(self, rows: Any, dense: np.ndarray | None = None) -> "Data":
        """The graph that `encode` was given, up to the order of its nodes and edges."""
        dense = getattr(rows, "dense", None) if dense is None else dense
        try:
            tokens = np.atleast_1d(np.asarray(rows))
            dense = np.empty((len(tokens), 0), np.float32) if dense is None else np.asarray(dense, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"The rows and their dense attributes must be arrays of numbers: {error}") from error
        tokens = tokens[:, None] if tokens.ndim == 1 else tokens
        if dense.shape != (len(tokens), self.dense_width):
            raise InputError(
                f"These rows need dense attributes of shape {(len(tokens), self.dense_width)}. "
                "Pass the `dense` of what `encode` returned as the second argument."
            )
        return decode_rows(tokens, dense, self.vocabulary, self.coder, self.options.layout).to_pyg(0)

    def most_rows(self, nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """A bound on the length of any walk's sequence, so that refusing a graph is not a matter of chance."""
        visits, slots = (nodes + edges, {role: len(self.vocabulary.of_role(role)) for role in ROLES})
        if self.options.layout == "prolonged":
            attributes = nodes * slots["node"] + edges * slots["edge"] + slots["graph"]
            return visits * (slots["index"] + 1) + attributes + self._has_graph_row + 1
        return visits * (2 if self.options.layout == "long" else 1) + self._has_graph_row + 1

    @property
    def jump_tokens(self) -> list[int]:
        """The tokens that show that a node was not reached along an edge."""
        if self.vocabulary.of_role("step"):
            return [int(self.vocabulary.first_ids("step")[0]) + FIRST_VALUE + JUMP]
        return (self.vocabulary.first_ids("edge") + NONE).tolist()

    def count_unknown(self, graphs: Graphs) -> Counter[str]:
        """For each slot, how many values have no token of their own."""
        counts = Counter[str]()
        if self.schema.is_molecules and graphs.schema.is_molecules:  # whose vocabulary is complete
            return counts
        for chunk in graphs.chunks():
            for level, tokens in self.attribute_tokens(chunk).items():
                unknown = (tokens == self._first_ids[level] + UNKNOWN).sum(axis=0).tolist()
                counts.update({slot.key: n for slot, n in zip(self.coder.slots[level], unknown, strict=True) if n})
        return counts

    def report_unknown(self, graphs: Graphs) -> None:
        warn_of_unknown(self.count_unknown(graphs))

    def save(self, folder: PathLike) -> None:
        content = {"options": self.options.model_dump(), "schema": self.schema.to_json()}
        write_json(Path(folder).expanduser() / FILE_NAME, content | {"integers": self.coder.integers})

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        with unless_damaged(str(path := Path(folder).expanduser() / FILE_NAME), "Restore it."):
            content = read_json(path)
            options, schema = TokenizerOptions(**content["options"]), Schema.from_json(content["schema"])
            return cls(options, AttributeCoder(schema, content["integers"], options.continuous, options.digits))

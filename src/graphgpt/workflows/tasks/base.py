"""What a run knows of its data, whether the labels belong to graphs, edges or nodes."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphgpt.console import say, warn
from graphgpt.data.examples import Examples
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.splits import PARTS, TRAIN, members, split_graphs
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target, infer_target, read_labels
from graphgpt.errors import InputError, quoted
from graphgpt.evaluation.metrics import score_predictions
from graphgpt.options import FinetuneOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.workflows.inference import Inference, predictions, supervised
from graphgpt.workflows.provenance import Provenance, Stage

Outcome = tuple[Sequence[Target], np.ndarray, np.ndarray]  # targets, labels and predictions, to plot


class Scores(NamedTuple):
    metrics: dict[str, Any]
    outcome: Outcome | None = None


class Task(ABC):
    store: GraphStore
    targets: Sequence[Target]  # none in pre-training
    sampler: SubgraphSampler | None
    parts: np.ndarray | None  # of the graphs or nodes
    labels: np.ndarray | None

    @abstractmethod
    def training_examples(self) -> Examples: ...

    @abstractmethod
    def count(self, part: str) -> int:
        """How many examples scoring this part takes."""

    @abstractmethod
    def score(self, inference: Inference, part: str, limit: int | None = None) -> Scores:
        """The metrics of a part, or of a fixed sample of about `limit` examples; empty if it has none."""

    @property
    def guide(self) -> str:
        """The metric that chooses the best checkpoint."""
        kinds = {target.kind for target in self.targets}
        guides = {"regression": "mae", "binary": "roc_auc", "multi-class": "accuracy"}
        return guides[kinds.pop()] if len(kinds) == 1 else "loss"

    def fit_limits(self, tokenizer: GraphTokenizer, max_rows: int | None) -> None:
        """Makes sure that a model with these limits can take the examples."""
        assert self.sampler is not None
        graphs = self.sampler.typical()
        tokenizer.report_unknown(graphs)
        if max_rows is None:
            return
        if self.sampler.most_nodes > tokenizer.scope:
            raise InputError(f"A subgraph can have {self.sampler.most_nodes:,} nodes. Raise --scope to that.")
        if (rows := tokenizer.most_rows(graphs.node_counts, graphs.edge_counts).max()) > max_rows:
            raise InputError(
                f"Subgraphs reach {rows:,} rows. Sample smaller ones, or raise --max-rows from {max_rows:,}."
            )

    def class_weights(self) -> list[list[float]] | None:
        """For each target, weights under which its classes count equally in training."""
        if self.labels is None:
            return None
        weights: list[list[float]] = []
        for target, labels in zip(self.targets, self.labels[self.parts == TRAIN].T, strict=True):
            known = labels[~np.isnan(labels)]
            counts = np.bincount(known.astype(int), minlength=len(target.classes)) if target.classes else np.empty(0)
            weights.append((len(known) / np.maximum(counts * np.count_nonzero(counts), 1)).tolist())
        return weights

    def graph_hashes(self, part: str) -> np.ndarray:
        """Of the labelled graphs in a part; none if the labels belong to nodes or links."""
        if self.parts is None or self.sampler or not self.targets:
            return np.empty(0, np.uint64)
        return self.store.content_hashes[members(self.parts, part)]

    def provenance(self, earlier: tuple[Stage, ...]) -> Provenance:
        own = [Stage(tuple(t.name for t in self.targets), self.graph_hashes("train"))] if self.targets else []
        return Provenance(self.store.fingerprint, self.parts, (*earlier, *own))

    def digests(self) -> dict[str, str]:
        arrays = {"parts": self.parts, "labels": self.labels}
        digests = {name: hashlib.sha256(a.data).hexdigest() for name, a in arrays.items() if a is not None}
        return {"graphs": self.store.fingerprint} | digests

    def describe(self, split: str | None) -> None:
        say(f"{self.store}\nSplit: {split}; {self._sizes()}")
        for target in self.targets[:12]:
            say(f"Target: {target}")
        if self.sampler:
            say(f"Subgraphs: {self.sampler}")

    def _sizes(self) -> str:
        return ", ".join(f"{np.sum(self.parts == code):,} {name}" for name, code in PARTS.items())

    def _score_examples(
        self, inference: Inference, examples: Examples, labels: np.ndarray | None, brief: bool
    ) -> Scores:
        if not len(examples):
            return Scores({})
        terms = inference.network.objective.terms
        each = inference.losses(examples) if labels is None or (len(terms) > 1 and not brief) else {}
        by_term = {"losses": each} if each and len(terms) > 1 else {}
        if labels is None:
            total = sum(terms[name] * loss for name, loss in each.items())
            return Scores({"loss": total, "count": len(examples)} | by_term if each else {})
        head = supervised(inference.network)
        predicted = inference.average(predictions, examples)
        metrics = score_predictions(self.targets, labels, predicted)
        if brief and self.guide not in metrics:
            metrics["loss"] = inference.losses(examples, head)[head.name]
        return Scores(metrics | by_term, (self.targets, labels, predicted))


def require_node_table(store: GraphStore) -> None:
    if store.is_large_graph and len(store.records.names) == 1:
        raise InputError(
            f"{store.records.origin} is read as edges, and a target must be a column of the nodes. "
            "Give the edges as DATA, and the table of nodes as --node-table."
        )


def label_and_split(store: GraphStore, options: FinetuneOptions) -> tuple[list[Target], np.ndarray, np.ndarray]:
    """The targets, and the labels and part of each graph or, in a large graph, each node."""
    require_node_table(store)
    records, names = store.records, options.target or store.labels
    if not names:
        raise InputError(f"Say which column to predict with --target. {records.describe_columns()}")
    columns = dict.fromkeys(records.require(name) for name in names)
    targets = [infer_target(records, name, options.problem, options.decimal, len(columns) > 1) for name in columns]
    labels = read_labels(records, targets, options.decimal)[store.source_rows]
    pa.default_memory_pool().release_unused()  # parsing millions of labels leaves most of a gigabyte there
    labelled = np.flatnonzero(~np.isnan(labels).all(axis=1))
    if len(labelled) < len(labels):
        warn(f"{records.origin}: {len(labels) - len(labelled):,} {records.unit}s have no label and are not trained on")
    parts = split_graphs(store, options, labelled)
    for i, target in enumerate(targets):
        known = labels[parts == TRAIN, i]
        if np.isnan(known).all():
            raise InputError(f"{records.origin}: no training {records.unit} has a label in {quoted(target.name)}.")
        targets[i] = target.standardised(known) if options.standardise else target
    return targets, labels, parts

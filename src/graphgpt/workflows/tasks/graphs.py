"""Learning from whole graphs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphgpt.data.examples import WholeGraphs, evenly
from graphgpt.data.splits import TRAIN, UNUSED, members
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target
from graphgpt.errors import InputError
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.workflows.inference import Inference
from graphgpt.workflows.inputs import accept
from graphgpt.workflows.tasks.base import Scores, Task


@dataclass
class GraphTask(Task):
    store: GraphStore
    targets: Sequence[Target]
    labels: np.ndarray | None  # for each graph and target
    parts: np.ndarray
    sampler = None

    def fit_limits(self, tokenizer: GraphTokenizer, max_rows: int | None) -> None:
        accepted, problems = accept(self.store, tokenizer, max_rows)
        self.store.records.report(problems, "cannot be used and are skipped")
        self.parts[np.setdiff1d(np.arange(len(self.store)), accepted, assume_unique=True)] = UNUSED

    def training_examples(self) -> WholeGraphs:
        if not (self.parts == TRAIN).any():
            raise InputError(f"{self.store.records.origin} has no graph to train on.")
        return WholeGraphs(self.store.graphs, members(self.parts, "train"), self.labels)

    def count(self, part: str) -> int:
        return len(members(self.parts, part))

    def score(self, inference: Inference, part: str, limit: int | None = None) -> Scores:
        chosen = evenly(members(self.parts, part), limit)
        labels = None if self.labels is None else self.labels[chosen]
        return self._score_examples(inference, WholeGraphs(self.store.graphs, chosen, self.labels), labels, bool(limit))

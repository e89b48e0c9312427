"""Learning from the nodes of one large graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphgpt.console import say
from graphgpt.data.examples import Examples, evenly
from graphgpt.data.sampling.examples import Nodes, NodesOfWhole, nodes_to_score
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.splits import TRAIN, members
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target
from graphgpt.workflows.inference import Inference
from graphgpt.workflows.tasks.base import Scores, Task
from graphgpt.workflows.tasks.teacher import Teacher


@dataclass
class NodeTask(Task):
    store: GraphStore
    sampler: SubgraphSampler
    targets: Sequence[Target]
    labels: np.ndarray | None  # for each node and target
    parts: np.ndarray
    teacher: Teacher | None = None

    def training_examples(self) -> Examples:
        nodes = members(self.parts, "train")
        if self.labels is None:
            return Nodes(self.sampler, nodes, is_asked=False)
        if self.teacher:
            nodes, labels = np.arange(len(self.parts)), self.teacher.labels
        else:  # a subgraph holds held-out nodes too
            labels = np.where((self.parts == TRAIN)[:, None], self.labels, np.nan)
        if self.sampler.is_whole:
            return NodesOfWhole(self.sampler, nodes, labels)
        return Nodes(self.sampler, nodes, labels, neighbours_too=self.sampler.options.all_nodes)

    def describe(self, split: str | None) -> None:
        super().describe(split)
        if self.teacher:
            say(
                f"Labels are few, so a linear model (valid accuracy {self.teacher.accuracy:.3f}) labels the other nodes"
            )

    def count(self, part: str) -> int:
        return len(members(self.parts, part))

    def score(self, inference: Inference, part: str, limit: int | None = None) -> Scores:
        nodes = evenly(members(self.parts, part), limit)
        if self.labels is None:
            return self._score_examples(inference, Nodes(self.sampler, nodes, is_asked=False), None, bool(limit))
        examples = nodes_to_score(self.sampler, nodes, self.labels)
        return self._score_examples(inference, examples, self.labels[nodes], bool(limit))

"""Context prediction for GNNs (Hu et al. 2020): a node's neighbourhood is to match the ring of nodes around it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from graphgpt.data.examples import Sample
from graphgpt.data.graphs import Graphs, owners
from graphgpt.data.structure import hops_from_random_nodes
from graphgpt.models.batch import Batch, Collator
from graphgpt.models.encoder import RowNames, States
from graphgpt.models.gnn.config import GnnConfig
from graphgpt.objectives.base import Objective
from graphgpt.tokenization.vocabulary import Vocabulary

_PREFIX = "context/"


def has_context(graphs: Graphs, hops: np.ndarray, inner: int) -> np.ndarray:
    """Whether any node of each graph lies beyond the inner radius of its centre."""
    return np.bincount(owners(graphs.node_ptr), hops == inner + 1, len(graphs)) > 0


class ContextPrediction(Objective):
    name = "context"

    def __init__(self, config: GnnConfig, vocabulary: Vocabulary, radii: Sequence[int] = (5, 4, 7)) -> None:
        """`radii` are the neighbourhood's, and the context's inner and outer one."""
        from graphgpt.models.gnn.encoder import Gnn

        super().__init__()
        self.radii, self.vocabulary = list(radii), vocabulary
        self.context_encoder = Gnn(replace(config, layers=radii[2] - radii[1]))

    def collate(self, collator: Collator, sample: Sample) -> Batch:
        graphs, (reach, inner, outer) = sample.graphs, self.radii
        centres, hops = hops_from_random_nodes(graphs, sample.keys)
        usable = np.flatnonzero(has_context(graphs, hops, inner))
        usable = usable if len(usable) > 1 else usable[:0]  # a lone example has no negative
        is_near = (hops <= reach) & np.isin(owners(graphs.node_ptr), usable)
        is_context = (inner < hops) & (hops <= outer)
        near = Sample(graphs.with_nodes(is_near), sample.keys, asked=(np.cumsum(is_near) - 1)[centres[usable]])
        context = Sample(graphs.with_nodes(is_context), sample.keys, asked=np.flatnonzero(is_near[is_context]))
        owner = np.searchsorted(usable, owners(graphs.node_ptr)[is_near & is_context])
        batch = collator(near).with_targets(len(usable), anchor_owners=owner)
        return replace(batch, tensors=batch.tensors | {_PREFIX + k: v for k, v in collator(context).tensors.items()})

    def forward(self, states: States, batch: Batch) -> Tensor:
        inputs = Batch({k.removeprefix(_PREFIX): v for k, v in batch.tensors.items() if k.startswith(_PREFIX)})
        centres, anchors, owner = states.outputs.float(), self.context_encoder(inputs).outputs, batch["anchor_owners"]
        sums = torch.zeros_like(centres).index_add(0, owner, anchors.float())
        contexts = sums / owner.bincount(minlength=len(centres))[:, None]
        own, next_ones = ((centres * c).sum(1) for c in (contexts, contexts.roll(-1, 0)))
        return (F.softplus(-own) + F.softplus(next_ones)).sum()

    def settings(self) -> dict[str, Any]:
        return {"radii": self.radii}

    def row_names(self) -> RowNames:
        return {f"context_encoder.{k}": rows for k, rows in self.context_encoder.row_names(self.vocabulary).items()}

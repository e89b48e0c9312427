"""Two walks of one graph are to be nearer to each other than to any other walk of the step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional as F

from graphgpt.data.examples import Sample
from graphgpt.hashing import SECOND_VIEW, derive_keys
from graphgpt.models.batch import Batch
from graphgpt.models.encoder import EncoderConfig, States, initialise
from graphgpt.objectives.base import Draft, Objective
from graphgpt.tokenization.vocabulary import Vocabulary

_SCALE = 20.0


class _SumOverRanks(torch.autograd.Function):
    """Every process's loss depends on the sum, so its gradient is a sum over them too."""

    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        distributed.all_reduce(total := tensor.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _SumOverRanks.forward(context, *gradients)


def _gather(own: Tensor) -> tuple[Tensor, int]:
    """The rows of all processes, which may have unequal numbers of them, and where this one's begin."""
    rank, counts = distributed.get_rank(), own.new_zeros(distributed.get_world_size(), dtype=torch.int64)
    counts[rank] = len(own)
    distributed.all_reduce(counts)
    before, after = int(counts[:rank].sum()), int(counts[rank + 1 :].sum())
    return _SumOverRanks.apply(F.pad(own, (0, 0, before, after))), before


class Contrastive(Objective):
    name = "contrastive"

    def __init__(self, config: EncoderConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.projection = nn.Linear(config.hidden_size, config.hidden_size, bias=False)
        self.apply(initialise)

    def vary(self, sample: Sample) -> Sample:
        keys = np.column_stack([sample.keys, derive_keys(sample.keys, SECOND_VIEW)]).ravel()
        return Sample(sample.graphs.take(np.arange(len(keys)) // 2, with_positions=True), keys)

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        return batch.with_targets(len(draft.sample.keys))

    def embed(self, states: States) -> Tensor:
        return F.normalize(self.projection(states.outputs.to(self.projection.weight.dtype)).float(), dim=1)

    def forward(self, states: States, batch: Batch) -> Tensor:
        own = self.embed(states)
        # In evaluation the processes have unequal numbers of batches, and would wait for each other forever.
        gathers = self.training and distributed.is_initialized() and distributed.get_world_size() > 1
        everyone, first = _gather(own) if gathers else (own, 0)
        places = first + torch.arange(len(own), device=own.device)
        with torch.autocast(own.device.type, enabled=False):
            logits = (_SCALE * own @ everyone.T).scatter(1, places[:, None], -torch.inf)
        return F.cross_entropy(logits, places ^ 1, reduction="sum")

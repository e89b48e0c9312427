"""What the training loop knows of an objective."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphgpt.data.examples import Sample
from graphgpt.models.batch import Batch, Collator
from graphgpt.models.token_heads import RowNames, SlotHead
from graphgpt.models.transformer import AfterAttention, BeforeAttention, States, Transformer
from graphgpt.options import LoopOptions


class Objective(nn.Module, ABC):
    name: ClassVar[str]

    @abstractmethod
    def collate(self, collator: Collator, sample: Sample) -> Batch:
        """The encoder's inputs and this objective's targets. Runs on the loader thread."""

    @abstractmethod
    def forward(self, states: States, batch: Batch) -> Tensor:
        """The loss, summed over the batch's `count` targets."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The keyword arguments, as JSON, that build this objective again."""

    @abstractmethod
    def row_names(self) -> RowNames: ...


class Network(nn.Module):
    """Everything that is trained."""

    def __init__(self, encoder: Transformer, objective: Objective) -> None:
        super().__init__()
        self.is_compiled = False
        self.encoder, self.objective = encoder, objective

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def forward(self, batch: Batch) -> Tensor:
        return self.objective(self.encoder(batch), batch)

    def prepare_for_training(self, options: LoopOptions) -> None:
        if options.freeze is not None:
            self.encoder.freeze(options.freeze)
        self.encoder.recomputes, self.is_compiled = options.recompute, bool(options.compile)
        # These are the parts whose only varying size is the number of rows.
        for module in self.modules():
            if options.compile and isinstance(module, BeforeAttention | AfterAttention | SlotHead):
                module.compile(dynamic=True)

    def uncompiled(self) -> AbstractContextManager[object]:
        """For evaluation, which is too short to earn back a second compilation."""
        return torch.compiler.set_stance("force_eager") if self.is_compiled else nullcontext()

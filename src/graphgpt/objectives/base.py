"""What the training loop knows of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn

from graphgpt.data.examples import Sample
from graphgpt.errors import InputError
from graphgpt.models.batch import Batch, Collator
from graphgpt.models.encoder import Encoder, RowNames, States
from graphgpt.options import LoopOptions
from graphgpt.tokenization.packing import Packing
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.tokenizer import GraphTokenizer

Part = TypeVar("Part", bound="Objective")


class Draft(NamedTuple):
    """How a batch came about."""

    sample: Sample
    clean: Sequences
    shown: Sequences
    packing: Packing
    tokenizer: GraphTokenizer


class Objective(nn.Module, ABC):
    """Built from the encoder's config, the vocabulary and its `settings`.

    Collation runs on the loader thread, in three stages, so that several objectives can share one forward pass.
    """

    name: ClassVar[str]

    def collate(self, collator: Collator, sample: Sample) -> Batch:
        """The encoder's inputs and this objective's targets."""
        sample = self.vary(sample)
        clean = collator.encode(sample)
        shown = self.show(sample, clean)
        batch, packing = collator.pack(shown, sample.asked)
        return self.add_targets(batch, Draft(sample, clean, shown, packing, collator.tokenizer))

    def vary(self, sample: Sample) -> Sample:
        """The graphs that the encoder is to read."""
        return sample

    def show(self, sample: Sample, sequences: Sequences) -> Sequences:
        """Their rows as the encoder is to see them."""
        return sequences

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        return batch

    @abstractmethod
    def forward(self, states: States, batch: Batch) -> Tensor:
        """The loss, or each of its `terms`, summed over the batch's targets."""

    def settings(self) -> dict[str, Any]:
        """The keyword arguments, as JSON, that build this objective again."""
        return {}

    def row_names(self) -> RowNames:
        return {}

    def embed(self, states: States) -> Tensor:
        return states.outputs

    @property
    def terms(self) -> Mapping[str, float]:
        """The weight of each term's mean in the loss."""
        return {self.name: 1.0}

    def find(self, kind: type[Part]) -> Part | None:
        """This objective or a part of it, if it is of that kind."""
        return next((module for module in self.modules() if isinstance(module, kind)), None)


class Network(nn.Module):
    """Everything that is trained."""

    def __init__(self, encoder: Encoder, objective: Objective) -> None:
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

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d) and not module.weight.requires_grad:
                module.eval()  # a frozen layer's statistics stay too
        return self

    def prepare_for_training(self, options: LoopOptions) -> None:
        for module in [] if options.freeze is None else self.encoder.first_layers(options.freeze):
            module.requires_grad_(False)
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise InputError("--freeze leaves nothing to train.")
        self.encoder.recomputes, self.is_compiled = options.recompute, bool(options.compile)
        # These are the parts whose only varying size is the number of rows.
        for module in self.modules():
            if options.compile and getattr(module, "is_compiled_in_training", False):
                module.compile(dynamic=True)

    def uncompiled(self) -> AbstractContextManager[object]:
        """For evaluation, which is too short to earn back a second compilation."""
        return torch.compiler.set_stance("force_eager") if self.is_compiled else nullcontext()

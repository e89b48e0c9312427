"""Trained encoders of one architecture, on one batch.

For a molecule or two, a CPU spends more on starting each operation than on its arithmetic. Small transformers then
run as one, with the members' rows one after another and their weights stacked.
"""

import copy
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphgpt.models.batch import Batch
from graphgpt.models.encoder import Encoder, States
from graphgpt.models.transformer import Frame, Transformer

_MOST_NUMBERS = 2**14  # in a member's rows, up to which running as one is quicker


class _Stacked(nn.Module):
    """Stands for the members' linear maps without bias, or for their norms."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.weights = torch.stack([module.get_parameter("weight").detach().t() for module in modules])
        self.epsilon: float | None = getattr(modules[0], "eps", None)

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows.view(len(self.weights), -1, rows.shape[1])
        if self.weights.ndim == 3:
            return torch.bmm(rows, self.weights).flatten(0, 1)
        return (F.rms_norm(rows, rows.shape[2:], eps=self.epsilon) * self.weights[:, None]).flatten(0, 1)


class Ensemble:
    def __init__(self, members: Sequence[Encoder]) -> None:
        self.members = members
        self._transformers = [member for member in members if isinstance(member, Transformer)]

    def __call__(self, batch: Batch) -> list[States]:
        if len(self._transformers) < 2:
            return [member(batch) for member in self.members]
        frame, config, tokens = self._transformers[0].frame(batch), self._transformers[0].config, batch["tokens"]
        is_small = not tokens.is_cuda and len(batch.blocks) == 1 and len(tokens) * config.hidden_size <= _MOST_NUMBERS
        if is_small and not config.layer_scale:
            return self._as_one(batch, frame)
        return [member(batch, frame) for member in self._transformers]

    @cached_property
    def _blocks(self) -> nn.ModuleList:
        blocks = copy.deepcopy(self._transformers[0].blocks)
        for name, module in list(blocks.named_modules()):
            if isinstance(module, nn.Linear | nn.RMSNorm):
                blocks.set_submodule(name, _Stacked([it.blocks.get_submodule(name) for it in self._transformers]))
        return blocks

    def _as_one(self, batch: Batch, frame: Frame) -> list[States]:
        members, count = self._transformers, len(self._transformers)
        rows = torch.cat([member.embed(batch) for member in members])
        cos, sin, bias = (torch.cat([tensor] * count) for tensor in (frame.cos, frame.sin, *frame.biases))
        for block in self._blocks:
            rows = block(rows, cos, sin, [bias], frame.sequence)
        return [member.read_out(own, batch, frame) for member, own in zip(members, rows.chunk(count), strict=True)]

"""A row's slots and dense attributes to one vector."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphgpt.data.schema import LEVELS, Level
from graphgpt.models.config import TransformerConfig
from graphgpt.tokenization.vocabulary import MASK, PAD

_MULTI_HOT_UP_TO = 2048
_WAVES, _LONGEST_WAVE = 12, 64.0  # in angstroms; the shortest is about a bond


def _dropout(values: Tensor, rate: float) -> Tensor:
    """On a CPU, torch's draws 64 bits for each number on one core, which is a seventh of a small model's step."""
    if values.is_cuda or not rate:
        return F.dropout(values, rate)
    bits = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    is_kept = bits[: values.numel()].view_as(values) >= int(rate * 2**16) - 2**15
    return values * is_kept.to(values.dtype).mul_(1 / (1 - rate))


class DenseInput(nn.Module):
    shift: Tensor
    scale: Tensor

    def __init__(
        self, width: int, hidden_size: int, levels: Sequence[Level], norm: str = "standardise", dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.levels = levels  # whose dense attributes stand side by side in the input
        self.register_buffer("shift", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.norm = nn.RMSNorm(width, eps=1e-6) if norm == "rms" else nn.Identity()
        self.dropout = nn.Dropout(dropout)
        self.hidden = nn.Parameter(torch.zeros(width))
        self.project = nn.Linear(width, hidden_size, bias=False)

    def fit(self, matrices: list[np.ndarray]) -> None:
        """Standardises by these samples of the columns. Those within [0, 1] stay, or a rare word would grow huge."""
        columns = (column[np.isfinite(column)].astype(float) for matrix in matrices for column in matrix.T)
        for i, values in enumerate(columns):
            if ((values < 0) | (values > 1)).any():
                self.shift[i], self.scale[i] = values.mean(), values.std() or 1.0

    def forward(self, dense: Tensor, is_hidden: Tensor) -> Tensor:
        values = ((dense - self.shift) / self.scale).nan_to_num(0.0, 0.0, 0.0).to(self.hidden.dtype)
        return self.project(self.dropout(self.norm(torch.where(is_hidden[:, None], self.hidden, values))))


class CoordinateInput(nn.Module):
    """Waves of many lengths along each axis. An atom without coordinates adds nothing."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.project = nn.Linear(3 * 2 * _WAVES, hidden_size, bias=False)

    def forward(self, coordinates: Tensor) -> Tensor:
        lengths = _LONGEST_WAVE * 2 ** (-torch.arange(_WAVES, device=coordinates.device) / 2)
        angles = 2 * torch.pi * coordinates[..., None] / lengths
        waves = torch.cat([angles.sin(), angles.cos()], -1).flatten(1).nan_to_num(0.0)
        return self.project(waves.to(self.project.weight.dtype))


class RowEmbedding(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        bound = config.hidden_size**-0.5
        gates = torch.empty(config.slots, config.hidden_size).uniform_(-bound, bound)
        self.gates = nn.Parameter(gates) if config.stacking == "gated" else None
        dense = config.dense_width, config.hidden_size, LEVELS, config.dense_norm, config.dense_dropout
        self.dense = DenseInput(*dense) if config.dense_width else None
        self.coordinates = CoordinateInput(config.hidden_size) if config.coordinates else None

    def forward(self, tokens: Tensor, dense: Tensor | None = None, coordinates: Tensor | None = None) -> Tensor:
        table, used = self.tokens.weight, (tokens != PAD).to(self.tokens.weight.dtype)
        if self.config.layout == "long":
            used = used / used.sum(1, keepdim=True).clamp(min=1)
        dropout = self.config.embedding_dropout if self.training else 0.0
        if self.gates is not None or dropout:
            slots = _dropout(self.tokens(tokens), dropout) * used[..., None]
            rows = (slots if self.gates is None else slots * self.gates).sum(1)
        elif tokens.is_cuda and len(table) <= _MULTI_HOT_UP_TO:
            # Thousands of rows share a few tokens, whose gradients would queue for atomic additions.
            rows = used.new_zeros(len(tokens), len(table)).scatter_add_(1, tokens, used) @ table
        else:
            rows = F.embedding_bag(tokens, table, mode="sum", per_sample_weights=used)
        if self.dense is not None:
            is_hidden = ((tokens == MASK) | (tokens == PAD)).all(1)
            rows = rows + self.dense(dense, is_hidden)
        if self.coordinates is not None and coordinates is not None:
            rows = rows + self.coordinates(coordinates)
        return rows.to(table.dtype)

"""The Llama-style transformer, over packed rows.

Rows stay in one flat matrix; only attention sees them as lines. The row-wise parts before and after attention
are separate modules, so that they compile once whatever mix of line widths a batch has.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from graphgpt.models.batch import Batch, WalkCollator
from graphgpt.models.config import TransformerConfig
from graphgpt.models.embedding import RowEmbedding
from graphgpt.models.encoder import Encoder, RowNames, States, initialise
from graphgpt.models.neighbourhood import read_structure
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import Vocabulary

_NORM_EPSILON = 1e-6
_ROPE_BASE = 10_000.0
_NODE_SUM_WEIGHT = 0.1
_LINE_WIDTHS = {"cpu": range(32, 129, 8), "cuda": (128,)}


def _parts(fused: nn.Linear, rows: Tensor, count: int) -> Sequence[Tensor]:
    """A GPU gains from one large product; a CPU gains more from not joining the parts' gradients."""
    if rows.is_cuda or not torch.is_grad_enabled():
        return fused(rows).chunk(count, dim=1)
    return [F.linear(rows, weight) for weight in fused.weight.chunk(count)]


class BeforeAttention(nn.Module):
    is_compiled_in_training = True

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.norm = nn.RMSNorm(config.hidden_size, _NORM_EPSILON)
        self.qkv = nn.Linear(config.hidden_size, 3 * config.hidden_size, bias=False)

    def forward(self, rows: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = (x.unflatten(1, (self.heads, -1)) for x in _parts(self.qkv, self.norm(rows), 3))
        half = query.shape[-1] // 2
        query, key = ((x * cos + x.roll(half, -1) * sin).to(value.dtype) for x in (query, key))
        return query, key, value


class AfterAttention(nn.Module):
    is_compiled_in_training = True

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.out = nn.Linear(width, width, bias=False)
        self.norm = nn.RMSNorm(width, _NORM_EPSILON)
        self.gate_up = nn.Linear(width, 2 * config.intermediate_size, bias=False)
        self.down = nn.Linear(config.intermediate_size, width, bias=False)
        self.dropout = nn.Dropout(config.mlp_dropout)
        self.scale = nn.Parameter(torch.full((2, width), config.layer_scale)) if config.layer_scale else None

    def forward(self, rows: Tensor, attended: Tensor, kept: Tensor | None) -> Tensor:
        rows = rows + self._scaled(self.out(attended), 0, kept)
        gate, up = _parts(self.gate_up, self.norm(rows), 2)
        return rows + self._scaled(self.dropout(self.down(self.dropout(F.gelu(gate) * up))), 1, kept)

    def _scaled(self, update: Tensor, branch: int, kept: Tensor | None) -> Tensor:
        update = update if self.scale is None else update * self.scale[branch]
        return update if kept is None else update * kept[:, branch, None]


class Block(nn.Module):
    def __init__(self, config: TransformerConfig, drop_path: float) -> None:
        super().__init__()
        self.attention_dropout, self.drop_path = config.attention_dropout, drop_path
        self.before, self.after = BeforeAttention(config), AfterAttention(config)

    def forward(self, rows: Tensor, cos: Tensor, sin: Tensor, biases: list[Tensor], sequence: Tensor) -> Tensor:
        sizes = [bias.shape[0] * bias.shape[-1] for bias in biases]
        pieces = ([x] if len(sizes) == 1 else x.split(sizes) for x in self.before(rows, cos, sin))
        dropout, attended = self.attention_dropout if self.training else 0.0, []
        for bias, *inputs in zip(biases, *pieces, strict=True):
            query, key, value = (x.unflatten(0, (len(bias), -1)).transpose(1, 2) for x in inputs)
            lines = F.scaled_dot_product_attention(query, key, value, bias, dropout)
            attended.append(lines.transpose(1, 2).reshape(-1, rows.shape[1]))
        kept = None
        if self.training and self.drop_path:  # a graph's rows are dropped together
            kept = F.dropout(rows.new_ones(len(rows), 2), self.drop_path)[sequence]
        return self.after(rows, attended[0] if len(sizes) == 1 else torch.cat(attended), kept)


class Frame(NamedTuple):
    """What follows from a batch's tokens alone, whatever the weights."""

    cos: Tensor
    sin: Tensor
    biases: list[Tensor]
    sequence: Tensor  # of each row, named by its first row
    first_visit: Tensor


class Transformer(Encoder):
    config: TransformerConfig

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config, depth = config, config.num_hidden_layers
        self.embedding = RowEmbedding(config)
        self.blocks = nn.ModuleList(Block(config, config.drop_path * i / max(depth - 1, 1)) for i in range(depth))
        self.norm = nn.RMSNorm(config.hidden_size, _NORM_EPSILON)
        self.apply(initialise)

    def frame(self, batch: Batch) -> Frame:
        tokens, position, device = batch["tokens"], batch["position"], batch["tokens"].device
        structure = read_structure(tokens, position, batch.blocks, self.config)
        is_cast = torch.is_autocast_enabled(device.type)
        dtype = torch.get_autocast_dtype(device.type) if is_cast else self.embedding.tokens.weight.dtype
        biases = [torch.where(mask, 0.0, -torch.inf).to(dtype) for mask in structure.masks]
        sequence = torch.arange(len(tokens), device=device) - position
        return Frame(*self.rotation(position), biases, sequence, structure.first_visit)

    def forward(self, batch: Batch, frame: Frame | None = None) -> States:
        cos, sin, biases, sequence, _ = frame = frame or self.frame(batch)
        rows = self.embed(batch)
        for block in self.blocks:
            if self.recomputes and self.training:
                # The reentrant kind is the one that works with ZeRO-3, and it needs an input with a gradient.
                rows = checkpoint(block, rows.requires_grad_(), cos, sin, biases, sequence, use_reentrant=True)
            else:
                rows = block(rows, cos, sin, biases, sequence)
        return self.read_out(rows, batch, frame)

    def embed(self, batch: Batch) -> Tensor:
        return self.embedding(batch["tokens"], batch.tensors.get("dense"), batch.tensors.get("coordinates"))

    def read_out(self, rows: Tensor, batch: Batch, frame: Frame) -> States:
        rows, read, sequence = self.norm(rows), batch["outputs"], frame.sequence
        outputs = rows.index_select(0, read)
        if self.config.readout == "sum":
            sums = torch.zeros_like(rows).index_add(0, sequence, rows * frame.first_visit[:, None])
            outputs = outputs + _NODE_SUM_WEIGHT * sums.index_select(0, sequence[read])
        return States(rows, outputs)

    def rotation(self, position: Tensor) -> tuple[Tensor, Tensor]:
        half = self.config.hidden_size // self.config.num_attention_heads // 2
        angles = position[:, None, None] * _ROPE_BASE ** -(torch.arange(half, device=position.device) / half)
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)

    def collator(self, tokenizer: GraphTokenizer) -> WalkCollator:
        return WalkCollator(tokenizer, _LINE_WIDTHS[self.norm.weight.device.type])

    def row_names(self, vocabulary: Vocabulary) -> RowNames:
        slots = [slot.key for slot in vocabulary.slots] if self.config.slots > 1 else [""]
        return {"embedding.tokens.weight": list(vocabulary.keys), "embedding.gates": list(slots)}

    def block_matrices(self) -> list[Tensor]:
        return [module.weight for module in self.blocks.modules() if isinstance(module, nn.Linear)]

    def first_layers(self, count: int) -> list[nn.Module]:
        return [self.embedding, *self.blocks[:count]]

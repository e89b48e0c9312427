"""Row states to a cross-entropy for each slot, or to the logits that tokens are drawn from."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from graphgpt.models.config import TransformerConfig
from graphgpt.models.encoder import RowNames, initialise
from graphgpt.tokenization.vocabulary import SPECIALS, Vocabulary

_LARGE_SLOT = 2048
_LOGITS_AT_ONCE = 2**24


def _cross_entropy(states: Tensor, weight: Tensor, classes: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(states, weight).float(), classes, reduction="none")


def _chunked_cross_entropy(states: Tensor, weight: Tensor, classes: Tensor) -> Tensor:
    """Logits that are too many to keep are computed in pieces, and again for the backward pass."""
    rows = _LOGITS_AT_ONCE // len(weight)
    if len(states) <= rows:
        return _cross_entropy(states, weight, classes)
    pieces = zip(states.split(rows), classes.split(rows), strict=True)
    options: dict[str, Any] = {"use_reentrant": False, "preserve_rng_state": False}
    return torch.cat([checkpoint(_cross_entropy, some, weight, their, **options) for some, their in pieces])


class TokenHead(nn.Module, ABC):
    def __init__(self, vocabulary: Vocabulary, stacked: bool) -> None:
        super().__init__()
        starts = vocabulary.starts.tolist() if stacked else [len(SPECIALS), len(vocabulary)]
        self.runs, self.vocabulary = [range(start, stop) for start, stop in pairwise(starts)], vocabulary

    @abstractmethod
    def logits(self, rows: Tensor, slot: int, earlier: Tensor | None = None) -> Tensor:
        """Of the shared tokens, and then the slot's own. `earlier` are the row's tokens in the slots before."""

    @abstractmethod
    def row_names(self) -> RowNames: ...

    def likeliest(self, rows: Tensor) -> Tensor:
        classes = torch.stack([self.logits(rows, slot).argmax(1) for slot in range(len(self.runs))], dim=1)
        shifts = classes.new_tensor([run.start - len(SPECIALS) for run in self.runs])
        return torch.where(classes < len(SPECIALS), classes, classes + shifts)


class SlotHead(TokenHead):
    """Each slot has a softmax over the shared tokens and its own.

    If `conditioned`, a slot also sees the earlier slots of its row, so that sampled rows hang together.
    """

    is_compiled_in_training = True
    shifts: Tensor

    def __init__(self, width: int, vocabulary: Vocabulary, stacked: bool = True, conditioned: bool = False) -> None:
        super().__init__(vocabulary, stacked)
        shared = len(SPECIALS)
        self.sizes = [shared + len(run) for run in self.runs]
        self.register_buffer("shifts", torch.tensor([run.start for run in self.runs]) - shared, persistent=False)
        self.classes = nn.Linear(width, sum(self.sizes), bias=False)
        self.conditioned = conditioned and stacked
        if self.conditioned:
            self.earlier, self.mix = nn.Embedding(len(vocabulary), width), nn.Linear(width, width)
        self.apply(initialise)
        if self.conditioned:
            nn.init.normal_(self.earlier.weight, std=0.5)  # on the scale of the states that it is added to

    def forward(self, rows: Tensor, targets: Tensor) -> Tensor:
        classes = torch.where(targets < len(SPECIALS), targets, targets - self.shifts).unbind(1)
        if self.conditioned:
            earlier = F.pad(self.earlier(targets[:, :-1]).cumsum(1), (0, 0, 1, 0))
            states = (rows[:, None] + F.gelu(self.mix(rows)[:, None] + earlier)).unbind(1)
        elif max(self.sizes) > _LARGE_SLOT:
            states = (rows,) * len(self.sizes)
        else:
            logits = self.classes(rows).float().split(self.sizes, dim=1)
            pairs = zip(logits, classes, strict=True)
            return torch.stack([F.cross_entropy(*pair, reduction="none") for pair in pairs], dim=1)
        slots = zip(states, self.classes.weight.split(self.sizes), classes, strict=True)
        return torch.stack([_chunked_cross_entropy(*slot) for slot in slots], dim=1)

    def logits(self, rows: Tensor, slot: int, earlier: Tensor | None = None) -> Tensor:
        if self.conditioned:
            assert earlier is not None
            context = F.embedding_bag(earlier, self.earlier.weight, mode="sum") if slot else 0
            rows = rows + F.gelu(self.mix(rows) + context)
        return F.linear(rows, self.classes.weight.split(self.sizes)[slot]).float()

    def row_names(self) -> RowNames:
        keys = self.vocabulary.keys
        owners = [keys[run.start][0] for run in self.runs]
        classes: list[Hashable] = [
            (owner, keys[token])
            for owner, run in zip(owners, self.runs, strict=True)
            for token in (*range(len(SPECIALS)), *run)
        ]
        return {"classes.weight": classes, "earlier.weight": list(keys)}


class PaperHead(TokenHead):
    """The published head: a linear map for each slot, then one softmax over the whole vocabulary.

    `spare_classes` are never the answer. They keep the softmax of a model that was trained with more tokens.
    """

    def __init__(self, config: TransformerConfig, vocabulary: Vocabulary, spare_classes: int = 0) -> None:
        super().__init__(vocabulary, config.slots > 1)
        width = config.hidden_size
        self.slot_maps = nn.Parameter(0.02 * torch.randn(config.slots, width, width)) if config.slots > 1 else None
        self.classes = nn.Linear(width, len(vocabulary) + spare_classes, bias=False)
        self.apply(initialise)

    def forward(self, rows: Tensor, targets: Tensor) -> Tensor:
        if self.slot_maps is not None:
            rows = F.linear(rows, self.slot_maps.flatten(0, 1)).view(-1, rows.shape[1])
        return _chunked_cross_entropy(rows, self.classes.weight, targets.flatten()).view_as(targets)

    def logits(self, rows: Tensor, slot: int, earlier: Tensor | None = None) -> Tensor:
        rows = rows if self.slot_maps is None else F.linear(rows, self.slot_maps[slot])
        return F.linear(rows, self.classes.weight[[*range(len(SPECIALS)), *self.runs[slot]]]).float()

    def row_names(self) -> RowNames:
        slots = self.vocabulary.slots
        return {"classes.weight": list(self.vocabulary.keys), "slot_maps": [slot.key for slot in slots]}

"""The state of the newest row of growing sequences, under a causal transformer."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional as F

from graphgpt.models.batch import Batch
from graphgpt.models.neighbourhood import newest_row_mask
from graphgpt.models.transformer import Block, Transformer


class PrefixReader:
    """Reads the whole prefix each time. This is the definition that the cache must match."""

    def __init__(self, transformer: Transformer) -> None:
        self.transformer = transformer

    def __call__(self, tokens: Tensor) -> Tensor:
        """`tokens` is (sequences, rows, slots), with one more row than in the last call."""
        count, rows = tokens.shape[:2]
        position = torch.arange(rows, device=tokens.device).repeat(count)
        last = torch.arange(1, count + 1, device=tokens.device) * rows - 1
        batch = Batch({"tokens": tokens.flatten(0, 1), "position": position, "outputs": last}, ((count, rows),))
        return self.transformer(batch).rows[last]

    def keep(self, sequences: Tensor) -> None:
        """Later calls have only these of the sequences."""


class CachedReader(PrefixReader):
    """Keeps the keys and values of earlier rows."""

    cache: Tensor  # (layers, key or value, sequences, heads, room for rows, head width)

    def __call__(self, tokens: Tensor) -> Tensor:
        model, row = self.transformer, tokens.shape[1] - 1
        mask = newest_row_mask(tokens, model.config)
        rows, rotation = model.embedding(tokens[:, row]), model.rotation(tokens.new_full((1,), row))
        for layer, block in enumerate(cast(Iterable[Block], model.blocks)):
            query, key, value = block.before(rows, *rotation)
            if layer == 0:
                self._make_room(key, row)
            keys, values = self.cache[layer, :, :, :, : row + 1]
            keys[:, :, row], values[:, :, row] = key, value
            rows = block.after(
                rows, F.scaled_dot_product_attention(query[:, :, None], keys, values, mask).flatten(1), None
            )
        return model.norm(rows)

    def _make_room(self, key: Tensor, row: int) -> None:
        if row == 0:
            self.cache = key.new_empty(len(self.transformer.blocks), 2, *key.shape[:2], 16, key.shape[2])
        elif row == self.cache.shape[4]:
            self.cache = F.pad(self.cache, (0, 0, 0, row))

    def keep(self, sequences: Tensor) -> None:
        self.cache = self.cache.index_select(2, sequences)

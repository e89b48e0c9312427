"""What next-token and masked-token prediction share: a weighted cross-entropy over cells."""

from typing import Any

import numpy as np
from torch import Tensor

from graphgpt.models.batch import Batch
from graphgpt.models.config import TransformerConfig
from graphgpt.models.encoder import RowNames, States
from graphgpt.models.token_heads import PaperHead, SlotHead
from graphgpt.objectives.base import Objective
from graphgpt.objectives.losses import focal
from graphgpt.tokenization.packing import Packing
from graphgpt.tokenization.vocabulary import PAD, Vocabulary


class TokenObjective(Objective):
    def __init__(
        self,
        config: TransformerConfig,
        vocabulary: Vocabulary,
        head: str = "slots",
        focal: float = 0.0,
        spare_classes: int = 0,
    ) -> None:
        super().__init__()
        self.head_kind, self.focal, self.spare_classes = head, focal, spare_classes
        self.head = (
            PaperHead(config, vocabulary, spare_classes)
            if head == "paper"
            else SlotHead(config.hidden_size, vocabulary, config.slots > 1, config.causal)
        )

    def forward(self, states: States, batch: Batch) -> Tensor:
        return (focal(self.head(states.rows, batch["targets"]), self.focal) * batch["cell_weights"]).sum()

    @staticmethod
    def _with_cells(batch: Batch, packing: Packing, targets: np.ndarray, weights: np.ndarray, count: int) -> Batch:
        targets, weights = (packing.spread(targets.astype(np.int64), PAD), packing.spread(weights.astype(np.float32)))
        return batch.with_targets(count, targets=targets, cell_weights=weights)

    def settings(self) -> dict[str, Any]:
        return {"head": self.head_kind, "focal": self.focal, "spare_classes": self.spare_classes}

    def row_names(self) -> RowNames:
        return {f"head.{name}": rows for name, rows in self.head.row_names().items()}

"""Next-token prediction: each row predicts all slots of the next."""

import numpy as np

from graphgpt.models.batch import Batch
from graphgpt.objectives.base import Draft
from graphgpt.objectives.tokens import TokenObjective
from graphgpt.tokenization.vocabulary import NEW, PAD


class NextTokens(TokenObjective):
    name = "ntp"

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        sequences, tokenizer = draft.clean, draft.tokenizer
        targets = sequences.tokens.copy()
        if tokenizer.options.reindex == "random":  # a new node's index is noise; that it is new is not
            indices = len(tokenizer.vocabulary.of_role("index"))
            for back in range(indices if tokenizer.options.layout == "prolonged" else 1):
                targets[np.flatnonzero(sequences.first) - back, :indices] = NEW
        targets = np.roll(targets, -1, axis=0)
        targets[sequences.ptr[1:] - 1] = PAD
        scored = targets != PAD
        return self._with_cells(batch, draft.packing, targets, scored, int(scored.sum()))

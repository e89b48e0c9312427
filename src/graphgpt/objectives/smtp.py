"""Scheduled masked-token prediction: each example hides its own share of its cells."""

from dataclasses import replace
from typing import Any

import numpy as np

from graphgpt.data.examples import Sample
from graphgpt.models.batch import Batch
from graphgpt.models.config import TransformerConfig
from graphgpt.objectives.base import Draft
from graphgpt.objectives.tokens import TokenObjective
from graphgpt.options import MaskOptions
from graphgpt.tokenization.masking import choose_cells, mask_ratios
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.vocabulary import GRAPH, MASK, PAD, Vocabulary


class MaskedTokens(TokenObjective):
    name = "smtp"

    def __init__(self, config: TransformerConfig, vocabulary: Vocabulary, **settings: Any) -> None:
        masking = {name: settings.pop(name) for name in MaskOptions.model_fields if name in settings}
        super().__init__(config, vocabulary, **settings)
        self.options = MaskOptions.parse(masking)

    def show(self, sample: Sample, sequences: Sequences) -> Sequences:
        ratios, by_node = mask_ratios(sample.keys, self.options)[0], self.options.mask_unit == "node"
        hidden = choose_cells(sequences, self.head.vocabulary, sample.keys, ratios, by_node)
        return replace(sequences, tokens=np.where(hidden, MASK, sequences.tokens))

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        tokens = draft.clean.tokens
        weights = counted = draft.shown.tokens == MASK
        if self.options.diffusion_weighting:  # a bound on the negative log-likelihood, for each cell
            importance = mask_ratios(draft.sample.keys, self.options)[1]
            weights = weights * np.repeat(importance, draft.clean.lengths)[:, None]
            counted = (tokens != PAD) & (tokens != GRAPH)
        return self._with_cells(batch, draft.packing, tokens, weights, int(counted.sum()))

    def settings(self) -> dict[str, Any]:
        return super().settings() | self.options.model_dump()

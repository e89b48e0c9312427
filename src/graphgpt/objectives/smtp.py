"""Scheduled masked-token prediction: each example hides its own share of its cells."""

from dataclasses import replace
from typing import Any

import numpy as np

from graphgpt.data.examples import Sample
from graphgpt.models.batch import Batch, Collator
from graphgpt.models.config import TransformerConfig
from graphgpt.objectives.tokens import TokenObjective
from graphgpt.options import MaskOptions
from graphgpt.tokenization.masking import choose_cells, mask_ratios
from graphgpt.tokenization.vocabulary import GRAPH, MASK, PAD, Vocabulary


class MaskedTokens(TokenObjective):
    name = "smtp"

    def __init__(self, config: TransformerConfig, vocabulary: Vocabulary, **settings: Any) -> None:
        masking = {name: settings.pop(name) for name in MaskOptions.model_fields if name in settings}
        super().__init__(config, vocabulary, **settings)
        self.options = MaskOptions.parse(masking)

    def collate(self, collator: Collator, sample: Sample) -> Batch:
        sequences = collator.encode(sample)
        tokens, vocabulary = sequences.tokens, collator.tokenizer.vocabulary
        ratios, importance = mask_ratios(sample.keys, self.options)
        hidden = choose_cells(sequences, vocabulary, sample.keys, ratios, self.options.mask_unit == "node")
        weights, counted = hidden, hidden
        if self.options.diffusion_weighting:  # a bound on the negative log-likelihood, for each cell
            weights = hidden * np.repeat(importance, sequences.lengths)[:, None]
            counted = (tokens != PAD) & (tokens != GRAPH)
        inputs = replace(sequences, tokens=np.where(hidden, MASK, tokens))
        return self.pack(collator, inputs, tokens, weights, int(counted.sum()))

    def settings(self) -> dict[str, Any]:
        return super().settings() | self.options.model_dump()

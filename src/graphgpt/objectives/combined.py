"""Several objectives on one forward pass."""

from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn

from graphgpt.data.examples import Sample
from graphgpt.models.batch import Batch
from graphgpt.models.encoder import RowNames, States
from graphgpt.objectives.base import Draft, Objective
from graphgpt.tokenization.sequences import Sequences


class Combined(Objective):
    name = "combined"

    def __init__(self, parts: list[Objective], weights: Mapping[str, float]) -> None:
        super().__init__()
        self.parts = nn.ModuleDict({part.name: part for part in parts})
        self.weights = {part.name: weights.get(part.name, 1.0) for part in parts}

    @property
    def _each(self) -> list[Objective]:
        return cast(list[Objective], list(self.parts.values()))

    def vary(self, sample: Sample) -> Sample:
        for part in self._each:
            sample = part.vary(sample)
        return sample

    def show(self, sample: Sample, sequences: Sequences) -> Sequences:
        for part in self._each:
            sequences = part.show(sample, sequences)
        return sequences

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        for part in self._each:
            batch = part.add_targets(batch, draft)
        return batch

    def forward(self, states: States, batch: Batch) -> Tensor:
        return torch.cat([part(states, batch).reshape(-1) for part in self._each])

    def embed(self, states: States) -> Tensor:
        for part in self._each:
            states = states._replace(outputs=part.embed(states))
        return states.outputs

    @property
    def terms(self) -> Mapping[str, float]:
        return {term: self.weights[part.name] * w for part in self._each for term, w in part.terms.items()}

    def settings(self) -> dict[str, Any]:
        return {"parts": {part.name: part.settings() for part in self._each}, "weights": self.weights}

    def row_names(self) -> RowNames:
        return {f"parts.{p.name}.{name}": rows for p in self._each for name, rows in p.row_names().items()}

"""A model's metrics on some graphs: the same during training, at its end, and in `evaluate`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphgpt.data.examples import Examples
from graphgpt.evaluation.metrics import score_predictions
from graphgpt.workflows.model import Model

RUN, SPLIT = "run.json", "split.npy"


@dataclass(frozen=True)
class HeldOut:
    """Examples to score, with the keys that fix their walks and, for a supervised model, their labels."""

    examples: Examples
    keys: np.ndarray
    labels: np.ndarray | None = None

    def score(self, model: Model, walks: int, precision: str | None = None) -> tuple[dict[str, Any], np.ndarray]:
        """The metrics, and the predictions behind them."""
        if not len(self.examples):
            return {}, np.empty(0)
        if self.labels is None:
            return {"loss": model.loss(self.examples, self.keys, precision), "count": len(self.keys)}, np.empty(0)
        predictions = model.average(model.supervised.predict, self.examples, self.keys, walks, precision)
        return score_predictions(model.targets, self.labels, predictions), predictions

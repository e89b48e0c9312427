"""Labels of graphs, nodes or links: any mix of quantities, binary and multi-class targets, with gaps."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphgpt.data.targets import Target
from graphgpt.models.batch import Batch
from graphgpt.models.encoder import EncoderConfig, RowNames, States, initialise
from graphgpt.objectives.base import Draft, Objective
from graphgpt.objectives.losses import focal, pairwise_auc
from graphgpt.tokenization.vocabulary import Vocabulary


class Supervised(Objective):
    """Outputs are in the order of the targets: one for each, but one for each class of a multi-class target."""

    name = "supervised"
    is_binary: Tensor
    first_outputs: Tensor

    def __init__(
        self,
        config: EncoderConfig,
        vocabulary: Vocabulary,
        targets: list[dict[str, Any]],
        loss: str = "l1",
        focal: float = 0.0,
        class_weights: list[list[float]] | None = None,
    ) -> None:
        super().__init__()
        self.targets, self.loss = [Target(**target) for target in targets], loss
        self.focal, self.class_weights = focal, class_weights
        sizes = torch.tensor([target.outputs for target in self.targets])
        starts = (sizes.cumsum(0) - sizes).tolist()
        self.multi_class = {
            i: slice(starts[i], starts[i] + t.outputs) for i, t in enumerate(self.targets) if t.kind == "multi-class"
        }
        self.register_buffer("first_outputs", torch.tensor(starts), persistent=False)
        self.register_buffer("is_binary", torch.tensor([t.kind == "binary" for t in self.targets]), persistent=False)
        self.means, self.scales = np.array([(target.mean, target.scale) for target in self.targets]).T
        self.head = nn.Linear(config.hidden_size, int(sizes.sum()))
        self.apply(initialise)

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        sample = draft.sample
        assert sample.labels is not None
        known = ~np.isnan(sample.labels)
        labels = np.where(known, (sample.labels - self.means) / self.scales, 0)
        weights = known * (1.0 if sample.weights is None else sample.weights)
        for target, class_weights in enumerate(self.class_weights or ()):
            if class_weights:
                weights[:, target] *= np.take(class_weights, labels[:, target].astype(int))
        padding = (0, len(batch["outputs"]) - len(labels)), (0, 0)
        labels, weights = (np.pad(array, padding).astype(np.float32) for array in (labels, weights))
        return batch.with_targets(int(known.sum()), labels=labels, weights=weights)

    def _outputs(self, states: States) -> Tensor:
        with torch.autocast(states.outputs.device.type, enabled=False):  # bf16 keeps too few digits of a quantity
            return self.head(states.outputs.to(self.head.weight.dtype)).float()

    def forward(self, states: States, batch: Batch) -> Tensor:
        outputs, labels = self._outputs(states), batch["labels"]
        single = outputs.index_select(1, self.first_outputs)
        if self.loss == "auc":
            return (pairwise_auc(single.sigmoid(), labels, batch["weights"]) * batch["weights"].sum(0)).sum()
        errors = (single - labels).square() if self.loss == "mse" else (single - labels).abs()
        binary = F.binary_cross_entropy_with_logits(single, labels * self.is_binary, reduction="none")
        losses = torch.where(self.is_binary, focal(binary, self.focal), errors)
        for target, span in self.multi_class.items():
            entropy = F.cross_entropy(outputs[:, span], labels[:, target].long(), reduction="none")
            losses[:, target] = focal(entropy, self.focal)
        return (losses * batch["weights"]).sum()

    def predict(self, states: States) -> np.ndarray:
        """Quantities in their own units, and probabilities."""
        outputs = self._outputs(states).cpu().double()
        single = outputs[:, self.first_outputs.cpu()]
        quantities = single * torch.tensor(self.scales) + torch.tensor(self.means)
        predictions = outputs.clone()
        predictions[:, self.first_outputs.cpu()] = torch.where(self.is_binary.cpu(), single.sigmoid(), quantities)
        for span in self.multi_class.values():
            predictions[:, span] = outputs[:, span].softmax(1)
        return predictions.numpy()

    def settings(self) -> dict[str, Any]:
        losses = {"loss": self.loss, "focal": self.focal, "class_weights": self.class_weights}
        return {"targets": [asdict(target) for target in self.targets], **losses}

    def row_names(self) -> RowNames:
        names: list[Any] = [(t.name, tuple(t.classes), output) for t in self.targets for output in range(t.outputs)]
        return {"head.weight": names, "head.bias": names}

"""Variations on cross-entropy."""

import torch
from torch import Tensor


def focal(cross_entropy: Tensor, gamma: float) -> Tensor:
    """Scales each loss by (1 - p)^gamma, where p is the probability of the right answer."""
    return cross_entropy * (-torch.expm1(-cross_entropy)).clamp(min=1e-6) ** gamma if gamma else cross_entropy


def pairwise_auc(scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """For each column, the mean of (1 - positive + negative)^2 over all pairs, from the two groups' moments."""
    members = torch.stack([labels, 1 - labels]) * weights
    totals = members.sum(1, keepdim=True)
    shares = members / totals.clamp(min=1e-12)
    means = (shares * scores).sum(1, keepdim=True)
    variances = (shares * (scores - means).square()).sum((0, 1))
    return ((1 - means[0, 0] + means[1, 0]).square() + variances) * (totals > 0).all(0)[0]

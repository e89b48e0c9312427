"""Scores of predictions against labels. With several targets a metric is their mean, as in OGB."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphgpt.data.targets import Target


def by_target(
    targets: Sequence[Target], labels: np.ndarray, predictions: np.ndarray
) -> Iterator[tuple[Target, np.ndarray, np.ndarray]]:
    """Each target that has labels, with those labels and their predictions."""
    start = 0
    for column, target in enumerate(targets):
        known = ~np.isnan(labels[:, column])
        predicted = predictions[known, start : start + target.outputs]
        start += target.outputs
        if known.any():
            yield target, labels[known, column], predicted if target.outputs > 1 else predicted[:, 0]


def _score(target: Target, labels: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    if target.kind == "regression":
        errors = predicted - labels
        scores = {"mae": np.abs(errors).mean(), "rmse": np.sqrt(np.square(errors).mean())}
        return scores | ({"r2": 1 - np.square(errors).mean() / labels.var()} if labels.var() else {})
    if target.kind == "multi-class":
        return {"accuracy": (predicted.argmax(1) == labels).mean()}
    scores = {"accuracy": ((predicted > 0.5) == labels).mean()}
    if labels.min() == labels.max():  # one class cannot be ranked against the other
        return scores
    from sklearn.metrics import average_precision_score, roc_auc_score

    return {"roc_auc": roc_auc_score(labels, predicted), "ap": average_precision_score(labels, predicted)} | scores


def mean_scores(each: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Of each metric, over the targets or folds that have it."""
    names = dict.fromkeys(name for scores in each for name, value in scores.items() if isinstance(value, float))
    return {name: float(np.mean([scores[name] for scores in each if name in scores])) for name in names}


def score_predictions(targets: Sequence[Target], labels: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
    each = {
        target.name: {name: float(value) for name, value in _score(target, known, predicted).items()}
        for target, known, predicted in by_target(targets, labels, predictions)
    }
    if not (means := mean_scores(list(each.values()))):
        return {}
    return means | {"count": len(labels)} | ({"by_target": each} if len(targets) > 1 else {})


def summarise(scores: dict[str, Any]) -> str:
    return "  ".join(f"{name} {value:.4f}" for name, value in scores.items() if isinstance(value, float))

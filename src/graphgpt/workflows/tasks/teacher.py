"""Node classification with few labels.

A transformer learns a few hundred labelled subgraphs by heart. A linear model on smoothed features cannot, so
where one does well, it labels the other nodes, and the transformer learns from all of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphgpt.data.sampling.features import model_inputs
from graphgpt.data.splits import TRAIN, VALID
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target
from graphgpt.options import SamplerOptions

_FEW_LABELS = 1000
_ROUNDS = (0, 2, 4)


class Teacher(NamedTuple):
    accuracy: float  # on the validation nodes
    smooth: int
    components: int
    labels: np.ndarray  # for every node: its own if it is a training node, else the teacher's


def find_teacher(
    store: GraphStore, options: SamplerOptions, targets: Sequence[Target], labels: np.ndarray, parts: np.ndarray
) -> Teacher | None:
    """The best linear model, if it is needed and makes at most half the errors of naming the commonest class."""
    training, valid = parts == TRAIN, parts == VALID
    has_few = training.sum() < min(_FEW_LABELS, len(parts) / 4)
    if len(targets) > 1 or not targets[0].classes or not has_few or not valid.any():
        return None
    from sklearn.linear_model import RidgeClassifier

    classes, components, teachers = labels[:, 0], max(16, int(training.sum()) // 4), []
    for rounds in _ROUNDS:
        inputs = model_inputs(store, options.model_copy(update={"smooth": rounds, "components": components}))
        features = inputs.graphs.real["node"]
        if not features.shape[1]:
            return None
        guesses = (
            RidgeClassifier(alpha=training.sum() / 10).fit(features[training], classes[training]).predict(features)
        )
        accuracy = float(np.mean(guesses[valid] == classes[valid]))
        teachers.append(Teacher(accuracy, rounds, features.shape[1], np.where(training, classes, guesses)[:, None]))
    best = max(teachers, key=lambda teacher: teacher.accuracy)
    commonest = np.bincount(classes[valid].astype(int)).max() / valid.sum()
    return best if 1 - best.accuracy <= (1 - commonest) / 2 else None

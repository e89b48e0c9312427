"""The classical baseline for molecules: a random forest on Morgan fingerprints."""

from collections.abc import Sequence

import numpy as np
from rdkit import rdBase
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from graphgpt.data.molecules.parsing import parse_smiles_leniently
from graphgpt.data.targets import Target

_TREES = 500


def fingerprints(smiles: Sequence[str]) -> np.ndarray:
    """Counts of radius 2, folded to 2,048."""
    morgan, counts = GetMorganGenerator(radius=2, fpSize=2048), np.empty((len(smiles), 2048), np.uint8)
    with rdBase.BlockLogs():
        for row, text in zip(counts, smiles, strict=True):
            row[:] = morgan.GetCountFingerprintAsNumPy(parse_smiles_leniently(text)).clip(max=255)
    return counts


def forest_predictions(
    targets: Sequence[Target], features: np.ndarray, labels: np.ndarray, queries: np.ndarray, seed: int
) -> np.ndarray:
    """A forest for each target, fitted where it has labels. The columns are those of `Model.predict`."""
    columns, shared = [], {"n_estimators": _TREES, "n_jobs": -1, "random_state": seed % 2**32}
    for target, own in zip(targets, labels.T, strict=True):
        known = features[~np.isnan(own)], own[~np.isnan(own)]
        if target.kind == "regression":
            columns.append(RandomForestRegressor(max_features=1 / 3, **shared).fit(*known).predict(queries)[:, None])
            continue
        forest = RandomForestClassifier(**shared).fit(*known)
        probabilities = np.zeros((len(queries), len(target.classes)))
        probabilities[:, forest.classes_.astype(int)] = forest.predict_proba(queries)
        columns.append(probabilities[:, -target.outputs :])
    return np.hstack(columns)

"""Scores of generated molecules, which are compared without their stereochemistry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import Crippen, rdMolDescriptors
from scipy.stats import wasserstein_distance

from graphgpt.data.colours import isomorphism_keys
from graphgpt.data.examples import evenly
from graphgpt.data.molecules.parsing import parse_smiles_leniently
from graphgpt.data.sources import read_source
from graphgpt.data.store import GraphStore

_PROPERTIES = {"atoms": Chem.Mol.GetNumHeavyAtoms, "rings": rdMolDescriptors.CalcNumRings, "logp": Crippen.MolLogP}
_MOST_COMPARED = 10_000


def _molecules(data: GraphStore, graphs: np.ndarray) -> list[Chem.Mol]:
    assert data.smiles is not None
    return list(map(parse_smiles_leniently, data.smiles.take(graphs).to_pylist()))


def _count_novel(distinct: set[str], data: GraphStore, trained_on: np.ndarray) -> int:
    """Only training molecules with the colours of some sample need to be written out."""
    may_match = np.isin(isomorphism_keys(data.graphs, trained_on), isomorphism_keys(read_source(list(distinct)).graphs))
    return len(distinct - {Chem.MolToSmiles(m, isomericSmiles=False) for m in _molecules(data, trained_on[may_match])})


def _compare(ours: list[float], theirs: list[float]) -> dict[str, float]:
    return {
        "mean": float(np.mean(ours)),
        "std": float(np.std(ours)),
        "training_mean": float(np.mean(theirs)),
        "training_std": float(np.std(theirs)),
        "wasserstein": float(wasserstein_distance(ours, theirs)),
    }


def score_molecules(smiles: Sequence[str | None], data: GraphStore, trained_on: np.ndarray) -> dict[str, Any]:
    """As in MOSES, uniqueness is a share of the valid samples and novelty of the distinct ones; `vun` is of all."""
    valid = [text for text in smiles if text]
    if not valid:
        return dict.fromkeys(("validity", "uniqueness", "novelty", "vun"), 0.0)
    with rdBase.BlockLogs():
        distinct = set(valid)
        novel = _count_novel(distinct, data, trained_on)
        ours = list(map(Chem.MolFromSmiles, valid[:_MOST_COMPARED]))
        theirs = _molecules(data, evenly(trained_on, _MOST_COMPARED))
        properties = {name: _compare([*map(of, ours)], [*map(of, theirs)]) for name, of in _PROPERTIES.items()}
    return {
        "validity": len(valid) / len(smiles),
        "uniqueness": len(distinct) / len(valid),
        "novelty": novel / len(distinct),
        "vun": novel / len(smiles),
        "properties": properties,
    }

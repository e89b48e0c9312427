"""The pre-training strategies of Hu et al., scaled down to two cores: test ROC-AUC over three seeds.

python benchmarks/gnn_strategies.py OUT [--ogb FOLDER]

FOLDER holds ogbg_molhiv and so on; without it they are downloaded. Finished runs in OUT are kept.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import graphgpt

DOWNSTREAM, UNLABELLED, LABELLED = ("bace", "bbbp", "tox21"), "hiv", ("hiv", "lipo", "esol", "freesolv")
SHAPE = {"model": "gin", "width": 64, "layers": 5}


def once(verb, data, out, **options):
    if not (out / "metrics.json").exists():
        verb(data, out, **options)
    return json.loads((out / "metrics.json").read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--ogb", type=Path)
    arguments = parser.parse_args()

    def source(name):
        return arguments.ogb / f"ogbg_mol{name}" if arguments.ogb else Path(f"ogbg-mol{name}")

    out, starts = arguments.out, {"none": None}
    shared = SHAPE | {"batch_size": 128, "exclude": list(map(source, DOWNSTREAM))}
    for objective in "masking", "context":
        starts[objective], starts[f"{objective} + supervised"] = out / objective, out / f"{objective}-supervised"
        once(graphgpt.pretrain, source(UNLABELLED), out / objective, objective=objective, steps=800, **shared)
        second = {"objective": "supervised", "init": out / objective, "steps": 400}
        once(graphgpt.pretrain, list(map(source, LABELLED)), out / f"{objective}-supervised", **second, **shared)
    for name in DOWNSTREAM:
        for strategy, init in starts.items():
            options = SHAPE | {"init": init, "epochs": 10, "lr": 1e-3}
            runs = (
                once(graphgpt.finetune, source(name), out / f"{name} {strategy} {seed}", seed=seed, **options)
                for seed in range(3)
            )
            scores = [100 * metrics["test"]["roc_auc"] for metrics in runs]
            print(f"{name:6} {strategy:22} {np.mean(scores):.1f} +- {np.std(scores, ddof=1):.1f}", flush=True)

"""Test MAE for a fixed number of training rows, what pre-training gains with few labels, and cross-validation.

python benchmarks/accuracy.py budget DATA --target COLUMN [--indices FILE.csv] [--preset paper]
python benchmarks/accuracy.py few-labels DATA --target COLUMN [--indices FILE.csv]
python benchmarks/accuracy.py folds DATA --target COLUMN [--steps N]
"""

import argparse
import csv
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

import graphgpt
from graphgpt.data.splits import TEST, TRAIN, UNUSED, VALID, random_parts

STEPS, ROWS = 1000, 2_300_000


def with_split(store, indices):
    """`indices` is a CSV of row numbers, in the columns train, val and test. Without it the split is random."""
    if indices is None:
        return replace(store, parts=random_parts(store.content_hashes, 0.1, 0.1, seed=0))
    parts = np.full(len(store.records), UNUSED, np.int8)
    with indices.open() as stream:
        for row in csv.DictReader(stream):
            for name, part in ("train", TRAIN), ("val", VALID), ("test", TEST):
                if row[name]:
                    parts[int(float(row[name]))] = part
    return replace(store, parts=parts[store.source_rows])


def batch_size(store, walk="path"):
    training = np.flatnonzero(store.parts == TRAIN)
    return int(
        ROWS / STEPS / graphgpt.GraphTokenizer.fit(store, walk=walk).encode_batch(store, training).lengths.mean()
    )


def budget(store, target, folder, preset):
    size = batch_size(store, "circuit" if preset else "path")
    options = {"size": "tiny4", "steps": STEPS, "batch_size": size, "walks": 4, "preset": preset}
    metrics = graphgpt.finetune(store, folder / "run", target=target, **options)
    one_walk = graphgpt.evaluate(folder / "run", store, walks=1)["mae"]
    print(f"{metrics['parameters']:,} parameters, {STEPS} steps of {size} graphs")
    print(f"test MAE {one_walk:.4f} with one walk, {metrics['test']['mae']:.4f} with four")


def few_labels(store, target, folder, labels=500, seeds=3):
    """Pre-trains once on the training molecules. Each seed draws its own labels; a fifth of them validate."""
    graphgpt.pretrain(store, folder / "smtp", size="tiny4", steps=STEPS, batch_size=batch_size(store))
    scores = {"from scratch": [], "after SMTP": []}
    for seed in range(seeds):
        chosen = np.random.default_rng(seed).choice(np.flatnonzero(store.parts == TRAIN), labels, replace=False)
        parts = np.where(store.parts == TEST, TEST, UNUSED).astype(np.int8)
        parts[chosen], parts[chosen[: labels // 5]] = TRAIN, VALID
        for name, init in zip(scores, (None, folder / "smtp"), strict=True):
            options = {"target": target, "size": "tiny4", "steps": 300, "init": init, "seed": seed}
            metrics = graphgpt.finetune(replace(store, parts=parts), folder / f"{name} {seed}", **options)
            scores[name].append(metrics["test"]["mae"])
    for name, values in scores.items():
        print(f"{name}: test MAE {np.mean(values):.4f} ({', '.join(f'{value:.4f}' for value in values)})")


def folds(store, target, folder, steps, count=10):
    """Stratified cross-validation. The fold after the test fold validates."""
    fold = np.empty(len(store), int)
    classes = store.records.distinct(target)[1][store.source_rows]
    for number, (_, members) in enumerate(StratifiedKFold(count, shuffle=True, random_state=0).split(fold, classes)):
        fold[members] = number
    scores = []
    for number in range(count):
        parts = np.select([fold == number, fold == (number + 1) % count], [TEST, VALID], TRAIN).astype(np.int8)
        options = {"target": target, "size": "tiny4", "steps": steps}
        metrics = graphgpt.finetune(replace(store, parts=parts), folder / str(number), **options)
        scores.append(metrics["test"]["accuracy"])
    print(f"test accuracy {np.mean(scores):.4f}, standard deviation {np.std(scores):.4f} over {count} folds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["budget", "few-labels", "folds"])
    parser.add_argument("data")
    parser.add_argument("--target", required=True)
    parser.add_argument("--indices", type=Path)
    parser.add_argument("--preset")
    parser.add_argument("--steps", type=int, help="of each fold")
    arguments = parser.parse_args()
    store = with_split(graphgpt.load_dataset(arguments.data), arguments.indices)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.experiment == "budget":
            budget(store, arguments.target, Path(scratch), arguments.preset)
        elif arguments.experiment == "folds":
            folds(store, arguments.target, Path(scratch), arguments.steps)
        else:
            few_labels(store, arguments.target, Path(scratch))

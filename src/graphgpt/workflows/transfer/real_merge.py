"""Graphon merging as augmentation for a real collection of labelled graphs."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from graphgpt.console import warn
from graphgpt.data.graphs import Graphs
from graphgpt.data.splits import TEST, TRAIN, VALID
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, some
from graphgpt.graphons.populations import VALID_SHARE, decimal, observed
from graphgpt.options import FinetuneOptions, TransferOptions
from graphgpt.workflows.tasks.base import label_and_split
from graphgpt.workflows.transfer.experiments import Results, Trial, merge_into
from graphgpt.workflows.transfer.study import Study

_TEST_SHARE = 0.2


def _split(sizes: np.ndarray, by_size: bool, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    order = sizes if by_size else rng.permutation(len(sizes))
    is_test = order > np.quantile(order, 1 - _TEST_SHARE)
    if not is_test.any():
        raise InputError(
            "A fifth of the graphs or more have the largest size, so none is left to test. Pass --no-by-size."
        )
    parts, rest = np.where(is_test, TEST, TRAIN), rng.permutation(np.flatnonzero(~is_test))
    parts[rest[: max(round(VALID_SHARE * len(rest)), 1)]] = VALID
    return parts


def _trial(
    name: str,
    graphs: Graphs,
    labels: np.ndarray,
    options: TransferOptions,
    ratio: float,
    size: float,
    seed: int,
    folder: Path,
) -> Results:
    population = observed(graphs, labels, _split(graphs.node_counts, options.by_size, seed))
    known = population.sizes[population.parts == TRAIN]
    sizes = np.maximum(size * np.quantile(known, [0.25, 0.5, 0.75, 0.95]), 2).astype(int).tolist()
    population, facts = merge_into(population, ratio, sizes, "uniform_bernoulli", options, seed)
    measured = Study.train(population, options, seed, folder).measure(np.unique(known).tolist())
    return {name: {"merging_size": size} | facts | measured}


def real_merge(store: GraphStore, options: TransferOptions) -> Iterator[Trial]:
    if store.is_large_graph or len(store) < 10:
        raise InputError(f"real-merge needs a collection of at least ten graphs, and {store.records.origin} is none.")
    reading = FinetuneOptions(target=options.target, decimal=options.decimal, problem="classification", split="random")
    targets, labels, _ = label_and_split(store, reading)
    if len(targets) > 1:
        raise InputError("real-merge takes one --target.")
    if columns := store.graphs.schema.columns:
        warn(f"Graphs from a graphon have only edges, so all are read without {some(columns, 3)}.")
    labelled = np.flatnonzero(~np.isnan(labels[:, 0]))
    data = store.graphs.take(labelled), labels[labelled, 0].astype(int), options
    _split(data[0].node_counts, options.by_size, options.seed)
    yield Trial("real_merge_baseline", partial(_trial, "real_merge_baseline", *data, 0.0, 1.0))
    ratios, sizes = options.merging_ratio or [0.01, 0.03, 0.05], options.merging_size or [2.0]
    for ratio, size in dict.fromkeys(product(ratios, sizes)):
        name = f"real_merge_ratio_{decimal(ratio)}_size_{decimal(size, 1)}"
        yield Trial(name, partial(_trial, name, *data, ratio, size))

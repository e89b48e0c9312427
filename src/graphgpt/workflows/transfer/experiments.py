"""The experiments. Each is a list of trials, and a trial one training that gives one or more named results."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphgpt.data.splits import TRAIN, members
from graphgpt.errors import InputError
from graphgpt.graphons.populations import Design, Population, decimal, merged
from graphgpt.options import TransferOptions
from graphgpt.options.transfer import MAX_NODES
from graphgpt.workflows.transfer.study import Study, mean_or_none

Results = dict[str, dict[str, Any]]  # by the names of their files
_LEVELS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_MOST_NODES_IN_ALL = 2**30  # their positions take 4 GiB
_MOST_BERNOULLI_NODES = 4096  # whose edges are drawn pair by pair
_ENCODINGS = [("eig", k, k) for k in (8, 16, 32, 64)] + [("proj", k, m) for k, m in product((8, 16, 32), repeat=2)]


class Trial(NamedTuple):
    name: str
    run: Callable[[int, Path], Results]  # given the seed, and a folder for checkpoints


def check_sizes(options: TransferOptions, merged_sizes: list[float] | None = None) -> None:
    smallest, largest = options.train_sizes[0], max(*options.train_sizes, *options.test_sizes)
    largest = max([largest, *(int(factor * options.train_sizes[-1]) for factor in merged_sizes or ())])
    has_edges = options.sampling_mode == "uniform_bernoulli"
    if options.k >= smallest:
        raise InputError(f"k = {options.k} and its gap need more eigenvalues than a graph of {smallest} nodes has.")
    if min(merged_sizes or [1]) * smallest < 2:
        raise InputError(f"--merging-size would shrink graphs of {smallest} nodes to fewer than two.")
    if largest > (most := _MOST_BERNOULLI_NODES if has_edges else MAX_NODES):
        raise InputError(f"A graph would have {largest:,} nodes; with {options.sampling_mode} the limit is {most:,}.")
    tested = options.per_class_test * sum({*options.train_sizes, *options.test_sizes})
    if (nodes := (options.total_budget + tested) * options.num_classes) > _MOST_NODES_IN_ALL:
        raise InputError(f"All classes together would have {nodes:,} nodes; the limit is {_MOST_NODES_IN_ALL:,}.")
    if options.model == "graphgpt" and not has_edges:
        raise InputError("--model graphgpt needs --sampling-mode uniform_bernoulli.")


def _checked_shares(options: TransferOptions, usual: tuple[float, ...], several: bool = True) -> list[float]:
    shares = list(dict.fromkeys(options.lambda_mix or usual))
    if len(shares) > 1 and not several:
        raise InputError("This experiment takes one --lambda-mix.")
    for share in shares:
        Design(options, share, options.seed).class_sizes()
    return shares


def merge_into(
    population: Population, ratio: float, sizes: list[int], sampling: str, options: TransferOptions, seed: int
) -> tuple[Population, dict[str, Any]]:
    training = np.bincount(population.labels, population.parts == TRAIN)
    method = options.merging_method or "spectral"
    new = merged(population, method, (ratio * training).astype(int), sizes, sampling, seed)
    facts = {
        "num_original_train": int(training.sum()),
        "num_merged": len(new),
        "merged_sizes": sizes if len(new) else [],
    }
    return population + new, {"merging_method": method, "merging_ratio": ratio} | facts


def _shifted(name: str, options: TransferOptions, share: float, seed: int, folder: Path) -> Results:
    population, method = Design(options, share, seed).population(options.cache_dir), options.merging_method
    if method:
        ones = np.ones(options.num_classes, int)
        population += merged(population, method, ones, options.train_sizes[-1:], options.sampling_mode, seed)
    measured = Study.train(population, options, seed, folder).measure(options.train_sizes)
    return {name: {"lambda_mix": share, "merging_method": method} | measured}


def size_shift(options: TransferOptions) -> Iterator[Trial]:
    check_sizes(options)
    suffix = f"_merge_{options.merging_method}" if options.merging_method else ""
    for share in _checked_shares(options, _LEVELS):
        name = f"size_shift_lambda_{decimal(share)}{suffix}"
        yield Trial(name, partial(_shifted, name, options, share))


def _merging(
    name: str, options: TransferOptions, share: float, ratio: float, size: float, seed: int, folder: Path
) -> Results:
    population = Design(options, share, seed).population(options.cache_dir)
    sizes = [int(size * nodes) for nodes in options.train_sizes]
    population, facts = merge_into(population, ratio, sizes, options.sampling_mode, options, seed)
    measured = Study.train(population, options, seed, folder).measure(options.train_sizes)
    return {name: {"lambda_mix": share, "merging_size": size} | facts | measured}


def merge_graph(options: TransferOptions) -> Iterator[Trial]:
    ratios, sizes = options.merging_ratio or [0.05, 0.25, 0.5], options.merging_size or [1.5, 2.0, 3.0]
    check_sizes(options, sizes)
    for share in _checked_shares(options, (0.2,)):
        suffix = f"_lambda_{decimal(share)}" if options.lambda_mix else ""
        yield Trial(name := f"merge_graph_baseline{suffix}", partial(_merging, name, options, share, 0.0, 1.0))
        for ratio, size in dict.fromkeys(product(ratios, sizes)):
            method = options.merging_method or "spectral"
            name = f"merge_graph_method_{method}_ratio_{decimal(ratio)}_size_{decimal(size, 1)}{suffix}"
            yield Trial(name, partial(_merging, name, options, share, ratio, size))


def _encoding(name: str, options: TransferOptions, share: float, seed: int, folder: Path) -> Results:
    study = Study.train(Design(options, share, seed).population(options.cache_dir), options, seed, folder)
    return {name: {"lambda_mix": share, "pe": options.in_sections()["pe"]} | study.measure(options.train_sizes)}


def pe_sweep(options: TransferOptions) -> Iterator[Trial]:
    """Its own values of k may exceed the smallest graphs, whose encodings are then padded with zeros."""
    check_sizes(options.model_copy(update={"k": 1}))
    if options.model in ("degree", "graphgpt"):
        raise InputError(f"--model {options.model} reads no positional encoding, so there is nothing to sweep.")
    (share,) = _checked_shares(options, (0.2,), several=False)
    for kind, k, m in _ENCODINGS:
        name = f"pe_{kind}_k{k}" + ("" if kind == "eig" else f"_m{m}")
        yield Trial(name, partial(_encoding, name, options.model_copy(update={"pe": kind, "k": k, "m": m}), share))


def _perturbing(options: TransferOptions, share: float, seed: int, folder: Path) -> Results:
    design, results = Design(options, share, seed), {}
    trained = Study.train(design.population(options.cache_dir), options, seed, folder)
    for level in _LEVELS:
        test, distances = design.perturbed_test(level, options.max_l2_distance)
        study, is_moved = trained.tested_on(test), ~np.isnan(distances)
        is_wrong = study.is_wrong(members(study.encoded.population.parts, "test"))
        own = {"level": level, "avg_l2_distance": float(distances[is_moved].mean()), "lambda_mix": share}
        errors = {"id_error": mean_or_none(is_wrong[~is_moved]), "ood_error": mean_or_none(is_wrong[is_moved])}
        results[f"perturb_graphon_level_{decimal(level)}"] = own | study.measure(options.train_sizes) | errors
    return results


def perturb(options: TransferOptions) -> Iterator[Trial]:
    check_sizes(options)
    if options.graphon_type != "controlled_fourier":
        raise InputError(
            "perturb needs --graphon-type controlled_fourier, where distances are known and nothing clips."
        )
    (share,) = _checked_shares(options, (0.2,), several=False)
    yield Trial("perturb_graphon", partial(_perturbing, options, share))

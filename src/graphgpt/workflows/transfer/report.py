"""How far a target dataset lies from a source dataset, as a model sees them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import say
from graphgpt.data.examples import WholeGraphs, evenly
from graphgpt.data.sources import Source
from graphgpt.data.splits import TEST, UNUSED, members
from graphgpt.errors import InputError
from graphgpt.files import PathLike, write_json
from graphgpt.generation.expansion.objective import Refinement
from graphgpt.graphons.distances import pool_tokens, sliced_wasserstein
from graphgpt.graphons.encodings import encode
from graphgpt.graphons.plots import draw_shift_report
from graphgpt.graphons.populations import observed
from graphgpt.options import DataOptions, EvaluateOptions, PredictOptions, TransferOptions
from graphgpt.workflows.evaluate import labelled_task
from graphgpt.workflows.inference import Inference, embeddings
from graphgpt.workflows.inputs import accept, read_graphs
from graphgpt.workflows.loading import load
from graphgpt.workflows.model import Model
from graphgpt.workflows.tasks.graphs import GraphTask

REPORT, FIGURE = "report.json", "report.png"
_FEWEST, _MOST_COMPARED, _MOST_SCORED = 4, 1000, 10_000
_DRAWS, _SIZE_BINS = 5, 5
_QUANTILES = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}


def _task(model: Model, data: Source, options: TransferOptions) -> GraphTask:
    """With labels if the data has the model's targets, and with the model's own split if this is what trained it."""
    reading = EvaluateOptions(target=options.target, decimal=options.decimal, **options.only(DataOptions))
    store = read_graphs(data, reading, model.tokenizer)
    if all(map(store.records.find, options.target or [target.name for target in model.targets])):
        is_own = model.provenance.is_of(store)
        task = labelled_task(model, store, reading if is_own else reading.model_copy(update={"part": "all"}))
    else:
        say(f"{store.records.origin} lacks the model's labels, so its error is not known")
        task = GraphTask(store, (), None, np.zeros(len(store), np.int8))
    assert isinstance(task, GraphTask)
    task.fit_limits(model.tokenizer, model.config.row_limit)
    if task.count("all") < _FEWEST:
        raise InputError(f"{store.records.origin} has {task.count('all')} usable graphs, and a report needs {_FEWEST}.")
    return task


def _discrepancy(
    pool: Callable[[int, np.ndarray], np.ndarray], counts: list[int], rng: np.random.Generator
) -> dict[str, Any]:
    """Between the datasets, and within the source, for samples of one size, since small ones differ more."""
    count, distances = min(counts[0] // 2, counts[1]), []
    for _ in range(_DRAWS):
        source, target = rng.permutation(counts[0]), rng.permutation(counts[1])
        first, others = pool(0, source[:count]), (pool(1, target[:count]), pool(0, source[count : 2 * count]))
        distances.append([sliced_wasserstein(first, other, rng) for other in others])
    distance, floor = np.mean(distances, axis=0).tolist()
    return {"sliced_w1": distance, "floor": floor, "ratio": distance / floor if floor else None}


def _discrepancies(tasks: list[GraphTask], inference: Inference, options: TransferOptions) -> dict[str, Any]:
    rng, encodings, vectors = np.random.default_rng(options.seed), [], []
    for task, most in zip(tasks, (2 * _MOST_COMPARED, _MOST_COMPARED), strict=True):
        chosen = evenly(members(task.parts, "all"), most)
        population = observed(task.store.graphs, task.parts, task.parts)
        every = evenly(np.flatnonzero(population.sizes), most)  # also those that the model cannot take
        encodings.append([encode(population.graph(number), options) for number in every])
        vectors.append(inference.first_member().average(embeddings, WholeGraphs(task.store.graphs, chosen)))

    def nodes(side: int, graphs: np.ndarray) -> np.ndarray:
        sizes = np.array([len(encodings[side][graph]) for graph in graphs])
        return pool_tokens(encodings[side].__getitem__, graphs, sizes, options.discrepancy_mode, rng)

    return {
        "encodings": _discrepancy(nodes, list(map(len, encodings)), rng),
        "embeddings": _discrepancy(lambda side, graphs: vectors[side][graphs], list(map(len, vectors)), rng),
    }


def _by_size(task: GraphTask, model: Model, inference: Inference, bounds: np.ndarray) -> list[dict[str, Any]]:
    """Of the graphs that the model was not trained on."""
    is_own, sizes = model.provenance.is_of(task.store), task.store.graphs.node_counts
    unseen = np.r_[members(task.parts, "valid"), members(task.parts, "test")] if is_own else members(task.parts, "all")
    unseen = evenly(
        unseen[~np.isin(task.store.content_hashes[unseen], model.provenance.trained_on(t.name for t in model.targets))],
        _MOST_SCORED,
    )
    bins, results = np.searchsorted(bounds, sizes[unseen]), []
    for graphs in (unseen[bins == number] for number in np.unique(bins)):
        parts = np.where(np.isin(np.arange(len(sizes)), graphs), TEST, UNUSED)
        span = {
            "nodes": [int(sizes[graphs].min()), int(sizes[graphs].max())],
            "mean_nodes": float(sizes[graphs].mean()),
        }
        results.append(span | replace(task, parts=parts).score(inference, "test", len(graphs)).metrics)
    return results


def _describe_sizes(task: GraphTask, model: Model) -> dict[str, float]:
    sizes, accepted = task.store.graphs.node_counts, accept(task.store, model.tokenizer, model.config.row_limit)[0]
    counts = {"graphs": len(sizes), "too_large_for_the_model": int(np.count_nonzero(sizes)) - len(accepted)}
    quantiles = {name: float(np.quantile(sizes, share)) for name, share in _QUANTILES.items()}
    return {**counts, "mean": float(sizes.mean()), **quantiles}


def report(
    model: PathLike | Model, source: Source, target: Source, out: Path, options: TransferOptions
) -> dict[str, Any]:
    loaded = load(model, options.device)
    if loaded.sampler or loaded.network.objective.find(Refinement):
        raise InputError("A report needs a transformer or GNN that was trained on a collection of graphs.")
    if (out / FIGURE).exists() and not (out / REPORT).exists():
        raise InputError(f"{out} has a {FIGURE} of its own, which would be lost. Choose another --out.")
    tasks = {"source": _task(loaded, source, options), "target": _task(loaded, target, options)}
    inference = loaded.inference(PredictOptions(seed=options.seed))
    sizes = {name: task.store.graphs.node_counts for name, task in tasks.items()}
    balanced = np.concatenate([np.quantile(own, np.linspace(0, 1, 1000)) for own in sizes.values()])
    bounds = np.quantile(balanced, np.arange(1, _SIZE_BINS) / _SIZE_BINS)
    scored = {name: task for name, task in tasks.items() if task.targets or not loaded.targets}
    content = {
        "sizes": {name: _describe_sizes(task, loaded) for name, task in tasks.items()},
        "share_larger_than_source": float(np.mean(sizes["target"] > sizes["source"].max())),
        "pe": options.in_sections()["pe"],
        "discrepancy": _discrepancies(list(tasks.values()), inference, options),
        "metric": next((task.guide for task in scored.values()), None),
        "by_size": {name: _by_size(task, loaded, inference, bounds) for name, task in scored.items()},
    }
    write_json(out / REPORT, content)
    draw_shift_report(out / FIGURE, sizes, content)
    say(f"Saved {REPORT} and {FIGURE} in {out}")
    return content

"""Several models on one split, over several seeds."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from graphgpt.console import is_first_process, say, warn
from graphgpt.data.sources import Source, read_source
from graphgpt.data.splits import members
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.evaluation.metrics import score_predictions
from graphgpt.evaluation.plots import draw_comparison
from graphgpt.files import PathLike, write_json
from graphgpt.models.gnn.config import GnnConfig
from graphgpt.options import CompareOptions, FinetuneOptions, GnnOptions
from graphgpt.options.training import TRANSFORMER_ONLY
from graphgpt.workflows.finetune import finetune
from graphgpt.workflows.loading import load
from graphgpt.workflows.run_folder import data_digests, finished_metrics
from graphgpt.workflows.tasks.base import Task
from graphgpt.workflows.tasks.setup import set_up_task

TABLE, PLOT = "comparison.json", "comparison.png"
_HEADLINES = ("mrr", "roc_auc", "rmse", "mae", "accuracy")


def _forest(task: Task, seed: int) -> dict[str, Any]:
    from graphgpt.models.forest import fingerprints, forest_predictions

    assert task.store.smiles is not None and task.parts is not None and task.labels is not None
    started = time.monotonic()
    train, valid, test = (members(task.parts, part) for part in ("train", "valid", "test"))
    features, queries = (fingerprints(task.store.smiles.take(g).to_pylist()) for g in (train, np.r_[valid, test]))
    predicted = np.split(forest_predictions(task.targets, features, task.labels[train], queries, seed), [len(valid)])
    return {
        "valid": score_predictions(task.targets, task.labels[valid], predicted[0]),
        "test": score_predictions(task.targets, task.labels[test], predicted[1]),
        "training_seconds": time.monotonic() - started,
    }


def _options_for(model: str, chosen: CompareOptions, kind_of_init: str | None) -> dict[str, Any]:
    """Each model gets the given options that are meant for it."""
    others = set(GnnOptions.model_fields) if model == "graphgpt" else set(TRANSFORMER_ONLY)
    others |= set() if model == kind_of_init else {"init"}
    if model != "graphgpt":
        others |= {
            name for name, value in chosen.presets.get(str(chosen.preset), {}).items() if getattr(chosen, name) == value
        }
    wanted = chosen.model_fields_set & set(FinetuneOptions.model_fields) - others
    return chosen.model_dump(include=wanted) | {"model": model}


def _summary(runs: list[dict[str, Any]], part: str) -> dict[str, Any]:
    values = {name: [run[part][name] for run in runs] for name, x in runs[0][part].items() if isinstance(x, float)}
    values["count"] = [run[part]["count"] for run in runs]
    values["seconds"] = [run["training_seconds"] for run in runs]
    return {
        name: {"mean": float(np.mean(each)), "std": float(np.std(each, ddof=len(each) > 1)), "by_seed": each}
        for name, each in values.items()
    }


def _print(results: dict[str, dict[str, Any]], names: list[str], title: str) -> None:
    table = Table("model", *names, "scored", "seconds a run", title=title, title_justify="left", box=None)
    for model, scores in results.items():
        cells = (f"{scores[name]['mean']:.4f} +- {scores[name]['std']:.4f}" for name in names)
        table.add_row(model, *cells, f"{scores['count']['mean']:,.0f}", f"{scores['seconds']['mean']:.0f}")
    Console().print(table)


def _models(chosen: CompareOptions, store: GraphStore) -> list[str]:
    if chosen.model:
        raise InputError("compare takes --models, not --model.")
    if "forest" in chosen.models and store.smiles is None:
        raise InputError(f"The forest needs molecules, and {store.records.origin} has none. Leave it out of --models.")
    usual = ["graphgpt", "gcn" if store.is_large_graph else "gin", *(["forest"] if store.smiles is not None else [])]
    return list(dict.fromkeys(chosen.models or usual))


def compare(data: Source, out: PathLike = "runs/comparison", **options: Any) -> dict[str, Any]:
    """Prints and returns each model's scores. Runs that `out` already holds are not trained again.

    The options are those of `CompareOptions`.
    """
    chosen, folder = CompareOptions.parse(options), Path(out).expanduser()
    store = read_source(data, chosen, large=chosen.task in ("edge", "node"))
    models, task = _models(chosen, store), set_up_task(store, chosen.unless_given(teacher=False), "cpu")[0]
    if not (part := next(filter(task.count, ("test",) if chosen.folds else ("test", "valid")), None)):
        raise InputError("Nothing is held out, so there is nothing to compare on. Raise --test-fraction.")
    parent = load(chosen.init, "cpu") if chosen.init else None
    kind_of_init = parent.config.kind if parent and isinstance(parent.config, GnnConfig) else "graphgpt"
    if parent and kind_of_init not in models:
        raise InputError(f"--init is a {kind_of_init} model, which is not among the --models.")

    def run(model: str, seed: int) -> dict[str, Any]:
        say(f"\n{model}, seed {seed}")
        if model == "forest":
            return _forest(task, seed)
        path, own = folder / f"{model}-{seed}", _options_for(model, chosen, kind_of_init) | {"seed": seed}
        digests = data_digests(task, parent if model == kind_of_init else None)
        return finished_metrics(path, FinetuneOptions.parse(own), digests) or finetune(store, path, **own)

    seeds = range(chosen.seed, chosen.seed + chosen.seeds)
    results = {model: _summary([run(model, seed) for seed in seeds], part) for model in models}
    if len({scores["count"]["mean"] for scores in results.values()}) > 1:
        warn("Some graphs are too large for the transformer, so it is scored on fewer. Raise --max-rows.")
    comparison = {"part": part, "seeds": list(seeds), "models": results}
    if is_first_process():
        names = [name for name in _HEADLINES if name in results[models[0]]][:2]
        write_json(folder / TABLE, comparison)
        draw_comparison(folder / PLOT, {f"{part} {n}": {m: results[m][n]["by_seed"] for m in models} for n in names})
        _print(results, names, f"{part}: mean and deviation of {len(seeds)} seeds")
        say(f"Saved the runs, {TABLE} and {PLOT} in {folder}")
    return comparison

"""Running trials over seeds and devices, into a folder from which an interrupted sweep goes on."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from joblib import Parallel, cpu_count, delayed

from graphgpt.console import muted, say
from graphgpt.errors import InputError
from graphgpt.files import atomically, write_json
from graphgpt.graphons import plots
from graphgpt.options import TransferOptions
from graphgpt.training.hardware import choose_device
from graphgpt.workflows.transfer.experiments import Results, Trial
from graphgpt.workflows.transfer.saved import read_sweep, read_trial

SETTINGS, SWEEP, TRIALS = "settings.yaml", "sweep.json", "trials"
_JOINED = {"pe-sweep": "pe_sweep.json", "perturb": "perturb_graphon_summary.json"}  # files that list all results


def write_settings(path: Path, options: TransferOptions) -> None:
    with atomically(path) as scratch:
        scratch.write_text(yaml.safe_dump(options.in_sections(), sort_keys=False), encoding="utf-8")


def _claim(folder: Path, identity: dict[str, str], options: TransferOptions) -> TransferOptions:
    """More seeds may be added to a sweep. Any other change needs --overwrite, which removes only its own files."""
    if (folder / SWEEP).exists():
        before = read_sweep(folder / SWEEP)
        if options.overwrite:
            shutil.rmtree(folder / TRIALS, ignore_errors=True)
            for name in before["files"]:
                (folder / name).unlink(missing_ok=True)
        else:
            earlier = TransferOptions.parse({"config": folder / SETTINGS})
            seeds = {"seeds": max(options.seeds, earlier.seeds)}
            options = options.model_copy(update=seeds)
            if before["identity"] != identity or earlier.in_sections() | seeds != options.in_sections():
                raise InputError(
                    f"{folder} holds a sweep with other settings. Choose another --out, or pass --overwrite."
                )
    elif folder.is_file() or (folder / TRIALS).exists() or (any(folder.glob("*")) and not options.overwrite):
        raise InputError(f"{folder} holds other files. Choose another --out.")
    write_settings(folder / SETTINGS, options)
    write_json(folder / SWEEP, {"identity": identity, "files": [], "results": []})
    return options


def _run_trials(jobs: Sequence[tuple[Trial, int, Path]], gpu: int | None) -> None:
    if gpu is not None:
        torch.cuda.set_device(gpu)
    for trial, seed, path in jobs:
        with muted():
            results = trial.run(seed, path.with_suffix(""))
        write_json(path, results)
        shutil.rmtree(path.with_suffix(""), ignore_errors=True)
        say(f"{trial.name}, seed {seed}: test error {next(iter(results.values()))['test_error']:.3f}")


def _mean(each: Sequence[Any]) -> Any:
    """Of what differs between the seeds, over those that have it."""
    known = [value for value in each if value is not None]
    if known and all(isinstance(value, dict) for value in known):
        return {key: _mean([own.get(key) for own in known]) for key in dict.fromkeys(k for own in known for k in own)}
    if all(isinstance(value, int | float) for value in known) and len(set(known)) > 1:
        return float(np.mean(known))
    return known[0] if known else None


def _over_seeds(each: Sequence[dict[str, Any]]) -> dict[str, Any]:
    measured = [key for key in each[0] if all(isinstance(result.get(key), float) for result in each)]
    spread = {key: float(np.std([result[key] for result in each], ddof=1)) for key in measured} if len(each) > 1 else {}
    return _mean(each) | {"seeds": len(each), "std": spread}


def run_sweep(folder: Path, identity: dict[str, str], trials: Sequence[Trial], options: TransferOptions) -> Results:
    gpus = torch.cuda.device_count() if choose_device(options.device).type == "cuda" else 0
    options = _claim(folder, identity, options)
    seeds = range(options.seed, options.seed + options.seeds)
    jobs = [(trial, seed, folder / TRIALS / f"{trial.name}_seed{seed}.json") for trial in trials for seed in seeds]
    pending = [job for job in jobs if not job[2].exists()]
    workers = max(1, min(options.workers or gpus or cpu_count(), len(pending)))
    say(f"{len(pending):,} of {len(jobs):,} trainings to do, {workers} at a time")
    Parallel(workers)(delayed(_run_trials)(pending[i::workers], i % gpus if gpus else None) for i in range(workers))

    experiment, by_name = identity["experiment"], dict[str, list[dict[str, Any]]]()
    for _, _, path in jobs:
        for name, result in read_trial(path, experiment).items():
            by_name.setdefault(name, []).append(result)
    results = {name: _over_seeds(each) for name, each in by_name.items()}
    files: dict[str, Any] = {} if experiment == "pe-sweep" else {f"{name}.json": own for name, own in results.items()}
    files |= {_JOINED[experiment]: list(results.values())} if experiment in _JOINED else {}
    for name, content in files.items():
        write_json(folder / name, content)
    write_json(folder / SWEEP, {"identity": identity, "files": list(files), "results": list(results.values())})
    draw_sweeps([folder], folder)
    return results


def draw_sweeps(folders: Sequence[Path], out: Path) -> None:
    experiments, sweeps, common = set(), {}, os.path.commonpath([folder.resolve().parent for folder in folders])
    for folder in folders:
        saved = read_sweep(folder / SWEEP) if (folder / SWEEP).is_file() else None
        if not saved or not saved["results"]:
            raise InputError(f"{folder} holds no finished sweep. Name the --out of a transfer experiment.")
        experiments.add(saved["identity"]["experiment"])
        sweeps[str(folder.resolve().relative_to(common))] = saved["results"]
    experiment, *others = experiments
    if others or (len(sweeps) > 1 and experiment in ("merge-graph", "pe-sweep")):
        raise InputError("Two sweeps are drawn together only if both are size-shift, both perturb or both real-merge.")
    match experiment:
        case "size-shift":
            plots.draw_size_shift(out, sweeps)
        case "merge-graph":
            plots.draw_merge_graph(out, sweeps)
        case "pe-sweep":
            plots.draw_pe_sweep(out, sweeps)
        case "perturb":
            names = {"id_error": "original graphons", "ood_error": "perturbed graphons"}
            plots.draw_errors(out / "perturb_graphon.png", sweeps, "avg_l2_distance", names)
        case "real-merge":
            names = {"test_error": "test", "train_error": "train"}
            plots.draw_errors(out / "real_merge.png", sweeps, "merging_ratio", names)

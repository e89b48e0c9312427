"""The verb `transfer`."""

from pathlib import Path
from typing import Any

from graphgpt.console import say, warn
from graphgpt.data.sources import load_dataset
from graphgpt.errors import InputError, some
from graphgpt.files import PathLike
from graphgpt.graphons.models import StudyConfig, StudyEncoder
from graphgpt.graphons.populations import Design
from graphgpt.options import DataOptions, TransferOptions, flag
from graphgpt.options.transfer import EXPERIMENTS
from graphgpt.workflows.transfer import experiments
from graphgpt.workflows.transfer.real_merge import real_merge
from graphgpt.workflows.transfer.report import report
from graphgpt.workflows.transfer.sweep import draw_sweeps, run_sweep, write_settings

_SWEEPS = {
    "size-shift": experiments.size_shift,
    "merge-graph": experiments.merge_graph,
    "pe-sweep": experiments.pe_sweep,
    "perturb": experiments.perturb,
}
_TAKEN_BY = {
    "lambda_mix": (*_SWEEPS, "cache"),
    "merging_method": ("size-shift", "merge-graph", "real-merge"),
    "merging_ratio": ("merge-graph", "real-merge"),
    "merging_size": ("merge-graph", "real-merge"),
    "max_l2_distance": ("perturb",),
    "by_size": ("real-merge",),
    "target": ("real-merge", "report"),
    **dict.fromkeys(("pe", "m"), ("size-shift", "merge-graph", "perturb", "real-merge", "report", "cache")),
}
_INPUTS = {"report": ((3,), "MODEL SOURCE TARGET"), "real-merge": ((1,), "DATA"), "plot": ((1, 2), "DIR [DIR]")}


def _config_name(options: TransferOptions) -> str:
    size = ""
    if options.model != "graphgpt":
        encoder = StudyEncoder(StudyConfig(options.hidden, options.model, options.input_width, rank=0))
        size = f"_params{sum(parameter.numel() for parameter in encoder.parameters()) // 1000}k"
    encoding = f"{options.pe}_k{options.k}" + ("" if options.pe == "eig" else f"_m{options.m}")
    return f"budget{options.total_budget}_{options.model}_h{options.hidden}_ep{options.epochs}{size}_{encoding}.yaml"


def _write_config(out: Path, options: TransferOptions) -> Path:
    path = out if out.suffix.lower() in (".yaml", ".yml") else out / _config_name(options)
    if path.exists() and not options.overwrite:
        raise InputError(f"{path} exists. Choose another --out, or pass --overwrite.")
    write_settings(path, options)
    say(f"Wrote {path}")
    return path


def _fill_cache(out: Path, options: TransferOptions) -> list[Path]:
    experiments.check_sizes(options)
    shares = options.lambda_mix or [tenth / 10 for tenth in range(11)]
    seeds = range(options.seed, options.seed + options.seeds)
    designs = [Design(options, share, seed) for share in shares for seed in seeds]
    files = [design.cache_file(out) for design in designs]
    for design in designs:
        design.latents(out, options.overwrite)
    say(f"{out} holds the {len(files):,} datasets")
    return files


def transfer(experiment: str, *inputs: Any, out: PathLike | None = None, **options: Any) -> Any:
    """Runs one of `EXPERIMENTS`. A sweep returns its results by name, and `report` what it writes.

    The options are those of `TransferOptions`.
    """
    chosen, (counts, usage) = TransferOptions.parse(options), _INPUTS.get(experiment, ((0,), "no other argument"))
    if experiment not in EXPERIMENTS:
        raise InputError(f"There is no experiment {experiment!r}. Choose one of: {', '.join(EXPERIMENTS)}.")
    if len(inputs) not in counts:
        raise InputError(f"transfer {experiment} takes {usage}.")
    # A YAML file may serve several experiments, so only what is given directly must be of use.
    unused = [name for name in options if experiment not in _TAKEN_BY.get(name, EXPERIMENTS)]
    if unused and experiment != "config":
        raise InputError(f"transfer {experiment} takes no {flag(unused[0])}.")
    if out is None and experiment != "report" and (experiment != "plot" or len(inputs) > 1):
        raise InputError(f"transfer {experiment} needs --out.")
    folder = Path(out or (inputs[0] if experiment == "plot" else "runs/transfer-report")).expanduser()
    match experiment:
        case "plot":
            draw_sweeps([Path(sweep).expanduser() for sweep in inputs], folder)
            say(f"Saved the plots in {folder}")
            return None
        case "report":
            return report(inputs[0], inputs[1], inputs[2], folder, chosen)
        case "config":
            return _write_config(folder, chosen)
        case "cache":
            return _fill_cache(folder, chosen)
        case "real-merge":
            store, chosen = load_dataset(inputs[0], **chosen.only(DataOptions)), chosen.unless_given(model="gin")
            identity, trials = {"experiment": experiment, "data": store.fingerprint}, real_merge(store, chosen)
        case _:
            identity, trials = {"experiment": experiment}, _SWEEPS[experiment](chosen)
    results = run_sweep(folder, identity, list(trials), chosen)
    if idle := [name for name, result in results.items() if result.get("merging_ratio") and not result["num_merged"]]:
        warn(f"The classes are too small for any graph to be added in {some(idle, 3)}. Raise --merging-ratio.")
    say(f"Saved the results and their plots in {folder}")
    return results

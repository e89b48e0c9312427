"""Settings derived from the data and the device, for whatever the user left open."""

import math
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch

from graphgpt.console import say, warn
from graphgpt.errors import InputError, some
from graphgpt.files import read_json, unless_damaged
from graphgpt.options import RunOptions
from graphgpt.training.hardware import can_compile, fastest_precision
from graphgpt.training.zero import require_deepspeed

Options = TypeVar("Options", bound=RunOptions)

_ROWS_IN_A_STEP = {"cpu": 2304, "cuda": 8192}
_MOST_ROWS = {"cpu": 4e6, "cuda": 1e9}  # of a default run: about ten minutes of a laptop, or an hour of a GPU
_DEEPSPEED_BATCH = ("train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps")
_EPOCHS = 60
FEWEST_STEPS = 200
FEW_LABELS, SMALL_BATCH = 10_000, 32  # graphs in a small table, and in a step on one
_COMPILE_FROM = {"cpu": 1e13, "cuda": 5e13}  # rows times parameters at which compiling has paid for itself


class Pace(NamedTuple):
    """What the loop's defaults follow from."""

    examples: int
    mean_rows: float  # of one example
    lr: float  # at most; the optimiser may ask for less
    compiled_parameters: float = 0  # of the parts that torch.compile would take


def default_walks(held_out_rows: float, members: int, device: torch.device) -> int:
    """Four, or six passes in all for an ensemble, unless the final scores would then take as long as a training."""
    walks = 4 if members == 1 else math.ceil(6 / members)
    return walks if walks * members * held_out_rows < _MOST_ROWS[device.type] else 1


def _from_deepspeed_file(options: Options, path: Path) -> Options:
    """It sets the stage, the precision and the clipping, unless the options do."""
    own = read_json(path)
    stage = own.get("zero_optimization", {}).get("stage")
    if stage not in (1, 2, 3) or options.strategy not in (None, f"zero{stage}"):
        raise InputError(f"{path} has ZeRO stage {stage}. It must be 1, 2 or 3, and match --strategy.")
    if clashes := {"optimizer", "scheduler"} & set(own):
        raise InputError(f"Remove {some(sorted(clashes))} from {path}: --lr and --schedule set those.")
    if any(isinstance(own.get(name), int) for name in _DEEPSPEED_BATCH):
        warn(f"The batch sizes in {path} are passed over: --batch-size and --accumulate set them.")
    halves = [name for name in ("bf16", "fp16") if own.get(name, {}).get("enabled") is True]
    options = options.with_defaults(strategy=f"zero{stage}", precision=next(iter(halves), None))
    clip = own.get("gradient_clipping")
    return options.unless_given(clip=float(clip)) if isinstance(clip, int | float) else options


def _strategy_defaults(options: Options) -> Options:
    if options.deepspeed:
        with unless_damaged(str(options.deepspeed), "Correct it."):
            options = _from_deepspeed_file(options, options.deepspeed)
    options = options.with_defaults(strategy="ddp")
    if options.strategy == "ddp":
        return options
    require_deepspeed()
    if options.optimizer == "muon":
        say("ZeRO flattens the matrices that Muon needs whole, so this run uses AdamW")
    return options.model_copy(update={"optimizer": "adamw"})


def loop_defaults(options: Options, pace: Pace, device: torch.device, ranks: int) -> Options:
    """Fills in every option of the loop."""
    options, examples, mean_rows = _strategy_defaults(options), pace.examples, pace.mean_rows
    pieces = ranks * options.accumulate
    fitting = round(ranks * _ROWS_IN_A_STEP[device.type] / mean_rows)
    batch_size = options.batch_size or max(pieces, min(fitting, max(examples // 16, 16)))
    if batch_size < pieces:
        raise InputError(f"--batch-size {batch_size} cannot be cut into {pieces} pieces. Lower --accumulate.")
    if options.epochs or options.rows:
        steps = math.ceil(((options.epochs or 0) * examples + (options.rows or 0) / mean_rows) / batch_size)
    else:
        seen = min(_EPOCHS * examples, ranks * _MOST_ROWS[device.type] / mean_rows)
        steps = options.steps or max(FEWEST_STEPS, int(round(seen / batch_size, -1)))
    if options.compile and not can_compile(device):
        raise InputError("--compile needs a C++ compiler, and on a GPU Triton. Install them, or leave it out.")
    work = steps * batch_size * mean_rows * pace.compiled_parameters
    eval_every = options.eval_every or math.ceil(steps / 10)
    lr = min(pace.lr, 2e-3 if options.optimizer == "muon" else 1e-3)
    return options.with_defaults(
        batch_size=batch_size,
        steps=steps,
        lr=float(f"{lr / 2 if options.init else lr:.2g}"),
        eval_every=eval_every,
        save_every=eval_every,
        precision=fastest_precision(device),
        compile=work > _COMPILE_FROM[device.type] and can_compile(device),
    )

"""Settings derived from the data and the device, for whatever the user left open."""

import math
from typing import TypeVar

import torch

from graphgpt.errors import InputError
from graphgpt.models.config import SIZES
from graphgpt.options import RunOptions, Size
from graphgpt.training.hardware import can_compile, has_fast_bf16

Options = TypeVar("Options", bound=RunOptions)

_ROWS_IN_A_STEP = {"cpu": 2304, "cuda": 8192}
_MOST_ROWS = {"cpu": 4e6, "cuda": 1e9}  # of a default run: about ten minutes of a laptop, or an hour of a GPU
_EPOCHS = 60
_FEWEST_STEPS = 200
_COMPILE_FROM = {"cpu": 1e13, "cuda": 5e13}  # rows times parameters at which compiling has paid for itself


def default_size(examples: int, device: torch.device) -> Size:
    return "tiny4" if device.type == "cpu" or examples < 10_000 else "mini" if examples < 1_000_000 else "base"


def default_walks(held_out_rows: float, device: torch.device) -> int:
    """Four, unless the final scores would then take longer than a default training."""
    return 4 if 4 * held_out_rows < _MOST_ROWS[device.type] else 1


def loop_defaults(options: Options, examples: int, mean_rows: float, device: torch.device, ranks: int) -> Options:
    """Fills in every option of the loop. `options.size` must be set."""
    if options.steps and options.epochs:
        raise InputError("--steps and --epochs both set the length of training. Give only one.")
    shape, pieces = SIZES[options.size or "tiny4"], ranks * options.accumulate
    fitting = round(ranks * _ROWS_IN_A_STEP[device.type] / mean_rows)
    batch_size = options.batch_size or max(pieces, min(fitting, max(examples // 16, 16)))
    if batch_size < pieces:
        raise InputError(f"--batch-size {batch_size} cannot be cut into {pieces} pieces. Lower --accumulate.")
    if options.epochs:
        steps = math.ceil(options.epochs * examples / batch_size)
    else:
        seen = min(_EPOCHS * examples, ranks * _MOST_ROWS[device.type] / mean_rows)
        steps = options.steps or max(_FEWEST_STEPS, int(round(seen / batch_size, -1)))
    if options.compile and not can_compile(device):
        raise InputError("--compile needs a C++ compiler, and on a GPU Triton. Install them, or leave it out.")
    work = steps * batch_size * mean_rows * (4 + 3 * shape.mlp_ratio) * shape.layers * shape.width**2
    eval_every = options.eval_every or math.ceil(steps / 10)
    lr = min(0.256 / shape.width, 2e-3 if options.optimizer == "muon" else 1e-3)
    return options.with_defaults(
        batch_size=batch_size,
        steps=steps,
        lr=float(f"{lr / 2 if options.init else lr:.2g}"),
        eval_every=eval_every,
        save_every=eval_every,
        precision="bf16" if has_fast_bf16(device) else "fp32",
        compile=work > _COMPILE_FROM[device.type] and can_compile(device),
    )

"""The training loop, for every objective and encoder: restore, then step, validate and save."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from graphgpt.console import progress, say
from graphgpt.data.examples import Examples
from graphgpt.errors import TrainingError
from graphgpt.hashing import derive_keys
from graphgpt.models.batch import Batch, Collator
from graphgpt.objectives.base import Network
from graphgpt.options import LoopOptions
from graphgpt.training.checkpoints import load_checkpoint, save_checkpoint
from graphgpt.training.feed import Feed, ahead
from graphgpt.training.hardware import keep_freed_memory
from graphgpt.training.schedules import lr_factor
from graphgpt.training.step import CapturedStepper, Stepper, section

CHECKPOINTS, TENSORBOARD = "checkpoints", "tensorboard"


class Score(NamedTuple):
    name: str
    value: float
    higher_is_better: bool = False


@dataclass
class History:
    step: int = 0
    losses: list[tuple[int, float]] = field(default_factory=list)
    scores: list[tuple[int, float]] = field(default_factory=list)
    score_name: str = ""
    best_step: int = 0
    seconds: float = 0.0
    resumed_from_step: int = 0


def start_accelerator(device: torch.device) -> Accelerator:
    AcceleratorState._reset_state(reset_partial_state=True)  # else it keeps the device of an earlier run
    return Accelerator(cpu=device.type == "cpu", mixed_precision="no")


class Trainer:
    """`options` must have all its defaults filled in."""

    def __init__(self, network: Network, options: LoopOptions, accelerator: Accelerator) -> None:
        assert options.steps and options.lr and options.eval_every and options.save_every
        self.network, self.options, self.accelerator = network, options, accelerator
        self.steps, self.peak_lr = options.steps, options.lr
        self.eval_every, self.save_every = options.eval_every, options.save_every
        keep_freed_memory()
        if options.freeze is not None:
            network.encoder.freeze(options.freeze)
        if options.compile:
            network.compile_parts()
        on_one_gpu = accelerator.device.type == "cuda" and accelerator.num_processes == 1
        self.captures = on_one_gpu and options.precision == "bf16" and bool(options.compile)
        self.stepper = (CapturedStepper if self.captures else Stepper)(network, options, accelerator)
        self.history = History()
        self.best: dict[str, Tensor] = {}

    def fit(
        self, examples: Examples, collator: Collator, validate: Callable[[], Score | None], folder: Path
    ) -> History:
        """Trains to the last step, and leaves in the network the weights that validated best."""
        self._restore(folder / CHECKPOINTS)
        history, log_every = self.history, max(1, min(50, self.steps // 100))
        board = (
            SummaryWriter(folder / TENSORBOARD, purge_step=history.step + 1)
            if self.accelerator.is_main_process
            else None
        )
        started = time.monotonic() - history.seconds
        with progress("Training", self.steps) as advance:
            advance(history.step)
            for batches in self.batches(examples, collator):
                self.step(batches)
                history.seconds = time.monotonic() - started
                is_last = history.step == self.steps
                validates, saves = (history.step % self.eval_every == 0 or is_last, history.step % self.save_every == 0)
                if validates or saves or history.step % log_every == 0:
                    self._log_loss(board)
                if validates:
                    self._validate(validate, board)
                if saves and self.accelerator.is_main_process:
                    tensors = self.stepper.state() | {f"best/{name}": tensor for name, tensor in self.best.items()}
                    save_checkpoint(folder / CHECKPOINTS, history.step, tensors, asdict(history))
                advance(1)
        if board:
            board.close()
        self.network.load_state_dict(self.best)
        return history

    def batches(self, examples: Examples, collator: Collator) -> Iterator[list[Batch]]:
        """This rank's batches for each remaining step, made ahead on another thread."""
        options, accelerator = self.options, self.accelerator
        assert options.batch_size
        collate = partial(self.network.objective.collate, replace(collator, static=self.captures))
        shares = options.accumulate, accelerator.process_index, accelerator.num_processes
        feed = Feed(examples, collate, options.batch_size, options.seed, *shares)
        return ahead(lambda step: self._pinned(feed(step)), range(self.history.step, self.steps))

    def step(self, batches: list[Batch]) -> None:
        step, options, device = self.history.step, self.options, self.accelerator.device
        # Dropout is seeded by the step, so that a resumed run has no random state to restore.
        generator = (
            torch.cuda.default_generators[torch.cuda.current_device()]
            if device.type == "cuda"
            else torch.default_generator
        )
        generator.manual_seed(int(derive_keys(options.seed + self.accelerator.process_index, step)[0]))
        self.network.train()
        self.stepper(batches, step, self._lr(step))
        self.history.step += 1

    def _lr(self, step: int) -> float:
        return self.peak_lr * lr_factor(self.options.schedule, step, self.steps, self.options.warmup)

    def _pinned(self, batches: list[Batch]) -> list[Batch]:
        return (
            [batch.map(Tensor.pin_memory) for batch in batches] if self.accelerator.device.type == "cuda" else batches
        )

    def _restore(self, folder: Path) -> None:
        if checkpoint := load_checkpoint(folder):
            tensors, saved = checkpoint
            self.history = History(**saved | {"resumed_from_step": saved["step"]})
            self.stepper.restore(tensors)
            self.best = section(tensors, "best")
            say(f"Resuming from step {self.history.step:,}")

    def _log_loss(self, board: SummaryWriter | None) -> None:
        """Also the point at which a non-finite step is noticed, before anything is scored or saved."""
        history, stepper = self.history, self.stepper
        if not stepper.is_finite:
            step = history.resumed_from_step + int(stepper.finite_steps) + 1
            raise TrainingError(
                f"The loss or its gradient was not finite at step {step:,}, and nothing later was saved. "
                "Look for extreme labels or attributes, or start again with --overwrite and a lower --lr."
            )
        since = history.step - (history.losses[-1][0] if history.losses else 0)
        loss = float(self.accelerator.reduce(stepper.loss_sum, "mean")) / since
        stepper.loss_sum.zero_()
        history.losses.append((history.step, loss))
        if board:
            board.add_scalar("train/loss", loss, history.step)
            board.add_scalar("train/lr", self._lr(history.step - 1), history.step)

    def _validate(self, validate: Callable[[], Score | None], board: SummaryWriter | None) -> None:
        history = self.history
        line = f"step {history.step:>{len(str(self.steps))}}/{self.steps}  loss {history.losses[-1][1]:.4f}"
        with self.stepper.averaged():
            score, is_best = validate(), True
            if score and math.isfinite(score.value):
                sign = -1 if score.higher_is_better else 1
                is_best = all(sign * score.value <= sign * earlier for _, earlier in history.scores)
                history.scores.append((history.step, score.value))
                history.score_name = score.name
                line += f"  valid {score.name} {score.value:.4f}"
                if board:
                    board.add_scalar(f"valid/{score.name}", score.value, history.step)
            if is_best:
                self.best = {name: t.to("cpu", copy=True) for name, t in self.network.state_dict().items()}
                history.best_step = history.step
        say(f"{line}  {history.seconds:.0f} s")

"""The training loop, for every objective and encoder: restore, then step, validate and save."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from accelerate import Accelerator
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from graphgpt.console import progress, say
from graphgpt.data.examples import Examples
from graphgpt.errors import TrainingError
from graphgpt.hashing import derive_keys
from graphgpt.jit import expect_graphs
from graphgpt.models.batch import Batch, Collator
from graphgpt.objectives.base import Network
from graphgpt.options import LoopOptions
from graphgpt.training.checkpoints import load_checkpoint, save_checkpoint, section, shard_folder
from graphgpt.training.feed import Feed, ahead
from graphgpt.training.hardware import keep_freed_memory
from graphgpt.training.interrupts import Interrupts
from graphgpt.training.replicated import CapturedStepper, ReplicatedStepper
from graphgpt.training.schedules import lr_factor
from graphgpt.training.step import Stepper
from graphgpt.training.zero import ZeroStepper

CHECKPOINTS, TENSORBOARD = "checkpoints", "tensorboard"
_STEPS_BETWEEN_POLLS = 5  # for an interrupt among several processes, which makes each wait for its device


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


def _choose_stepper(options: LoopOptions, accelerator: Accelerator, has_few_shapes: bool) -> Callable[..., Stepper]:
    if options.strategy != "ddp":
        return ZeroStepper
    on_one_gpu = accelerator.device.type == "cuda" and accelerator.num_processes == 1
    captures = on_one_gpu and options.precision == "bf16" and options.compile and not options.recompute
    return CapturedStepper if captures and has_few_shapes else ReplicatedStepper


class Trainer:
    """`options` must have all its defaults filled in."""

    def __init__(self, network: Network, collator: Collator, options: LoopOptions, accelerator: Accelerator) -> None:
        assert options.steps and options.batch_size and options.lr and options.eval_every and options.save_every
        self.network, self.options, self.accelerator = network, options, accelerator
        self.steps, self.peak_lr = options.steps, options.lr
        self.eval_every, self.save_every = options.eval_every, options.save_every
        keep_freed_memory()
        expect_graphs(options.steps * options.batch_size)
        padded = collator.with_few_shapes()
        self.stepper = _choose_stepper(options, accelerator, padded is not None)(network, options, accelerator)
        self.collator = padded if padded and isinstance(self.stepper, CapturedStepper) else collator
        self.history = History()
        self.best: dict[str, Tensor] = {}
        self.board: SummaryWriter | None = None

    def fit(self, examples: Examples, validate: Callable[[], Score | None], folder: Path, member: str = "") -> History:
        """Leaves in the network the weights that validated best. Each `member` of an ensemble has its own state."""
        checkpoints = folder / CHECKPOINTS / member
        with closing(self.stepper):
            self._restore(checkpoints)
            if self.accelerator.is_main_process:
                self.board = SummaryWriter(folder / TENSORBOARD / member, purge_step=self.history.step + 1)
            with Interrupts(impatient=self.accelerator.num_processes == 1) as interrupts, self.board or nullcontext():
                if not self._has_stalled():
                    self._train(self.batches(examples), validate, checkpoints, interrupts)
        self.network.load_state_dict(self.best)
        return self.history

    def _train(
        self, feed: Iterator[list[Batch]], validate: Callable[[], Score | None], folder: Path, interrupts: Interrupts
    ) -> None:
        history, log_every = self.history, max(1, min(50, self.steps // 100))
        started = time.monotonic() - history.seconds
        with progress("Training", self.steps) as advance:
            advance(history.step)
            for batches in feed:
                self.step(batches)
                history.seconds = time.monotonic() - started
                is_last = history.step == self.steps
                validates = history.step % self.eval_every == 0 or is_last
                saves = history.step % self.save_every == 0 or is_last
                if validates or history.step % log_every == 0:
                    self._log_loss()
                if validates:
                    self._validate(validate)
                stops = self._is_interrupted(interrupts, poll=is_last or history.step % _STEPS_BETWEEN_POLLS == 0)
                has_stalled = validates and self._has_stalled()
                if saves or stops or has_stalled:
                    self._save(folder)
                if stops:
                    return say(f"Stopped and saved at step {history.step:,}. Run the same command to resume.")
                if has_stalled:
                    return say(f"Stopping, after {self.options.patience} validations without a better score")
                advance(1)

    def _has_stalled(self) -> bool:
        """A score that only equals the best is no gain."""
        scores = self.history.scores
        if not self.options.patience or not scores:
            return False
        values = [value for _, value in scores]
        first_best = values.index(dict(scores).get(self.history.best_step, values[-1]))
        return len(values) - 1 - first_best >= self.options.patience

    def _is_interrupted(self, interrupts: Interrupts, poll: bool) -> bool:
        """All processes stop at the same step, whichever of them got the signal."""
        if self.accelerator.num_processes == 1:
            return bool(interrupts.received)
        if not poll:
            return False
        anywhere = torch.tensor(interrupts.received, device=self.accelerator.device)
        torch.distributed.all_reduce(anywhere, torch.distributed.ReduceOp.MAX)
        interrupts.received = int(anywhere) or interrupts.received
        return bool(anywhere)

    def _save(self, folder: Path) -> None:
        self._log_loss()
        tensors = self.stepper.save(shard_folder(folder, self.history.step))
        if self.accelerator.is_main_process:
            tensors |= {f"best/{name}": tensor for name, tensor in self.best.items()}
            save_checkpoint(folder, self.history.step, tensors, asdict(self.history))
        self.accelerator.wait_for_everyone()  # a process that left early would get the first one killed

    def batches(self, examples: Examples) -> Iterator[list[Batch]]:
        """This rank's batches for each remaining step, made ahead on another thread."""
        options, accelerator = self.options, self.accelerator
        assert options.batch_size
        collate = partial(self.network.objective.collate, self.collator)
        shares = options.accumulate, accelerator.process_index, accelerator.num_processes
        feed = Feed(examples, collate, options.batch_size, options.seed, *shares)
        return ahead(lambda step: self._pinned(feed(step)), range(self.history.step, self.steps))

    def step(self, batches: list[Batch]) -> None:
        step, options, device = self.history.step, self.options, self.accelerator.device
        # Dropout is seeded by the step, so that a resumed run has no random state to restore.
        on_gpu = device.type == "cuda"
        generator = torch.cuda.default_generators[torch.cuda.current_device()] if on_gpu else torch.default_generator
        generator.manual_seed(int(derive_keys(options.seed + self.accelerator.process_index, step)[0]))
        try:
            self.stepper(batches, step, self._lr(step))
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                f"The device ran out of memory at step {step + 1:,}. Run the command again with --accumulate "
                f"{2 * options.accumulate} or --recompute."
            ) from error
        self.history.step += 1

    def _lr(self, step: int) -> float:
        return self.peak_lr * lr_factor(self.options.schedule, step, self.steps, self.options.warmup)

    def _pinned(self, batches: list[Batch]) -> list[Batch]:
        on_gpu = self.accelerator.device.type == "cuda"
        return [batch.map(Tensor.pin_memory) for batch in batches] if on_gpu else batches

    def _restore(self, folder: Path) -> None:
        if checkpoint := load_checkpoint(folder):
            self.history = History(**checkpoint.progress | {"resumed_from_step": checkpoint.progress["step"]})
            self.stepper.restore(checkpoint)
            self.best = section(checkpoint.tensors, "best")
            say(f"Resuming from step {self.history.step:,}")

    def _log_loss(self) -> None:
        """Also the point at which a non-finite step is noticed, before anything is scored or saved."""
        history, stepper = self.history, self.stepper
        if not stepper.is_finite:
            step = history.resumed_from_step + int(stepper.finite_steps) + 1
            raise TrainingError(
                f"The loss or its gradient was not finite at step {step:,}, and nothing later was saved. "
                "Look for extreme labels or attributes, or start again with --overwrite and a lower --lr."
            )
        since = history.step - (history.losses[-1][0] if history.losses else 0)
        if not since:
            return
        loss = float(self.accelerator.reduce(stepper.loss_sum, "mean")) / since
        stepper.loss_sum.zero_()
        history.losses.append((history.step, loss))
        if self.board:
            self.board.add_scalar("train/loss", loss, history.step)
            self.board.add_scalar("train/lr", self._lr(history.step - 1), history.step)

    def _validate(self, validate: Callable[[], Score | None]) -> None:
        history = self.history
        line = f"step {history.step:>{len(str(self.steps))}}/{self.steps}  loss {history.losses[-1][1]:.4f}"
        with self.stepper.for_evaluation():
            score, is_best = validate(), True
            if score and math.isfinite(score.value):
                sign = -1 if score.higher_is_better else 1
                is_best = all(sign * score.value <= sign * earlier for _, earlier in history.scores)
                history.scores.append((history.step, score.value))
                history.score_name = score.name
                line += f"  valid {score.name} {score.value:.4f}"
                if self.board:
                    self.board.add_scalar(f"valid/{score.name}", score.value, history.step)
            if is_best:
                self.best = {name: t.to("cpu", copy=True) for name, t in self.network.state_dict().items()}
                history.best_step = history.step
        say(f"{line}  {history.seconds:.0f} s")

"""What pre-training and fine-tuning share: from a task to a finished run folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from graphgpt.console import say
from graphgpt.data.examples import Examples, Sample
from graphgpt.data.schema import LEVELS
from graphgpt.data.sources import Source, read_source
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.evaluation.metrics import summarise
from graphgpt.evaluation.plots import draw_report
from graphgpt.files import PathLike
from graphgpt.hashing import derive_keys
from graphgpt.models.config import TransformerConfig
from graphgpt.options import RunOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.training.hardware import choose_device
from graphgpt.training.loop import History, Score, Trainer, start_accelerator
from graphgpt.workflows.defaults import default_size, loop_defaults
from graphgpt.workflows.graph_task import GraphTask
from graphgpt.workflows.model import Model, accept, load
from graphgpt.workflows.run_folder import REPORT, RunFolder
from graphgpt.workflows.warm_start import carry_weights, inherit_options

Options = TypeVar("Options", bound=RunOptions)
_VALIDATED_DURING_TRAINING = {"cpu": 2000, "cuda": 100_000}  # the final scores use every example


@dataclass(frozen=True)
class Goal:
    """What a verb asks the run to learn."""

    task: GraphTask
    objective: str
    settings: dict[str, Any]
    causal: bool
    walks: int = 1


class Run(Generic[Options]):
    def __init__(self, verb: str, data: Source, out: PathLike, options: Options) -> None:
        """Checks the folder, then reads the data."""
        self.folder = RunFolder(Path(out).expanduser(), verb, options)
        self.accelerator = start_accelerator(choose_device(options.device))
        self.parent = load(options.init, "cpu") if options.init else None
        self.options = inherit_options(options, self.parent) if self.parent else options
        self.store: GraphStore = read_source(data, options, self.parent.tokenizer.schema if self.parent else None)
        if not len(self.store):
            self.store.report(self.store.errors, "cannot be read")
            raise InputError(f"{self.store.records.origin} has no graph to train on.")

    def train(self, goal: Goal) -> dict[str, Any]:
        """Returns what `metrics.json` holds."""
        accelerator, folder, device = self.accelerator, self.folder, self.accelerator.device
        tokenizer = GraphTokenizer.from_graphs(
            self.store.graphs, self.options, self.parent.tokenizer if self.parent else None
        )
        task = goal.task.restricted(accept(self.store, tokenizer, self.options.max_rows, "are skipped")[0])
        examples = task.training_examples()
        options = self._settle(task, examples, tokenizer)
        model = self._create_model(goal, options, tokenizer, examples)
        task.describe(options.split)
        _describe(model, options, len(examples), device)

        accelerator.wait_for_everyone()
        if accelerator.is_main_process and not folder.resumes:
            folder.begin(options, task.digests(), task.parts)
        accelerator.wait_for_everyone()
        trainer = Trainer(model.network, options, accelerator)
        history = trainer.fit(examples, model.collator(), self._validator(model, task, options), folder.path)
        return self._finish(model, task, history)

    def _settle(self, task: GraphTask, examples: Examples, tokenizer: GraphTokenizer) -> Options:
        if self.folder.resumes:
            return self.folder.frozen(self.options, task.digests())
        device, ranks = self.accelerator.device, self.accelerator.num_processes
        sample = _some(examples)
        mean_rows = float(tokenizer.encode_graphs(sample.graphs, sample.keys).lengths.mean())
        options = self.options.with_defaults(size=default_size(len(examples), device), scope=tokenizer.scope)
        return loop_defaults(options, len(examples), mean_rows, device, ranks)

    def _create_model(self, goal: Goal, options: Options, tokenizer: GraphTokenizer, examples: Examples) -> Model:
        torch.manual_seed(options.seed)
        config = TransformerConfig.create(tokenizer, options, goal.causal)
        model = Model.create(config, tokenizer, goal.objective, goal.settings, goal.walks)
        if (dense := model.network.encoder.embedding.dense) is not None and options.dense_norm == "standardise":
            graphs = _some(examples).graphs
            dense.fit([tokenizer.coder.dense_values(graphs, level) for level in LEVELS])
        if self.parent:
            carry_weights(self.parent, model)
        model.network.to(self.accelerator.device)
        return model

    def _validator(self, model: Model, task: GraphTask, options: Options) -> Callable[[], Score | None]:
        held_out = task.held_out("valid", _VALIDATED_DURING_TRAINING[model.device.type])
        kinds = {target.kind for target in task.targets}
        name = (
            {"regression": "mae", "binary": "roc_auc", "multi-class": "accuracy"}[min(kinds)]
            if len(kinds) == 1
            else "loss"
        )

        def validate() -> Score | None:
            scores = {} if name == "loss" else held_out.score(model, 1, options.precision)[0]
            if name in scores:
                return Score(name, scores[name], higher_is_better=name != "mae")
            return (
                Score("loss", model.loss(held_out.examples, held_out.keys, options.precision))
                if len(held_out.keys)
                else None
            )

        return validate

    def _finish(self, model: Model, task: GraphTask, history: History) -> dict[str, Any]:
        metrics: dict[str, Any] = {}
        shown, outcome = "", None
        for part in "valid", "test":
            held_out = task.held_out(part)
            metrics[part], predictions = held_out.score(model, model.walks)
            if metrics[part]:
                say(f"{part}: {summarise(metrics[part])}")
                if held_out.labels is not None:
                    shown, outcome = part, (task.targets, held_out.labels, predictions)
        metrics |= {
            "steps": history.step,
            "best_step": history.best_step,
            "resumed_from_step": history.resumed_from_step,
            "training_seconds": round(history.seconds, 1),
            "parameters": _parameters(model),
        }
        if self.accelerator.is_main_process:
            model.save(self.folder.path)
            curves = {"training loss": history.losses, f"valid {history.score_name}": history.scores}
            draw_report(self.folder.path / REPORT, curves, shown, outcome)
            self.folder.finish(metrics)
        self.accelerator.wait_for_everyone()
        say(f"Saved the model of step {history.best_step:,} in {self.folder.path}")
        return metrics


def _some(examples: Examples, count: int = 2000) -> Sample:
    numbers = np.unique(np.linspace(0, len(examples) - 1, count).astype(np.int64))
    return examples.draw(numbers, derive_keys(0, numbers))


def _parameters(model: Model) -> int:
    return sum(parameter.numel() for parameter in model.network.parameters())


def _describe(model: Model, options: RunOptions, examples: int, device: torch.device) -> None:
    assert options.steps and options.batch_size
    epochs = options.steps * options.batch_size / examples
    say(
        f"Model: {options.size}, {_parameters(model) / 1e6:.2f}M parameters, {options.layout} layout, "
        f"{model.config.vocab_size:,} tokens\n"
        f"Training: {model.network.objective.name}, {options.steps:,} steps of {options.batch_size:,} examples "
        f"({epochs:.1f} epochs), {options.optimizer} at lr {options.lr:g}, {options.precision} on {device.type}"
        + (", compiled" if options.compile else "")
    )

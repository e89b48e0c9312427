"""What pre-training and fine-tuning share: from data to a finished run folder."""

import math
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from graphgpt.console import say
from graphgpt.data.examples import Examples, Sample
from graphgpt.data.sources import Source, read_source
from graphgpt.errors import InputError
from graphgpt.evaluation.metrics import summarise
from graphgpt.evaluation.plots import draw_report
from graphgpt.files import PathLike
from graphgpt.generation.outlines import Outlines
from graphgpt.models.embedding import DenseInput
from graphgpt.options import PredictOptions, RunOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.training.hardware import choose_device
from graphgpt.training.loop import History, Score, Trainer
from graphgpt.training.ranks import start_accelerator, together
from graphgpt.workflows.blueprints import choose_blueprint
from graphgpt.workflows.model import Model, load
from graphgpt.workflows.networks import Settings, build_network
from graphgpt.workflows.run_folder import REPORT, RunFolder
from graphgpt.workflows.task_setup import set_up_task
from graphgpt.workflows.warm_start import carry_weights, inherit_inputs, refuse_leaks

Options = TypeVar("Options", bound=RunOptions)
_VALIDATED_DURING_TRAINING = {"cpu": 2000, "cuda": 100_000}  # the final scores use every example


class Run(Generic[Options]):
    def __init__(self, verb: str, data: Source, out: PathLike, options: Options) -> None:
        """Checks the folder, reads the data and settles every option. Nothing is written yet."""
        self.folder = RunFolder(Path(out).expanduser(), verb, options)
        self.accelerator = start_accelerator(choose_device(options.device))
        self.device = self.accelerator.device
        self.parent = parent = load(options.init, "cpu") if options.init else None
        self.blueprint = blueprint = choose_blueprint(options, parent, self.device, self.accelerator.num_processes)
        if self.folder.resumes:
            options = self.folder.frozen(options)
        elif parent:
            options = blueprint.inherit(inherit_inputs(options, parent), parent)
        like = parent.tokenizer.schema if parent and not parent.sampler else None
        with self.accelerator.local_main_process_first():  # the others then find it in the cache
            store = read_source(data, options, like, large=options.task in ("edge", "node"))
        if not len(store):
            store.records.report(store.errors, "cannot be read")
            raise InputError(f"{store.records.origin} has no graph to train on.")
        if options.uses_coordinates and (store.is_large_graph or np.isnan(store.graphs.positions).all()):
            raise InputError(f"{store.records.origin} has no 3D coordinates. They are read from SDF and CXSMILES.")

        store, options = blueprint.adapt(store, options)
        self.task, options = set_up_task(store, options, self.device.type)
        graphs = self.task.sampler.vocabulary_source() if self.task.sampler else store.graphs
        self.tokenizer = GraphTokenizer.from_graphs(graphs, options, parent.tokenizer if parent else None)
        self.task.fit_limits(self.tokenizer, blueprint.row_limit(options))
        if parent:
            refuse_leaks(parent, self.task)
        if self.folder.resumes:
            self.folder.check_data(self.task.digests())
        self.examples: Examples = self.task.training_examples()
        self.options = blueprint.settle(
            options.with_defaults(scope=self.tokenizer.scope), self.tokenizer, self.examples
        )

    @cached_property
    def sample(self) -> Sample:
        """Of the training examples, for statistics."""
        return self.examples.some(500 if self.task.sampler else 2000)

    @property
    def mean_rows(self) -> float:
        return float(self.tokenizer.encode_graphs(self.sample.graphs, self.sample.keys).lengths.mean())

    def train(self, objective: str, settings: Settings, walks: int = 1) -> dict[str, Any]:
        """Returns what `metrics.json` holds."""
        accelerator, folder, options = self.accelerator, self.folder, self.options
        model = self._create_model(objective, settings, walks)
        self._describe(model)
        accelerator.wait_for_everyone()
        if accelerator.is_main_process and not folder.resumes:
            folder.begin(options, self.task.digests())
        accelerator.wait_for_everyone()
        trainer = Trainer(model.network, model.collator(), options, accelerator)
        with together(self.device):
            history = trainer.fit(self.examples, partial(self._validate, model), folder.path)
            return self._finish(model, history)

    def _create_model(self, objective: str, settings: Settings, walks: int) -> Model:
        options, tokenizer = self.options, self.tokenizer
        torch.manual_seed(options.seed)
        network = build_network(self.blueprint.build(options, tokenizer), tokenizer, objective, **settings)
        # Principal components come scaled, and the weak ones must stay weak.
        if options.dense_norm == "standardise" and not options.components:
            for dense in (module for module in network.modules() if isinstance(module, DenseInput)):
                dense.fit([tokenizer.coder.dense_values(self.sample.graphs, level) for level in dense.levels])
        model = Model(network, tokenizer, walks, self.task.sampler, self.task.provenance())
        if not self.task.targets and not self.task.sampler:
            model.outlines = Outlines.of(self.sample, tokenizer)
        if self.parent:
            carry_weights(self.parent, model)
        network.to(self.device)
        return model

    def _describe(self, model: Model) -> None:
        options, ranks = self.options, self.accelerator.num_processes
        assert options.steps and options.batch_size
        self.task.describe(options.split)
        epochs = options.steps * options.batch_size / len(self.examples)
        say(
            f"Model: {self.blueprint.describe(options, self.tokenizer)}, {model.network.size / 1e6:.2f}M parameters\n"
            f"Training: {' + '.join(model.network.objective.terms)}, "
            f"{options.steps:,} steps of {options.batch_size:,} examples "
            f"({epochs:.1f} epochs), {options.optimizer} at lr {options.lr:g}, "
            f"{options.precision} on {self.device.type}{', compiled' if options.compile else ''}"
            + (f", {options.strategy} over {ranks} process(es)" if ranks > 1 or options.strategy != "ddp" else "")
        )

    def _validate(self, model: Model) -> Score | None:
        inference = model.inference(PredictOptions(walks=1, precision=self.options.precision))
        metrics = self.task.score(inference, "valid", _VALIDATED_DURING_TRAINING[self.device.type]).metrics
        name = self.task.guide if self.task.guide in metrics else "loss"
        value = metrics.get(name, math.nan)
        return Score(name, value, higher_is_better=name not in ("mae", "loss")) if math.isfinite(value) else None

    def _finish(self, model: Model, history: History) -> dict[str, Any]:
        metrics: dict[str, Any] = {}
        shown, outcome = "", None
        for part in "valid", "test":
            scores = self.task.score(model.inference(PredictOptions()), part)
            metrics[part] = scores.metrics
            if scores.metrics:
                say(f"{part}: {summarise(scores.metrics)}")
                shown, outcome = part, scores.outcome
        metrics |= {
            "steps": history.step,
            "best_step": history.best_step,
            "resumed_from_step": history.resumed_from_step,
            "training_seconds": round(history.seconds, 1),
            "parameters": model.network.size,
        }
        if self.accelerator.is_main_process:
            model.save(self.folder.path)
            curves = {"training loss": history.losses, f"valid {history.score_name}": history.scores}
            draw_report(self.folder.path / REPORT, curves, shown, outcome)
            self.folder.finish(metrics)
        self.accelerator.wait_for_everyone()
        say(f"Saved the model of step {history.best_step:,} in {self.folder.path}")
        return metrics

"""What pre-training and fine-tuning share: from data to a finished run folder."""

import math
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from graphgpt.console import say
from graphgpt.data.examples import Examples, Sample
from graphgpt.data.sources import Source, read_source
from graphgpt.data.splits import TRAIN, VALID, cross_validation
from graphgpt.errors import InputError
from graphgpt.evaluation.metrics import mean_scores, summarise
from graphgpt.evaluation.plots import draw_report
from graphgpt.files import PathLike
from graphgpt.generation.outlines import Outlines
from graphgpt.hashing import derive_keys
from graphgpt.models.embedding import DenseInput
from graphgpt.options import FinetuneOptions, PredictOptions, RunOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.training.hardware import choose_device
from graphgpt.training.loop import History, Score, Trainer
from graphgpt.training.ranks import start_accelerator, together
from graphgpt.workflows.blueprints import choose_blueprint
from graphgpt.workflows.inputs import require_coordinates
from graphgpt.workflows.loading import load
from graphgpt.workflows.model import Model
from graphgpt.workflows.networks import Settings, build_network
from graphgpt.workflows.run_folder import REPORT, RunFolder, data_digests
from graphgpt.workflows.tasks.base import Scores, Task
from graphgpt.workflows.tasks.graphs import GraphTask
from graphgpt.workflows.tasks.setup import set_up_task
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
        like = blueprint.parent_schema()
        with self.accelerator.local_main_process_first():  # the others then find it in the cache
            store = read_source(data, options, like, large=options.task in ("edge", "node"))
        if not len(store):
            store.records.report(store.errors, "cannot be read")
            raise InputError(f"{store.records.origin} has no graph to train on.")
        if options.uses_coordinates:
            require_coordinates(store)

        store, options = blueprint.adapt(store, options)
        self.task, options = set_up_task(store, options, self.device.type)
        self.digests = data_digests(self.task, parent)  # before any graph is set aside for this model's limits
        graphs = self.task.sampler.vocabulary_source() if self.task.sampler else store.graphs
        self.tokenizer = GraphTokenizer.from_graphs(graphs, options, parent.tokenizer if parent else None)
        self.task.fit_limits(self.tokenizer, blueprint.row_limit(options))
        if parent:
            refuse_leaks(parent, self.task)
        self.tasks = self._cross_validate(options) if getattr(options, "folds", None) else [self.task]
        if self.folder.resumes:
            self.folder.check_data(self.digests)
        if options.patience and not self.tasks[0].count("valid"):
            raise InputError("--patience needs a validation part, and this split has none.")
        self.examples: Examples = self.tasks[0].training_examples()
        options = options.with_defaults(scope=self.tokenizer.scope)
        self.options = blueprint.settle(options, self.tokenizer, self.examples, self.task.targets)

    def _cross_validate(self, options: RunOptions) -> list[Task]:
        """A task for each fold. The run's own then counts as training whatever any of them trains on."""
        task = self.task
        assert isinstance(task, GraphTask) and isinstance(options, FinetuneOptions) and options.folds
        if options.members not in (None, options.folds):
            raise InputError("--folds trains one member for each fold. Leave out --members.")
        task.parts[task.parts == VALID] = TRAIN
        return [
            replace(task, parts=parts) for parts in cross_validation(task.store, task.parts, options.folds, options)
        ]

    @cached_property
    def sample(self) -> Sample:
        """Of the training examples, for statistics."""
        return self.examples.some(500 if self.task.sampler else 2000)

    def train(self, objective: str, settings: Settings, walks: int = 1) -> dict[str, Any]:
        """Returns what `metrics.json` holds."""
        accelerator, folder, options = self.accelerator, self.folder, self.options
        tasks = self.tasks if len(self.tasks) > 1 else self.tasks * (getattr(options, "members", None) or 1)
        # Derived, not counted, so that the ensembles of neighbouring seeds share none.
        seeds = [options.seed, *(derive_keys(options.seed, np.arange(1, len(tasks))) >> np.uint64(2)).tolist()]
        models = [self._create_model(objective, settings, walks, seed) for seed in seeds]
        self._describe(models[0])
        accelerator.wait_for_everyone()
        if accelerator.is_main_process and not folder.resumes:
            folder.begin(options, self.digests)
        accelerator.wait_for_everyone()
        histories = []
        with together(self.device):
            for number, (model, task, seed) in enumerate(zip(models, tasks, seeds, strict=True)):
                if len(tasks) > 1:
                    say(f"Member {number + 1} of {len(tasks)}")
                trainer = Trainer(
                    model.network, model.collator(), options.model_copy(update={"seed": seed}), accelerator
                )
                validate, name = partial(self._validate, model, task), f"member-{number + 1}" if number else ""
                histories.append(trainer.fit(task.training_examples(), validate, folder.path, name))
            return self._finish(models, histories)

    def _create_model(self, objective: str, settings: Settings, walks: int, seed: int) -> Model:
        options, tokenizer = self.options, self.tokenizer
        torch.manual_seed(seed)
        network = build_network(self.blueprint.build(options, tokenizer), tokenizer, objective, **settings)
        # Principal components come scaled, and the weak ones must stay weak.
        if options.dense_norm == "standardise" and not options.components:
            for dense in (module for module in network.modules() if isinstance(module, DenseInput)):
                dense.fit([tokenizer.coder.dense_values(self.sample.graphs, level) for level in dense.levels])
        seen = self.task.provenance(self.parent.provenance.stages if self.parent else ())
        seen = replace(seen, smiles_column=options.smiles_column, directed=options.directed and bool(self.task.sampler))
        model = Model(network, tokenizer, walks, self.task.sampler, seen)
        if not self.task.targets and not self.task.sampler:
            model.outlines = Outlines.of(self.task.store, self.sample, tokenizer)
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

    def _validate(self, model: Model, task: Task) -> Score | None:
        inference = model.inference(PredictOptions(walks=1, precision=self.options.precision))
        metrics = task.score(inference, "valid", _VALIDATED_DURING_TRAINING[self.device.type]).metrics
        name = self.task.guide if self.task.guide in metrics else "loss"
        value = metrics.get(name, math.nan)
        return Score(name, value, higher_is_better=name not in ("mae", "loss")) if math.isfinite(value) else None

    def _score(self, models: list[Model], ensemble: Model, part: str) -> Scores:
        if part == "valid" and len(self.tasks) > 1:  # only one member has not seen a fold
            each = [task.score(m.inference(PredictOptions()), part) for m, task in zip(models, self.tasks, strict=True)]
            folds = [scores.metrics for scores in each]
            return Scores(mean_scores(folds) | {"count": sum(fold["count"] for fold in folds), "by_fold": folds})
        return self.task.score(ensemble.inference(PredictOptions()), part)

    def _finish(self, models: list[Model], histories: list[History]) -> dict[str, Any]:
        model, history = replace(models[0], others=[other.network for other in models[1:]]), histories[0]
        metrics: dict[str, Any] = {}
        shown, outcome = "", None
        for part in "valid", "test":
            scores = self._score(models, model, part)
            metrics[part] = scores.metrics
            if scores.metrics:
                say(f"{part}: {summarise(scores.metrics)}")
                shown, outcome = part, scores.outcome
        metrics |= {
            "steps": sum(each.step for each in histories),
            "best_step": history.best_step,
            "resumed_from_step": sum(each.resumed_from_step for each in histories),
            "training_seconds": round(sum(each.seconds for each in histories), 1),
            "parameters": model.network.size,
            "members": len(models),
        }
        if self.accelerator.is_main_process:
            model.save(self.folder.path)
            curves = {"training loss": history.losses, f"valid {history.score_name}": history.scores}
            draw_report(self.folder.path / REPORT, curves, shown, outcome)
            self.folder.finish(metrics)
        self.accelerator.wait_for_everyone()
        steps = ", ".join(f"{each.best_step:,}" for each in histories)
        say(f"Saved the {'models of steps' if model.others else 'model of step'} {steps} in {self.folder.path}")
        return metrics

"""What pre-training and fine-tuning share: from data to a finished run folder."""

import math
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch

from graphgpt.console import say
from graphgpt.data.examples import Examples, Sample
from graphgpt.data.schema import LEVELS
from graphgpt.data.sources import Source, read_source
from graphgpt.errors import InputError
from graphgpt.evaluation.metrics import summarise
from graphgpt.evaluation.plots import draw_report
from graphgpt.files import PathLike
from graphgpt.models.config import SIZES, TransformerConfig
from graphgpt.options import PredictOptions, RunOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.training.hardware import choose_device
from graphgpt.training.loop import History, Score, Trainer
from graphgpt.training.ranks import start_accelerator, together
from graphgpt.workflows.defaults import default_size, loop_defaults
from graphgpt.workflows.model import Model, build_network, load
from graphgpt.workflows.run_folder import REPORT, RunFolder
from graphgpt.workflows.task_setup import set_up_task
from graphgpt.workflows.warm_start import carry_weights, inherit_options, refuse_leaks

Options = TypeVar("Options", bound=RunOptions)
_VALIDATED_DURING_TRAINING = {"cpu": 2000, "cuda": 100_000}  # the final scores use every example


class Run(Generic[Options]):
    def __init__(self, verb: str, data: Source, out: PathLike, options: Options) -> None:
        """Checks the folder, reads the data and settles every option. Nothing is written yet."""
        self.folder = RunFolder(Path(out).expanduser(), verb, options)
        self.accelerator = start_accelerator(choose_device(options.device))
        self.device = self.accelerator.device
        self.parent = parent = load(options.init, "cpu") if options.init else None
        if self.folder.resumes:
            options = self.folder.frozen(options)
        elif parent:
            options = inherit_options(options, parent)
        like = parent.tokenizer.schema if parent and not parent.sampler else None
        with self.accelerator.local_main_process_first():  # the others then find it in the cache
            store = read_source(data, options, like, large=options.task in ("edge", "node"))
        if not len(store):
            store.records.report(store.errors, "cannot be read")
            raise InputError(f"{store.records.origin} has no graph to train on.")

        self.task, options = set_up_task(store, options, self.device.type)
        graphs = self.task.sampler.vocabulary_source() if self.task.sampler else store.graphs
        self.tokenizer = GraphTokenizer.from_graphs(graphs, options, parent.tokenizer if parent else None)
        self.task.fit_limits(self.tokenizer, options.max_rows)
        if parent:
            refuse_leaks(parent, self.task)
        if self.folder.resumes:
            self.folder.check_data(self.task.digests())
        self.examples: Examples = self.task.training_examples()
        self.sample: Sample = self.examples.some(500)
        self.mean_rows = float(self.tokenizer.encode_graphs(self.sample.graphs, self.sample.keys).lengths.mean())
        size = options.size or default_size(len(self.examples), self.device)
        self.shape = parent.config.shape if parent else SIZES[size]  # an official model's may have no name
        options = options.with_defaults(size=None if parent else size, scope=self.tokenizer.scope)
        ranks = self.accelerator.num_processes
        self.options = loop_defaults(options, self.shape, len(self.examples), self.mean_rows, self.device, ranks)

    def train(self, objective: str, settings: dict[str, Any], causal: bool, walks: int = 1) -> dict[str, Any]:
        """Returns what `metrics.json` holds."""
        accelerator, folder, options = self.accelerator, self.folder, self.options
        model = self._create_model(objective, settings, causal, walks)
        self._describe(model)
        accelerator.wait_for_everyone()
        if accelerator.is_main_process and not folder.resumes:
            folder.begin(options, self.task.digests())
        accelerator.wait_for_everyone()
        collator = model.collator()
        trainer = Trainer(model.network, options, accelerator)
        with together(self.device):
            history = trainer.fit(self.examples, collator, partial(self._validate, model), folder.path)
            return self._finish(model, history)

    def _create_model(self, objective: str, settings: dict[str, Any], causal: bool, walks: int) -> Model:
        options, tokenizer = self.options, self.tokenizer
        torch.manual_seed(options.seed)
        config = TransformerConfig.create(tokenizer, options, causal, self.shape)
        network = build_network(config, tokenizer, objective, **settings)
        dense = network.encoder.embedding.dense
        # Principal components come scaled, and the weak ones must stay weak.
        if dense is not None and options.dense_norm == "standardise" and not options.components:
            dense.fit([tokenizer.coder.dense_values(self.sample.graphs, level) for level in LEVELS])
        model = Model(network, tokenizer, walks, self.task.sampler, self.task.provenance())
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
            f"Model: {options.size or self.shape}, {model.network.size / 1e6:.2f}M parameters, "
            f"{options.layout} layout, {model.config.vocab_size:,} tokens, {self.mean_rows:.0f} rows an example\n"
            f"Training: {model.network.objective.name}, {options.steps:,} steps of {options.batch_size:,} examples "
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

from collections.abc import Sequence
from dataclasses import replace

from graphgpt.data.examples import Examples
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target
from graphgpt.errors import InputError
from graphgpt.models.config import MODEL_TYPE, SIZES, Shape, TransformerConfig
from graphgpt.models.transformer import Transformer
from graphgpt.objectives.tokens import TokenObjective
from graphgpt.options import ExpansionOptions, FinetuneOptions, GnnOptions, PretrainOptions, RunOptions, Size
from graphgpt.options.training import GNN_OBJECTIVES
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.workflows.blueprints.base import Blueprint, Options, refuse_options, with_fixed
from graphgpt.workflows.defaults import FEW_LABELS, FEWEST_STEPS, SMALL_BATCH, Pace, loop_defaults
from graphgpt.workflows.model import Model

# For labels on few graphs, a narrow model that takes many small steps validated best, at a third of the time.
_SMALL_TABLE = {
    "size": "micro",
    "loss": "mse",
    "weight_decay": 0.1,
    "embedding_dropout": 0.1,
    "drop_path": 0.05,
}
_MEMBER_ROWS, _ENSEMBLE_ROWS, _MOST_MEMBERS = 4e6, 8e6, 3


class TransformerBlueprint(Blueprint):
    model_type = MODEL_TYPE

    def inherit(self, options: Options, parent: Model) -> Options:
        config = parent.config
        assert isinstance(config, TransformerConfig)
        fixed = {
            "size": next((size for size, shape in SIZES.items() if shape == config.shape), None),
            **{name: getattr(config, name) for name in ("stacking", "neighbourhood", "dense_norm")},
            "layout": config.layout,
        }
        usual = {name: getattr(config, name) for name in ("readout", "layer_scale", "max_rows")}
        if isinstance(options, PretrainOptions) and (tokens := parent.network.objective.find(TokenObjective)):
            usual["head"] = tokens.head_kind
        return with_fixed(options, fixed).unless_given(**usual)

    def adapt(self, store: GraphStore, options: Options) -> tuple[GraphStore, Options]:
        refuse_options(options, GnnOptions.model_fields, "a GNN")
        refuse_options(options, ExpansionOptions.model_fields, "--objective expansion")
        if unfit := set(getattr(options, "objective", ())) & set(GNN_OBJECTIVES):
            raise InputError(f"--objective {min(unfit)} is for GNNs. The transformer's counterpart is smtp.")
        if "whole" in options.sampler:
            raise InputError("--sampler whole is for GNNs. With the transformer, try --sampler metis --all-nodes.")
        return store, options

    def row_limit(self, options: RunOptions) -> int:
        return options.max_rows

    def _default_size(self, examples: int) -> Size:
        return "tiny4" if self.device.type == "cpu" or examples < 10_000 else "mini" if examples < 1e6 else "base"

    def _shape(self, options: RunOptions) -> Shape:
        if self.parent and isinstance(self.parent.config, TransformerConfig):
            return self.parent.config.shape  # an official model's may have no name
        assert options.size
        return SIZES[options.size]

    def _is_small_table(self, options: RunOptions, examples: Examples) -> bool:
        is_open = not (self.parent or options.preset or options.size)
        return (
            is_open and isinstance(options, FinetuneOptions) and options.task == "graph" and len(examples) < FEW_LABELS
        )

    def _small_table_length(self, options: Options, examples: Examples, targets: Sequence[Target]) -> Options:
        """Classes are learned by heart sooner than quantities. What time is left goes to further members."""
        options = options.with_defaults(batch_size=max(SMALL_BATCH, self.ranks * options.accumulate))
        if options.steps or options.epochs or options.rows:
            return options
        assert options.batch_size
        has_classes = all(target.classes for target in targets)
        rows = min((20 if has_classes else 40) * len(examples) * self.mean_rows, _MEMBER_ROWS)
        steps = max(round(rows / self.mean_rows / options.batch_size), FEWEST_STEPS)
        members = None if getattr(options, "folds", None) else min(int(_ENSEMBLE_ROWS // rows), _MOST_MEMBERS)
        return options.with_defaults(steps=steps, members=members)

    def settle(
        self, options: Options, tokenizer: GraphTokenizer, examples: Examples, targets: Sequence[Target] = ()
    ) -> Options:
        is_small_table = self._is_small_table(options, examples)
        options = options.unless_given(**_SMALL_TABLE) if is_small_table else options
        options = options.with_defaults(size=None if self.parent else self._default_size(len(examples)))
        sample, shape = examples.some(500), self._shape(options)
        self.mean_rows = float(tokenizer.encode_graphs(sample.graphs, sample.keys).lengths.mean())
        if is_small_table:
            options = self._small_table_length(options, examples, targets)
        pace = Pace(
            len(examples),
            self.mean_rows * options.views,
            lr=0.256 / shape.width,
            compiled_parameters=(4 + 3 * shape.mlp_ratio) * shape.layers * shape.width**2,
        )
        return loop_defaults(options, pace, self.device, self.ranks)

    def build(self, options: RunOptions, tokenizer: GraphTokenizer) -> Transformer:
        config = TransformerConfig.create(tokenizer, options, options.is_causal, self._shape(options))
        return Transformer(replace(config, coordinates=options.uses_coordinates))

    def describe(self, options: RunOptions, tokenizer: GraphTokenizer) -> str:
        return (
            f"{options.size or self._shape(options)}, {options.layout} layout, "
            f"{len(tokenizer.vocabulary):,} tokens, {self.mean_rows:.0f} rows an example"
        )

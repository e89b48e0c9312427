from collections.abc import Sequence
from typing import Any

from graphgpt.data.examples import Examples
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target
from graphgpt.errors import InputError
from graphgpt.models.config import SIZES
from graphgpt.models.encoder import Encoder
from graphgpt.models.gnn.config import GnnConfig
from graphgpt.options import ExpansionOptions, FinetuneOptions, PretrainOptions, RunOptions
from graphgpt.options.training import GNN_OBJECTIVES, SHARED_OBJECTIVES, TRANSFORMER_ONLY
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.workflows.blueprints.base import Blueprint, Options, refuse_options, with_fixed
from graphgpt.workflows.defaults import FEW_LABELS, SMALL_BATCH, Pace, loop_defaults
from graphgpt.workflows.model import Model
from graphgpt.workflows.networks import build_encoder
from graphgpt.workflows.tasks.kind import task_kind

_WIDTHS = {"cpu": 128, "cuda": 300}
_WHOLE_GRAPH_UP_TO = {"cpu": 200_000, "cuda": 5_000_000}  # nodes and edges
_BY_TASK: dict[str, dict[str, Any]] = {
    "graph": {"layers": 5, "norm": "batch", "dropout": 0.1, "walks": 1},
    "edge": {"layers": 3, "norm": "batch", "dropout": 0.0},
    "node": {"layers": 2, "norm": "none", "dropout": 0.5, "width": 128},
}
_FULL_BATCH: dict[str, Any] = {"sampler": ["whole"], "optimizer": "adamw", "lr": 0.005, "eval_every": 10, "walks": 1}
# With many features, as in a bag of words, nearly all of the work is not to learn them by heart.
_MANY_FEATURES, _STRICT = 100, {"dropout": 0.8, "dense_dropout": 0.8}
_DECAY_IN_A_STEP = 0.05


class GnnBlueprint(Blueprint):
    model_type = GnnConfig.model_type

    def inherit(self, options: Options, parent: Model) -> Options:
        config = parent.config
        assert isinstance(config, GnnConfig)
        fixed = {"model": config.kind, "width": config.hidden_size, "layers": config.layers, "norm": config.norm}
        return with_fixed(self._with_size(options), fixed).unless_given(pooling=config.pooling)

    @staticmethod
    def _with_size(options: Options) -> Options:
        shape = SIZES[options.size] if options.size else None
        return options.with_defaults(width=shape.width, layers=shape.layers) if shape else options

    def _node_defaults(self, store: GraphStore, options: RunOptions) -> dict[str, Any]:
        fits = len(store.records) + len(store.graphs.edges) <= _WHOLE_GRAPH_UP_TO[self.device.type]
        is_open = not (options.depth or options.fan_out or "sampler" in options.model_fields_set)
        if options.sampler != ["whole"] and not (fits and is_open and isinstance(options, FinetuneOptions)):
            return {"depth": [min(options.layers or 2, 3)]}
        features = store.graphs.real["node"].shape[1]
        defaults = _FULL_BATCH | {"hints": not features}
        if features <= _MANY_FEATURES:
            return defaults
        decay = {} if self.parent else {"weight_decay": _DECAY_IN_A_STEP / (options.lr or defaults["lr"])}
        return defaults | _STRICT | decay

    def adapt(self, store: GraphStore, options: Options) -> tuple[GraphStore, Options]:
        refuse_options(options, TRANSFORMER_ONLY, "the transformer")
        refuse_options(options, ExpansionOptions.model_fields, "--objective expansion")
        options = self._with_size(options).with_defaults(model="gin", identity=False)
        if isinstance(options, PretrainOptions):
            options = options.unless_given(objective=["masking"], dropout=0.0)
            if unfit := set(options.objective) - {*GNN_OBJECTIVES, *SHARED_OBJECTIVES}:
                raise InputError(f"--objective {min(unfit)} is for the transformer. A GNN takes masking or context.")
        kind = task_kind(store, options, bool(getattr(options, "target", None)))
        defaults = {"width": _WIDTHS[self.device.type], "teacher": False} | _BY_TASK[kind]
        defaults |= self._node_defaults(store, options) if kind == "node" else {}
        if options.deepspeed or options.strategy not in (None, "ddp"):
            if options.norm == "batch":
                raise InputError("ZeRO does not keep batch norm's statistics. Use --strategy ddp, or --norm layer.")
            defaults["norm"] = "none" if kind == "node" else "layer"
        return store, options.unless_given(**{k: v for k, v in defaults.items() if k in type(options).model_fields})

    def settle(
        self, options: Options, tokenizer: GraphTokenizer, examples: Examples, targets: Sequence[Target] = ()
    ) -> Options:
        if targets and options.task == "graph" and len(examples) < FEW_LABELS:
            options = options.unless_given(loss="mse")
            options = options.with_defaults(batch_size=max(SMALL_BATCH, self.ranks * options.accumulate))
        self.mean_rows = float(examples.some(500).graphs.node_counts.mean())
        return loop_defaults(options, Pace(len(examples), self.mean_rows, lr=2e-3), self.device, self.ranks)

    def build(self, options: RunOptions, tokenizer: GraphTokenizer) -> Encoder:
        return build_encoder(GnnConfig.create(tokenizer, options).to_json(), tokenizer)

    def describe(self, options: RunOptions, tokenizer: GraphTokenizer) -> str:
        return f"{options.model}, {options.layers} layers of width {options.width}, dropout {options.dropout:g}"

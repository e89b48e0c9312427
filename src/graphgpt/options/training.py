"""Models, the loop, and the two verbs that train."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from graphgpt.options.base import Count, Names, NonNegative, OneOrMore, Options, Positive, Rate, Seed, Walks, option
from graphgpt.options.data import (
    DataOptions,
    LabelOptions,
    RankingOptions,
    SamplerOptions,
    SplitOptions,
    TokenizerOptions,
)
from graphgpt.options.expansion import ExpansionOptions

Size = Literal[
    "micro", "tiny", "tiny4", "tiny6", "mini", "small", "small12", "medium", "base", "base24", "base48",
    "large", "large48", "xlarge", "xlarge48", "xxlarge",
]  # fmt: skip
ObjectiveName = Literal[
    "smtp", "ntp", "contrastive", "positions", "structure", "similarity", "masking", "context", "supervised",
    "expansion",
]  # fmt: skip
GNN_OBJECTIVES, SHARED_OBJECTIVES = ("masking", "context"), ("structure", "similarity")
_TRAINED_ALONE = ("context", "supervised", "expansion")
TRANSFORMER_ONLY = (
    "layout", "reindex", "walk", "stacking", "neighbourhood", "readout", "dense_norm", "layer_scale", "drop_path",
    "attention_dropout", "embedding_dropout", "mlp_dropout", "max_rows", "preset", "head", "causal",
    "token_loss", "denoise",
)  # fmt: skip


class ModelOptions(Options):
    size: Size | None = option(None, "model size (default: from the data and the device)")
    stacking: Literal["sum", "gated"] = option("sum", "how the slots of a row are combined")
    neighbourhood: bool = option(True, "half of the heads attend to the same and adjacent nodes only")
    readout: Literal["sum", "eos"] = option("sum", "graph state: <eos> plus a sum over nodes, or <eos> alone")
    dense_norm: Literal["standardise", "rms"] = option("standardise", "scale dense inputs by column, or by row")
    layer_scale: NonNegative = option(0.0, "initial layer scale; 0 leaves it out")
    drop_path: Rate = option(0.0, "drop path rate at the last layer")
    attention_dropout: Rate = option(0.0, "dropout on attention weights")
    embedding_dropout: Rate = option(0.0, "dropout on slot embeddings")
    dense_dropout: Rate = option(0.0, "dropout on dense inputs")
    mlp_dropout: Rate = option(0.0, "dropout in the MLP")
    max_rows: Count = option(4096, "longest sequence accepted; larger graphs are refused, never cut")


class GnnOptions(Options):
    width: Annotated[int, Field(ge=1, le=16384)] | None = option(None, "size of a node's state (default: by the task)")
    layers: Annotated[int, Field(ge=1, le=100)] | None = option(None, "rounds of messages (default: by the task)")
    dropout: Rate | None = option(None, "dropout after each layer (default: by the task)")
    norm: Literal["batch", "layer", "none"] | None = option(None, "after each layer (default: batch; none for nodes)")
    pooling: Literal["mean", "sum", "max"] = option("mean", "how the nodes' states make the graph's")


class DeviceOptions(Options):
    device: Literal["cpu", "cuda"] | None = option(None, "where to compute (default: a GPU if there is one)")
    precision: Literal["fp32", "bf16", "fp16"] | None = option(
        None, "arithmetic (default: training in the fastest that the hardware has, prediction in fp32)"
    )


class LoopOptions(DeviceOptions):
    steps: Count | None = option(None, "optimiser steps (default: from the data and the device)")
    epochs: Positive | None = option(None, "passes over the training data, instead of --steps")
    rows: Positive | None = option(None, "token rows to train on, instead of --steps; what the paper calls tokens")
    batch_size: Count | None = option(None, "examples in a step, over all devices (default: from the data)")
    accumulate: Count = option(1, "run each step's batch in this many pieces, to save memory")
    recompute: bool = option(False, "activation checkpointing: less memory for a third more time")
    strategy: Literal["ddp", "zero1", "zero2", "zero3"] | None = option(
        None, "how processes share the work (default: ddp)"
    )
    deepspeed: Path | None = option(None, "your own DeepSpeed JSON file, which sets the ZeRO stage")
    optimizer: Literal["muon", "adamw"] = option("muon", "Muon on block matrices and AdamW on the rest, or AdamW")
    lr: Positive | None = option(None, "peak learning rate (default: from the size and the optimiser)")
    schedule: Literal["linear", "cosine", "constant", "one-cycle", "log-linear"] = option(
        "linear", "learning-rate schedule"
    )
    warmup: Rate = option(0.05, "share of the steps spent warming up")
    weight_decay: NonNegative = option(0.01, "decoupled weight decay on matrices")
    beta2: Rate = option(0.95, "AdamW's second-moment decay")
    epsilon: Positive = option(1e-8, "AdamW's epsilon")
    clip: NonNegative = option(1.0, "largest gradient norm; 0 turns clipping off")
    ema: Rate = option(0.0, "decay of a moving average of the weights, which is then what is scored and saved")
    freeze: Annotated[int, Field(ge=0)] | None = option(None, "freeze the embeddings and this many first layers")
    eval_every: Count | None = option(None, "steps between validations (default: a tenth of the run)")
    patience: Count | None = option(None, "stop after this many validations without a better score (default: never)")
    save_every: Count | None = option(None, "steps between checkpoints (default: at each validation)")
    compile: bool | None = option(None, "use torch.compile (default: when the run is long enough to gain)")
    seed: Seed = option(0, "seed of the weights, batches, walks and masks")


class OverwriteOptions(Options):
    overwrite: bool = option(False, "replace what is in --out")


class RunOptions(
    OverwriteOptions, LoopOptions, ModelOptions, GnnOptions, TokenizerOptions, SamplerOptions, SplitOptions, DataOptions
):
    model: Literal["graphgpt", "gin", "gcn", "sage", "gat"] | None = option(
        None, "the encoder: the transformer, or a GNN (default: that of --init, else graphgpt)"
    )
    focal: NonNegative = option(0.0, "gamma of the focal loss, in place of cross-entropy; 0 leaves it off")
    init: Path | None = option(None, "start from this model, whose architecture and tokenizer are kept")
    exclude: Annotated[list[Path], OneOrMore] = option([], "datasets whose held-out graphs are not to be trained on")
    preset: Literal["paper"] | None = option(None, "the published architecture, head, readout and optimiser")

    @property
    def is_causal(self) -> bool:
        return False

    @property
    def uses_coordinates(self) -> bool:
        return False

    @property
    def views(self) -> int:
        """How often the encoder reads each example of a step."""
        return 1


class MaskOptions(Options):
    mask_schedule: Literal["polynomial", "cosine", "fixed"] = option("polynomial", "SMTP: how mask ratios are drawn")
    mask_power: Positive = option(1.0, "SMTP: p in the polynomial ratio 1 - t^p")
    mask_ratio: Annotated[float, Field(gt=0, le=1)] = option(0.7, "SMTP: the fixed schedule's ratio")
    mask_unit: Literal["cell", "node"] = option("cell", "SMTP: hide single attributes, or whole nodes")
    diffusion_weighting: bool = option(False, "SMTP: weight the loss as masked diffusion does")


_PAPER = {
    "walk": "circuit",
    "scope": 512,
    "hints": False,
    "smooth": 0,
    "components": 0,
    "stacking": "gated",
    "neighbourhood": False,
    "readout": "eos",
    "dense_norm": "rms",
    "attention_dropout": 0.1,
    "optimizer": "adamw",
}


class PretrainOptions(ExpansionOptions, MaskOptions, RunOptions):
    presets: ClassVar = {
        "paper": _PAPER | {"head": "paper", "schedule": "log-linear", "warmup": 0.1, "weight_decay": 0.1}
    }

    objective: Annotated[list[ObjectiveName], OneOrMore, Field(min_length=1)] = option(
        ["smtp"],
        "one or more of smtp, ntp, contrastive, positions, structure, similarity and, for a GNN, masking; "
        "or context (GNN), supervised or expansion",
    )
    target: Names = option([], "supervised: columns to predict (default: the dataset's own labels)")
    mask_edges: bool = option(False, "masking: hide and predict the masked nodes' edges too")
    radii: Annotated[list[Annotated[int, Field(ge=0, le=50)]], Field(min_length=3, max_length=3)] = option(
        [5, 4, 7], "context: hops of the neighbourhood, and those where the context begins and ends"
    )
    contrastive_weight: Positive = option(0.5, "of the contrastive loss, beside another")
    head: Literal["slots", "paper"] = option("slots", "a softmax over each slot's own tokens, or over all tokens")

    @field_validator("radii")
    @classmethod
    def _overlap(cls, radii: list[int]) -> list[int]:
        if radii[1] >= min(radii[0], radii[2]):
            raise ValueError("the second must be the smallest, so that neighbourhood and context share nodes")
        return radii

    @field_validator("objective")
    @classmethod
    def _can_share_a_pass(cls, names: list[str]) -> list[str]:
        names = list(dict.fromkeys(names))
        if alone := [name for name in names if name in _TRAINED_ALONE and len(names) > 1]:
            raise ValueError(f"{alone[0]} cannot be combined with another objective")
        if "ntp" in names and (masking := {"smtp", "positions"} & set(names)):
            raise ValueError(f"ntp attends to earlier rows only, and {min(masking)} needs all")
        return names

    @property
    def is_causal(self) -> bool:
        return "ntp" in self.objective

    @property
    def uses_coordinates(self) -> bool:
        return "positions" in self.objective

    @property
    def views(self) -> int:
        return 2 if "contrastive" in self.objective else 1


class FinetuneOptions(RankingOptions, LabelOptions, RunOptions):
    presets: ClassVar = {
        "paper": _PAPER
        | {"schedule": "one-cycle", "warmup": 0.3, "weight_decay": 0.02, "beta2": 0.99, "epsilon": 1e-10}
        | {"standardise": False, "teacher": False, "walks": 1}
    }

    target: Names = option([], "columns to predict (default: the dataset's own labels)")
    problem: Literal["regression", "classification"] | None = option(None, "(default: from each target's values)")
    loss: Literal["l1", "mse", "auc"] = option("l1", "for quantities (mse on small tables), or auc for classes")
    balance: bool = option(False, "weight the loss towards rare classes, or in a knowledge graph rare triples")
    standardise: bool = option(True, "train on regression targets scaled to mean 0 and variance 1")
    teacher: bool = option(True, "node classes with few labels: a linear model labels the other nodes, if it does well")
    token_loss: NonNegative = option(0.0, "weight of an auxiliary loss on masked tokens, or with --causal the next row")
    denoise: NonNegative = option(0.0, "weight of an auxiliary loss on noisy 3D coordinates; prediction needs none")
    causal: bool = option(False, "rows attend to earlier rows only")
    members: Annotated[int, Field(ge=1, le=100)] | None = option(
        None, "models with different seeds whose predictions are averaged (default: from the data)"
    )
    folds: Annotated[int, Field(ge=2, le=100)] | None = option(
        None, "cross-validate: that many members, each validated on its own share of all but the test graphs"
    )
    walks: Walks | None = option(None, "walks averaged in scores and predictions (default: 4, or fewer in an ensemble)")

    @property
    def is_causal(self) -> bool:
        return self.causal

    @property
    def uses_coordinates(self) -> bool:
        return self.denoise > 0


class CompareOptions(FinetuneOptions):
    models: Annotated[list[Literal["graphgpt", "gin", "gcn", "sage", "gat", "forest"]], OneOrMore] = option(
        [], "of graphgpt, gin, gcn, sage, gat and forest (default: the transformer, a GNN and, for molecules, a forest)"
    )
    seeds: Annotated[int, Field(ge=1, le=100)] = option(3, "runs of each model, with seeds from --seed on")

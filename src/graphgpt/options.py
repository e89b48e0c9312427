"""Every option, defined once for the command line, YAML files and Python.

`None` mostly means "derive it from the data and the device"; see `workflows/defaults.py`.
"""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from graphgpt.errors import InputError

RECIPES = Path(__file__).with_name("configs")
_LENGTHS = {"steps", "epochs", "rows"}

Layout = Literal["short", "long", "prolonged"]
Size = Literal[
    "tiny", "tiny4", "tiny6", "mini", "small", "small12", "medium", "base", "base24", "base48",
    "large", "large48", "xlarge", "xlarge48", "xxlarge",
]  # fmt: skip
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
OneOrMore = BeforeValidator(lambda given: [given] if isinstance(given, str | int) else [] if given is None else given)
Names = Annotated[list[str], OneOrMore]


def option(default: Any, description: str) -> Any:
    return Field(default, description=description)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _find_config(path: Path) -> Path:
    """A file, or else the recipe of that name."""
    recipes = {recipe.stem: recipe for recipe in sorted(RECIPES.glob("*.yaml"))}
    if not path.expanduser().is_file() and str(path) not in recipes:
        raise InputError(f"There is no file {path}, and no recipe of that name. The recipes are: {', '.join(recipes)}.")
    return path.expanduser() if path.expanduser().is_file() else recipes[str(path)]


def read_config(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form `option: value`.")
    return {str(name).replace("-", "_"): value for name, value in content.items()}


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Checked options. What is given wins over its `config` file, and that over its `preset`."""
        given = dict(given)
        if config := given.pop("config", None):
            saved = read_config(_find_config(Path(config)))
            replaced = _LENGTHS if _LENGTHS & given.keys() else set()
            given = {name: value for name, value in saved.items() if name not in replaced} | given
        if len(lengths := [flag(name) for name in sorted(_LENGTHS) if given.get(name)]) > 1:
            raise InputError(f"{' and '.join(lengths)} each set the length of training. Give only one.")
        try:
            return cls(**cls.presets.get(str(given.get("preset")), {}) | given)
        except ValidationError as error:
            raise InputError(" ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name = str(problem["loc"][0])
        if problem["type"] != "extra_forbidden":
            return f"{flag(name)} cannot be {problem['input']!r}. {problem['msg']}."
        close = get_close_matches(name, cls.model_fields, n=1)
        return f"There is no option {flag(name)}." + (f" Did you mean {flag(close[0])}?" if close else "")

    def only(self, group: type["Options"]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in group.model_fields}

    def with_defaults(self, **defaults: Any) -> Self:
        """A copy in which these defaults replace the options that are still `None` or empty."""
        return self.model_copy(update={k: v for k, v in defaults.items() if getattr(self, k) in (None, [])})


class DataOptions(Options):
    smiles_column: str | None = option(None, "column that holds the SMILES (default: found by name or content)")
    node_table: Path | None = option(None, "table of the nodes of an edge list: ids first, then features and labels")
    directed: bool = option(False, "an edge list's rows are one-way arcs")


class SplitOptions(Options):
    split: Literal["official", "random", "scaffold"] | None = option(
        None, "how to hold data out (default: the data's own split if it has one, else random)"
    )
    split_column: str | None = option(None, "column of train, valid or test (default: one named split)")
    valid_fraction: Rate | None = option(None, "share of the data held out for validation")
    test_fraction: Rate | None = option(None, "share of the data held out for the test")
    train_on_valid: Rate = option(0.0, "share of the validation graphs or nodes that is moved into training")
    split_seed: Seed = option(0, "seed of the random split; --seed leaves the split alone")

    @field_validator("test_fraction")
    @classmethod
    def _leaves_training_data(cls, test: float | None, others: ValidationInfo) -> float | None:
        if (test or 0) + (others.data.get("valid_fraction") or 0) >= 1:
            raise ValueError("with --valid-fraction it leaves nothing to train on")
        return test


class LabelOptions(Options):
    decimal: Literal[".", ","] | None = option(None, "decimal mark, for a table in which 1,234 is ambiguous")


class RankingOptions(Options):
    candidates: Count | None = option(
        None, "nodes that each end of a triple is ranked against (default: all of up to 1,000, else 50)"
    )


class SamplerOptions(Options):
    task: Literal["graph", "edge", "node"] | None = option(None, "what is predicted (default: from the data)")
    sampler: Annotated[
        list[Literal["ego", "metis", "random-nodes", "random-edges"]], OneOrMore, Field(min_length=1)
    ] = option(["ego"], "ego, metis, random-nodes or random-edges; several are mixed")
    depth: Annotated[list[Annotated[int, Field(ge=1, le=100)]], OneOrMore] = option(
        [], "hops of an ego net; several are mixed (default: from the degrees)"
    )
    fan_out: Annotated[list[Annotated[int, Field(ge=0, le=1000)]], OneOrMore] = option(
        [], "neighbours drawn for a node at each --depth (default: from the degrees)"
    )
    subgraph_size: Annotated[int, Field(ge=2, le=10_000)] = option(32, "nodes in a METIS part or random subgraph")
    identity: bool | None = option(None, "give each node tokens of its own (default: for links in dense graphs)")
    hints: bool = option(True, "mark targets, add degrees, and count and draw shared neighbours first")
    smooth: Annotated[int, Field(ge=0, le=20)] | None = option(
        None, "node tasks: rounds of averaging real features over neighbours"
    )
    components: Annotated[int, Field(ge=0)] | None = option(
        None, "keep this many principal components of real node features; 0 keeps the features"
    )
    ignore: Names = option([], "node or edge attributes that are not inputs; targets never are")
    all_nodes: bool = option(False, "node tasks: predict every node of a subgraph in one pass")
    negatives: Literal["global", "local", "tail"] | None = option(
        None, "replace both ends of an edge, either, or its tail (default: as in evaluation)"
    )
    negative_ratio: Count | None = option(None, "negatives for each edge (default: 1, and 3 in a knowledge graph)")


class TokenizerOptions(Options):
    layout: Layout = option("short", "a row for each visit, for each node and step, or for each token")
    reindex: Literal["normal", "cyclic", "random"] = option("cyclic", "how nodes are numbered along the walk")
    walk: Literal["path", "circuit"] = option("path", "a short open walk, or the paper's circuit")
    scope: Count | None = option(None, "node indices, so the most nodes a graph may have (default: from the data)")
    continuous: Names = option([], "real-valued attributes to spell in digit tokens; the others stay dense")
    digits: Annotated[int, Field(ge=1, le=9)] = option(4, "significant digits kept of --continuous attributes")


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
    save_every: Count | None = option(None, "steps between checkpoints (default: at each validation)")
    compile: bool | None = option(None, "use torch.compile (default: when the run is long enough to gain)")
    seed: Seed = option(0, "seed of the weights, batches, walks and masks")


class OverwriteOptions(Options):
    overwrite: bool = option(False, "replace what an earlier command left in --out")


class RunOptions(
    OverwriteOptions, LoopOptions, ModelOptions, TokenizerOptions, SamplerOptions, SplitOptions, DataOptions
):
    focal: NonNegative = option(0.0, "gamma of the focal loss, in place of cross-entropy; 0 leaves it off")
    init: Path | None = option(None, "start from this model, whose architecture and tokenizer are kept")
    preset: Literal["paper"] | None = option(None, "the published architecture, head, readout and optimiser")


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


class PretrainOptions(MaskOptions, RunOptions):
    presets: ClassVar = {
        "paper": _PAPER | {"head": "paper", "schedule": "log-linear", "warmup": 0.1, "weight_decay": 0.1}
    }

    objective: Literal["smtp", "ntp"] = option("smtp", "predict masked tokens, or the next row")
    head: Literal["slots", "paper"] = option("slots", "a softmax over each slot's own tokens, or over all tokens")


class FinetuneOptions(RankingOptions, LabelOptions, RunOptions):
    presets: ClassVar = {
        "paper": _PAPER
        | {"schedule": "one-cycle", "warmup": 0.3, "weight_decay": 0.02, "beta2": 0.99, "epsilon": 1e-10}
        | {"standardise": False, "teacher": False, "walks": 1}
    }

    target: Names = option([], "columns to predict (default: the dataset's own labels)")
    model: Literal["graphgpt"] = option("graphgpt", "the encoder")
    problem: Literal["regression", "classification"] | None = option(None, "(default: from each target's values)")
    loss: Literal["l1", "mse", "auc"] = option("l1", "l1 or mse for quantities; auc replaces binary cross-entropy")
    balance: bool = option(False, "weight the loss towards rare classes, or in a knowledge graph rare triples")
    standardise: bool = option(True, "train on regression targets scaled to mean 0 and variance 1")
    teacher: bool = option(True, "node classes with few labels: a linear model labels the other nodes, if it does well")
    causal: bool = option(False, "rows attend to earlier rows only")
    walks: Count | None = option(None, "walks averaged in scores and predictions (default: 4, or 1 if that is slow)")


class PredictOptions(DeviceOptions, DataOptions):
    walks: Count | None = option(None, "walks to average (default: as in the model's own scores)")
    seed: Seed = option(0, "seed of the walks, together with each graph's content")


class ConvertOptions(Options):
    vocabulary: str | None = option(None, "of an official checkpoint: numeric, string or a file (default: found out)")


class EvaluateOptions(RankingOptions, LabelOptions, PredictOptions):
    target: Names = option([], "columns that hold the labels, one for each target (default: the targets' names)")
    part: Literal["train", "valid", "test", "all"] | None = option(
        None, "rows to score (default: the held-out ones if the data has a split or trained the model, else all)"
    )


class PrepareOptions(OverwriteOptions, SplitOptions, DataOptions):
    task: Literal["graph", "edge", "node"] | None = option(None, "edge or node: read the data as one large graph")


class TokenizeOptions(TokenizerOptions, SamplerOptions, DataOptions):
    limit: Count = option(3, "graphs to print")
    plot: Path | None = option(None, "draw the first graph's walk into this picture file")
    seed: Seed = option(0, "seed of the walks")


class DemoOptions(OverwriteOptions):
    steps: Count = option(500, "optimiser steps of each of the two trainings")
    seed: Seed = option(0, "seed of the weights, batches, walks and masks")

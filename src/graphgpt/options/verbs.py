"""The verbs that do not train."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from graphgpt.options.base import Count, Names, NonNegative, Options, Seed, Walks, option
from graphgpt.options.data import (
    DataOptions,
    LabelOptions,
    RankingOptions,
    SamplerOptions,
    SplitOptions,
    TokenizerOptions,
)
from graphgpt.options.training import DeviceOptions, OverwriteOptions


class PredictOptions(DeviceOptions, DataOptions):
    walks: Walks | None = option(None, "walks to average (default: as in the model's own scores)")
    seed: Seed = option(0, "seed of the walks, together with each graph's content")


class EmbedOptions(OverwriteOptions, PredictOptions):
    pass


class TableOptions(OverwriteOptions, PredictOptions):
    spread: bool = option(False, "add each prediction's standard deviation over walks and members")


class ConvertOptions(Options):
    vocabulary: str | None = option(None, "of an official checkpoint: numeric, string or a file (default: found out)")


class DecodingOptions(Options):
    temperature: NonNegative | None = option(
        None, "above 1 flattens the probabilities; 0 takes the likeliest token (default: 1, and 0.7 for expansion)"
    )
    top_k: Count | None = option(None, "draw from this many likeliest tokens only")
    top_p: Annotated[float, Field(gt=0, le=1)] = option(1.0, "draw from the likeliest tokens that sum to this")
    constraints: bool = option(True, "allow only tokens that keep to the walk's grammar and to valences")
    order: Literal["random", "maskgit", "margin", "entropy"] = option("random", "SMTP: which cells are revealed first")
    steps: Annotated[int, Field(ge=1, le=4096)] | None = option(
        None, "denoising steps of an SMTP model, or of each level of an expansion model (default: by the model)"
    )


class GenerateOptions(OverwriteOptions, DecodingOptions, DeviceOptions):
    num: Annotated[int, Field(ge=1, le=10_000_000)] = option(100, "samples to draw")
    nodes: Count | None = option(None, "nodes, or atoms other than hydrogen, in each (default: as in training)")
    scaffold: Any = option(
        None, "what every sample is to contain: a SMILES, with * where it may grow, or a file with one graph"
    )
    plot: Path | None = option(None, "draw the first samples into this picture file")
    seed: Seed = option(0, "seed of the samples")


class EvaluateOptions(DecodingOptions, RankingOptions, LabelOptions, PredictOptions):
    num: Annotated[int, Field(ge=0, le=10_000_000)] | None = option(
        None, "samples that a generator is judged by; 0 for none (default: one for each scored graph, up to 1,000)"
    )
    family: Literal["planar", "tree", "sbm", "connected", "any"] | None = option(
        None, "which generated graphs are valid (default: the narrowest that the training graphs all belong to)"
    )
    plot: Path | None = option(None, "draw a generator's samples beside training graphs into this picture file")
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

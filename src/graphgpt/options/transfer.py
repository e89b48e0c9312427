"""The graphon study and the shift report. In a YAML file the options may stand in the sections of `SECTIONS`."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from graphgpt.options.base import Count, Names, NonNegative, OneOrMore, Options, Positive, Seed, option
from graphgpt.options.data import DataOptions, LabelOptions
from graphgpt.options.training import OverwriteOptions

EXPERIMENTS = {
    "size-shift": "move the node budget from small graphs to large ones",
    "merge-graph": "add larger graphs from each class's estimated graphon",
    "pe-sweep": "vary the positional encoding",
    "perturb": "test on graphs of moved graphons",
    "real-merge": "DATA: merge graphons of a real collection, and test on its largest graphs",
    "report": "MODEL SOURCE TARGET: how far two datasets lie apart",
    "plot": "DIR [DIR]: draw a sweep again, or two together",
    "cache": "fill a folder with datasets, for --cache-dir",
    "config": "write these options as a YAML file",
}
MAX_NODES = 65_536
Nodes = Annotated[int, Field(ge=2, le=MAX_NODES)]
Share = Annotated[float, Field(ge=0, le=1)]


class DatasetOptions(Options):
    total_budget: Count = option(10_000, "training and validation nodes of each class")
    num_classes: Annotated[int, Field(ge=2, le=1000)] = option(4, "graphons to tell apart")
    graphon_type: Literal["controlled_fourier", "fourier"] = option("controlled_fourier", "their family")
    num_terms: Annotated[int, Field(ge=1, le=256)] = option(5, "frequencies in a graphon")
    coeff_scale: Positive = option(0.2, "fourier: the largest amplitude")
    rho: Annotated[float, Field(gt=0, lt=1)] = option(0.5, "mean edge weight")
    sampling_mode: Literal["uniform_value", "bin_value", "uniform_bernoulli"] = option(
        "uniform_value", "weights at random or at evenly spaced positions, or edges drawn with those chances"
    )
    train_sizes: Annotated[list[Nodes], Field(min_length=4, max_length=4)] = option(
        [64, 128, 256, 512], "two small sizes and two large ones, which are all tested too"
    )
    test_sizes: Annotated[list[Nodes], OneOrMore] = option([768, 1024], "further sizes to test")
    per_class_test: Count = option(2, "test graphs of each class and size")

    @field_validator("train_sizes")
    @classmethod
    def _ascend(cls, sizes: list[int]) -> list[int]:
        if sizes != sorted(sizes):
            raise ValueError("they must go from small to large")
        return sizes


class TrainOptions(Options):
    model: Literal["deepsets", "gin", "degree", "graphgpt"] = option("deepsets", "the classifier")
    hidden: Annotated[int, Field(ge=1, le=16384)] = option(128, "its width")
    degree_bins: Annotated[int, Field(ge=1, le=4096)] = option(32, "degree: bins of the histogram")
    epochs: Count = option(50, "passes over the training graphs; the one with the lowest validation loss is kept")
    batch_size: Count = option(8, "graphs in a step")
    lr: Positive = option(1e-3, "learning rate")
    weight_decay: NonNegative = option(1e-4, "decoupled weight decay")


class EncodingOptions(Options):
    pe: Literal["eig", "proj", "spe"] = option("eig", "eigenvectors, their projector, or a filtered projector")
    k: Annotated[int, Field(ge=1, le=1024)] = option(16, "eigenvectors")
    m: Annotated[int, Field(ge=1, le=1024)] = option(16, "proj and spe: random vectors that are projected")
    ordering: Literal["smallest", "magnitude"] = option(
        "smallest", "which eigenvalues: the algebraically smallest, as published, or the largest in magnitude"
    )
    spe_alpha: float = option(10.0, "spe: steepness of the filter")
    spe_tau: float = option(0.0, "spe: the eigenvalue at which it is one half")


SECTIONS: dict[str, type[Options]] = {"dataset": DatasetOptions, "train": TrainOptions, "pe": EncodingOptions}


def _preset(
    budget: int, classes: int, terms: int, scale: float, smallest: int, tests: int, **rest: Any
) -> dict[str, Any]:
    sizes = {"train_sizes": [smallest << i for i in range(4)], "test_sizes": [smallest << 4], "per_class_test": tests}
    return {"total_budget": budget, "num_classes": classes, "num_terms": terms, "coeff_scale": scale} | sizes | rest


class TransferOptions(OverwriteOptions, EncodingOptions, TrainOptions, DatasetOptions, LabelOptions, DataOptions):
    presets: ClassVar = {
        "small": _preset(100_000, 8, 8, 0.25, 128, 5, hidden=256, epochs=100, lr=5e-4, k=32),
        "medium": _preset(1_000_000, 16, 10, 0.3, 256, 20, model="gin", hidden=512, epochs=200, lr=3e-4, k=64)
        | {"weight_decay": 5e-5, "degree_bins": 64},
        "fm": _preset(10_000_000, 32, 15, 0.3, 512, 50, model="gin", hidden=768, epochs=500, lr=1e-4, k=128, m=64)
        | {"weight_decay": 1e-5, "degree_bins": 128, "pe": "proj", "test_sizes": [8192, 16384], "batch_size": 4},
    }

    preset: Literal["toy", "small", "medium", "fm"] = option("toy", "the published scales")
    lambda_mix: Annotated[list[Share], OneOrMore] = option(
        [], "shares of the budget for large graphs (default: 0 to 1 in fifths for size-shift, else 0.2)"
    )
    merging_method: Literal["spectral", "degree"] | None = option(
        None, "order of the nodes in an estimated graphon (default: spectral; size-shift merges only if given one)"
    )
    merging_ratio: Annotated[list[Annotated[float, Field(gt=0, le=10)]], OneOrMore] = option(
        [], "new graphs for each training graph (default: 0.05, 0.25 and 0.5; for real-merge 0.01, 0.03 and 0.05)"
    )
    merging_size: Annotated[list[Annotated[float, Field(ge=0.1, le=100)]], OneOrMore] = option(
        [], "their sizes over the training graphs' (default: 1.5, 2 and 3; for real-merge 2)"
    )
    max_l2_distance: Positive = option(0.1, "perturb: the furthest that a graphon moves, if W then stays in [0, 1]")
    discrepancy_mode: Literal["proportional", "uniform", "all"] = option("proportional", "how nodes are pooled")
    by_size: bool = option(True, "real-merge: the test graphs are the largest, not random ones")
    target: Names = option([], "real-merge and report: columns that hold the labels (default: found by name)")
    cache_dir: Path | None = option(None, "where datasets are kept between sweeps (default: nowhere)")
    seeds: Annotated[int, Field(ge=1, le=1000)] = option(1, "repetitions, each with new graphons, that are averaged")
    seed: Seed = option(0, "the first one's seed")
    workers: Count | None = option(None, "runs at a time (default: one for each GPU, or else for each core)")
    device: Literal["cpu", "cuda"] | None = option(None, "where to compute (default: a GPU if there is one)")

    @property
    def input_width(self) -> int:
        """How many numbers the classifier reads of a node or, if it is `degree`, of a graph."""
        return self.degree_bins if self.model == "degree" else self.k if self.pe == "eig" else self.m

    @classmethod
    def from_file(cls, content: dict[str, Any]) -> dict[str, Any]:
        sections = {name: own for name, own in content.items() if name in SECTIONS and isinstance(own, dict)}
        flat = {"pe" if key == "kind" else key: value for own in sections.values() for key, value in own.items()}
        return {name: value for name, value in content.items() if name not in sections} | flat

    def in_sections(self) -> dict[str, Any]:
        """As a YAML file has them, without what changes no result."""
        rest = self.model_dump(mode="json", exclude={"overwrite", "workers", "device", "cache_dir", "preset"})
        sections = {
            name: {"kind" if key == "pe" else key: rest.pop(key) for key in group.model_fields}
            for name, group in SECTIONS.items()
        }
        return sections | {name: value for name, value in rest.items() if value not in (None, [])}

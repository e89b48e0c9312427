"""How data is read, split, sampled and tokenized."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from graphgpt.options.base import Count, Names, OneOrMore, Options, Rate, Seed, option

Layout = Literal["short", "long", "prolonged"]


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
        list[Literal["ego", "metis", "random-nodes", "random-edges", "whole"]], OneOrMore, Field(min_length=1)
    ] = option(["ego"], "ego, metis, random-nodes or random-edges; several are mixed. A GNN can take the whole graph")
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
    scope: Annotated[int, Field(ge=1, le=2**26)] | None = option(
        None, "node indices, so the most nodes a graph may have (default: from the data)"
    )
    continuous: Names = option([], "real-valued attributes to spell in digit tokens; the others stay dense")
    digits: Annotated[int, Field(ge=1, le=9)] = option(4, "significant digits kept of --continuous attributes")

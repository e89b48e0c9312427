"""What a model remembers of the data that trained it, so that nothing it has seen is scored as unseen."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow.compute as pc

from graphgpt.data.examples import evenly
from graphgpt.data.graphs import offsets
from graphgpt.data.integrity import check_array, check_numbers, read_array
from graphgpt.data.links import HELD_OUT
from graphgpt.data.pieces import has_column
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.sources import Source
from graphgpt.data.splits import TEST, UNUSED
from graphgpt.data.store import GraphStore
from graphgpt.files import read_json, write_json
from graphgpt.options import DataOptions

Options = TypeVar("Options", bound=DataOptions)
FILES = SOURCE, SPLIT, TRAINED = "source.json", "split.npy", "trained.npy"


class Stage(NamedTuple):
    """One training on labels."""

    labels: tuple[str, ...]
    hashes: np.ndarray  # of the graphs; none if the labels belong to nodes or links


@dataclass(frozen=True, eq=False)
class Provenance:
    fingerprint: str = ""  # of the data as the user gave it
    parts: np.ndarray | None = None  # of its graphs or nodes
    stages: tuple[Stage, ...] = ()  # with those of the models that it started from, whose labels are in its weights
    smiles_column: str | None = None  # these two as the user gave them
    directed: bool = False

    def is_of(self, store: GraphStore) -> bool:
        has_its_rows = self.parts is None or len(self.parts) == len(store.source_rows)
        return has_its_rows and self.fingerprint == store.fingerprint

    def reading(self, data: Source, options: Options) -> Options:
        """The options, with which data is read as in training unless they say otherwise."""
        if self.smiles_column and not options.smiles_column and has_column(data, self.smiles_column):
            options = options.with_defaults(smiles_column=self.smiles_column)
        return options.unless_given(directed=True) if self.directed else options

    @property
    def labels(self) -> set[str]:
        return {name for stage in self.stages for name in stage.labels}

    def trained_on(self, names: Iterable[str]) -> np.ndarray:
        """The hashes of the graphs of which it was shown any of these labels."""
        wanted = set(names)
        return np.concatenate([np.empty(0, np.uint64), *(s.hashes for s in self.stages if wanted & set(s.labels))])

    def save(self, folder: Path) -> None:
        np.save(folder / TRAINED, self.trained_on(self.labels))
        if self.parts is not None:
            np.save(folder / SPLIT, self.parts)
        stages = [{"labels": stage.labels, "graphs": len(stage.hashes)} for stage in self.stages]
        source = {"fingerprint": self.fingerprint, "has_parts": self.parts is not None, "stages": stages}
        write_json(folder / SOURCE, source | {"smiles_column": self.smiles_column, "directed": self.directed})

    @classmethod
    def load(cls, folder: Path) -> Self:
        source, hashes, parts = read_json(folder / SOURCE), read_array(folder / TRAINED), None
        if source["has_parts"]:
            check_numbers(parts := read_array(folder / SPLIT), SPLIT, range(UNUSED, TEST + 1), None)
        ptr = offsets([stage["graphs"] for stage in source["stages"]])
        check_array(hashes, TRAINED, "u", ptr[-1])
        names = [tuple(map(str, stage["labels"])) for stage in source["stages"]]
        stages = tuple(map(Stage, names, np.split(hashes, ptr[1:-1])))
        read = DataOptions(smiles_column=source["smiles_column"], directed=source["directed"])
        return cls(source["fingerprint"], parts, stages, read.smiles_column, read.directed)


def _known_links(theirs: SubgraphSampler, numbers: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    links = np.column_stack([numbers[pairs[:, :2]], pairs[:, 2:]])
    return theirs.find_edges(links[(links >= 0).all(axis=1)]) >= 0


def match_nodes(theirs: SubgraphSampler, store: GraphStore) -> np.ndarray | None:
    """If the store holds much the same graph as the sampler: its nodes' numbers there, by id, or -1."""
    numbers = pc.index_in(store.node_ids, theirs.store.node_ids.combine_chunks()).fill_null(-1).to_numpy()
    edges = evenly(store.graphs.edges, 1000)
    shared = _known_links(theirs, numbers, edges).sum() / max(len(edges), 1) * len(store.graphs.edges)
    # Unrelated graphs often have the same ids, 0, 1, 2 and so on, but then few of the same edges.
    return numbers if shared >= min(len(store.graphs.edges), len(theirs.graph.edges)) / 2 else None


def saw_held_out_links(theirs: SubgraphSampler, ours: SubgraphSampler) -> bool:
    numbers = match_nodes(theirs, ours.store)
    held_out = [np.array(links, np.int64) for name, links in ours.store.links.items() if name in HELD_OUT]
    if numbers is None or not held_out:
        return False
    links = np.vstack(held_out)
    if theirs.relation and ours.relation:
        codes = {name: code for code, name in enumerate(theirs.relation_names)}
        links[:, 2] = np.array([codes.get(name, -1) for name in ours.relation_names])[links[:, 2]]
    return bool(_known_links(theirs, numbers, links if theirs.relation else links[:, :2]).any())

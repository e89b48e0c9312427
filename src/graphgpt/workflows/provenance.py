"""What a model remembers of the data that trained it, so that nothing it has seen is scored as unseen."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow.compute as pc

from graphgpt.data.examples import evenly
from graphgpt.data.links import HELD_OUT
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.store import GraphStore
from graphgpt.files import read_json, write_json

FILES = SOURCE, SPLIT, TRAINED = "source.json", "split.npy", "trained.npy"


@dataclass(frozen=True, eq=False)
class Provenance:
    fingerprint: str = ""  # of the data as the user gave it
    parts: np.ndarray | None = None  # of its graphs or nodes
    trained: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # hashes of labelled graphs
    labels: tuple[str, ...] = ()  # the names of their labels, if it was an earlier stage that trained on them

    def is_of(self, store: GraphStore) -> bool:
        return self.fingerprint == store.fingerprint

    def save(self, folder: Path) -> None:
        np.save(folder / TRAINED, self.trained)
        if self.parts is not None:
            np.save(folder / SPLIT, self.parts)
        source = {"fingerprint": self.fingerprint, "has_parts": self.parts is not None, "labels": self.labels}
        write_json(folder / SOURCE, source)

    @classmethod
    def load(cls, folder: Path) -> Self:
        source = read_json(folder / SOURCE)
        parts = np.load(folder / SPLIT) if source["has_parts"] else None
        return cls(source["fingerprint"], parts, np.load(folder / TRAINED), tuple(source.get("labels", ())))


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

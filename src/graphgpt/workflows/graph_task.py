"""Learning from whole graphs: their labels, their split, and the examples of each part."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphgpt.console import say, warn
from graphgpt.data.examples import WholeGraphs
from graphgpt.data.splits import PARTS, TRAIN, UNUSED, split_graphs
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target, infer_target, read_labels
from graphgpt.errors import InputError, quoted
from graphgpt.hashing import derive_keys
from graphgpt.options import FinetuneOptions, SplitOptions
from graphgpt.workflows.scoring import HeldOut


@dataclass(frozen=True)
class GraphTask:
    store: GraphStore
    parts: np.ndarray
    targets: Sequence[Target] = ()
    labels: np.ndarray | None = None  # for each graph and target

    @classmethod
    def unlabelled(cls, store: GraphStore, options: SplitOptions) -> Self:
        return cls(store, split_graphs(store, options))

    @classmethod
    def labelled(cls, store: GraphStore, options: FinetuneOptions) -> Self:
        records, names = store.records, options.target or store.labels
        if not names:
            raise InputError(f"Say which column to predict with --target. {records.describe_columns()}")
        columns = dict.fromkeys(records.require(name) for name in names)
        targets = [infer_target(records, name, options.problem, options.decimal) for name in columns]
        labels = read_labels(records, targets, options.decimal)[store.source_rows]
        labelled = np.flatnonzero(~np.isnan(labels).all(axis=1))
        if len(labelled) < len(store):
            warn(f"{records.origin}: {len(store) - len(labelled):,} {records.unit}s have no label and are skipped")
        parts = split_graphs(store, options, labelled)
        for i, target in enumerate(targets):
            known = labels[parts == TRAIN, i]
            if np.isnan(known).all():
                raise InputError(f"{records.origin}: no training {records.unit} has a label in {quoted(target.name)}.")
            targets[i] = target.standardised(known) if options.standardise else target
        return cls(store, parts, targets, labels)

    def restricted(self, accepted: np.ndarray) -> Self:
        parts = np.full_like(self.parts, UNUSED)
        parts[accepted] = self.parts[accepted]
        if not (parts == TRAIN).any():
            raise InputError(f"{self.store.records.origin} has no graph to train on.")
        return replace(self, parts=parts)

    def digests(self) -> dict[str, str]:
        arrays = {"parts": self.parts} | ({} if self.labels is None else {"labels": self.labels})
        return {"graphs": self.store.fingerprint} | {k: hashlib.sha256(a.data).hexdigest() for k, a in arrays.items()}

    def training_examples(self) -> WholeGraphs:
        return WholeGraphs(self.store.graphs, np.flatnonzero(self.parts == TRAIN), self.labels)

    def held_out(self, part: str, limit: int | None = None, seed: int = 0) -> HeldOut:
        chosen = np.flatnonzero(self.parts != UNUSED if part == "all" else self.parts == PARTS[part])
        if limit and len(chosen) > limit:
            chosen = chosen[np.linspace(0, len(chosen) - 1, limit).astype(int)]
        keys = derive_keys(self.store.graphs.content_hashes(chosen), seed)
        examples = WholeGraphs(self.store.graphs, chosen, self.labels)
        return HeldOut(examples, keys, None if self.labels is None else self.labels[chosen])

    def describe(self, split: str | None) -> None:
        counts = ", ".join(f"{(self.parts == part).sum():,} {name}" for name, part in PARTS.items())
        say(f"{self.store}\nSplit: {split}; {counts}")
        for target in self.targets[:12]:
            say(f"Target: {target}")

"""Each graph is coarsened afresh, and each of its levels is to be told from its parent level's expansion."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from graphgpt.data.examples import Sample
from graphgpt.data.graphs import Graphs, offsets
from graphgpt.data.schema import Schema
from graphgpt.generation.expansion.candidates import Expansion
from graphgpt.generation.expansion.coarsening import Level, coarsen, preserved_basis
from graphgpt.generation.expansion.network import DATA_DEVIATION, ExpansionConfig
from graphgpt.hashing import NOISE_LEVEL, SELF_CONDITIONING, derive_keys, item_keys, normals, uniforms
from graphgpt.models.batch import Batch, Collator
from graphgpt.models.encoder import States
from graphgpt.objectives.base import Objective
from graphgpt.tokenization.vocabulary import Vocabulary

_MOST_BASES_KEPT = 100_000


def _as_graphs(levels: list[Level]) -> Graphs:
    nodes, edges = [len(level.parent) for level in levels], [level.edges for level in levels]
    return Graphs.build(Schema(), nodes, list(map(len, edges)), np.concatenate(edges))


def expand_levels(sequences: list[list[Level]], keys: np.ndarray, perturbation: float) -> tuple[Expansion, np.ndarray]:
    """The expansion that leads to each level, and its clean values: 0 for the nodes of a finest level."""
    levels = [level for sequence in sequences for level in sequence]
    fine, coarse = _as_graphs(levels), _as_graphs([level for own in sequences for level in (*own[1:], own[-1])])
    parent = np.concatenate([level.parent + first for level, first in zip(levels, coarse.node_ptr, strict=False)])
    expansion = Expansion.of(coarse, parent, item_keys(keys, offsets(list(map(len, sequences)))), perturbation)
    splits = []
    for own in sequences:
        splits += [np.zeros(len(own[0].parent)), *(2 * np.bincount(finer.parent) - 3 for finer in own[:-1])]
    is_edge = np.isin(expansion.edges @ [len(parent), 1], fine.union_edges() @ [len(parent), 1])
    return expansion, np.concatenate([*splits, 2 * is_edge - 1]).astype(np.float32)


class Refinement(Objective):
    name = "expansion"

    def __init__(self, config: ExpansionConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config = config
        self._bases: dict[int, np.ndarray] = {}

    def _coarsen(self, sample: Sample) -> list[list[Level]]:
        sequences, graphs = [], sample.graphs
        each_ones_edges = np.split(graphs.edges.astype(np.int64), graphs.edge_ptr[1:-1])
        each = zip(each_ones_edges, graphs.node_counts, graphs.content_hashes(), sample.keys, strict=True)
        for edges, nodes, content, key in each:
            basis = self._bases[content] if content in self._bases else preserved_basis(nodes, edges)
            if len(self._bases) < _MOST_BASES_KEPT:
                self._bases[content] = basis
            sequences.append(list(coarsen(edges, basis, key)))
        return sequences

    def collate(self, collator: Collator, sample: Sample) -> Batch:
        config, sequences = self.config, self._coarsen(sample)
        expansion, clean = expand_levels(sequences, sample.keys, config.perturbation)
        nodes, counts = np.diff(expansion.node_ptr), list(map(len, sequences))
        reductions = 1 - nodes / np.roll(nodes, 1)
        reductions[offsets(counts)[:-1]] = 0
        draws = normals(derive_keys(expansion.keys, NOISE_LEVEL), 1)[:, 0]
        sigmas = np.exp(config.noise_mean + config.noise_spread * draws).astype(np.float32)
        sizes = sample.graphs.node_counts.repeat(counts)
        arrays = expansion.inputs(reductions, sizes, config.eigenvectors, config.input_width)
        # In sampling, a finest level's nodes settle on not splitting.
        noisy = np.where(clean == 0, -1, clean) + sigmas[arrays["owner"]] * expansion.noise(0)
        arrays |= {"sigmas": sigmas, "noisy": noisy.astype(np.float32)}
        if uniforms(sample.keys[:1], SELF_CONDITIONING) < 0.5:
            arrays["self_conditioned"] = np.empty(0)
        batch = Batch.of(arrays).with_targets(int(np.count_nonzero(clean[: nodes.sum()])), clean=clean)
        return batch.with_targets(len(expansion.edges))

    @property
    def terms(self) -> dict[str, float]:
        return {"splits": 1.0, "edges": 1.0}

    def forward(self, states: States, batch: Batch) -> Tensor:
        clean, sigma, nodes = batch["clean"], batch["sigmas"][batch["owner"]], len(batch["parent"])
        if self.config.denoiser == "binary":
            losses = F.softplus(-2 * clean * states.outputs)
        else:
            losses = (states.outputs - clean).square() * (sigma**-2 + DATA_DEVIATION**-2)
        losses = losses * clean.abs()
        return torch.stack([losses[:nodes].sum(), losses[nodes:].sum()])

"""Each node's degree, its triangles, and its distance from one node that is drawn for its graph."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphgpt.data.graphs import owners
from graphgpt.data.structure import hops_from, random_nodes, skeleton, triangles
from graphgpt.models.batch import Batch
from graphgpt.models.encoder import EncoderConfig, States, initialise
from graphgpt.objectives.base import Draft, Objective
from graphgpt.tokenization.vocabulary import Vocabulary

_EXACT_UP_TO, _CLASSES = 16, 64


def count_classes(counts: np.ndarray) -> np.ndarray:
    """Small counts have a class each, and then there are four for each doubling. Infinity takes the last."""
    coarse = _EXACT_UP_TO + np.ceil(4 * np.log2(np.maximum(counts, _EXACT_UP_TO) / _EXACT_UP_TO))
    return np.where(np.isinf(counts), _CLASSES - 1, np.minimum(counts, coarse).clip(max=_CLASSES - 2)).astype(np.int64)


class Structure(Objective):
    name = "structure"

    def __init__(self, config: EncoderConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        width = config.hidden_size
        self.counts_head = nn.Linear(width, 2 * _CLASSES)
        self.distance_head = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, _CLASSES))
        self.apply(initialise)

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        graphs, node, packing = draft.sample.graphs, draft.clean.node, draft.packing
        adjacency, sources = skeleton(graphs), random_nodes(graphs, draft.sample.keys)
        facts = np.column_stack([adjacency.sum(axis=1), triangles(adjacency), hops_from(adjacency, sources)])
        # A node is asked at its last visit, where a causal model has seen the most of it.
        place = np.zeros(len(facts), np.int64)
        np.maximum.at(place, node[node >= 0], packing.place[node >= 0])
        classes = np.full((len(packing.position), 3), -100)  # which cross_entropy ignores
        source_places = np.zeros(len(packing.position), np.int64)
        classes[place], source_places[place] = count_classes(facts), place[sources[owners(graphs.node_ptr)]]
        return batch.with_targets(facts.size, structure=classes, source_places=source_places)

    def forward(self, states: States, batch: Batch) -> Tensor:
        rows, source = states.rows, states.rows.index_select(0, batch["source_places"])
        pairs = torch.cat([rows * source, rows + source], dim=1)
        logits = torch.cat([self.counts_head(rows), self.distance_head(pairs)], dim=1).float()
        return F.cross_entropy(logits.view(-1, _CLASSES), batch["structure"].flatten(), reduction="sum")

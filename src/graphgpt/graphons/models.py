"""The study's own encoders, and what each reads of a graph."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import triu
from torch import Tensor, nn

from graphgpt.data.graphs import Graphs
from graphgpt.data.schema import Column, Schema
from graphgpt.graphons.operators import Edges, LowRank, Operator
from graphgpt.models.batch import Batch
from graphgpt.models.encoder import Encoder, EncoderConfig, States
from graphgpt.models.gnn.collator import GnnCollator
from graphgpt.tokenization.tokenizer import GraphTokenizer

_GIN_LAYERS = 3


@dataclass(frozen=True)
class StudyConfig(EncoderConfig):
    model_type = "graphgpt-study"

    kind: str
    inputs: int  # numbers in a node's encoding, or bins of degrees
    rank: int  # the most of any weighted graph; 0 if the graphs have edges


def model_inputs(graph: Operator, encoding: np.ndarray, config: StudyConfig) -> Graphs:
    """A weighted graph reaches the GIN as its two factors, which follow each node's encoding."""
    features, edges = encoding, np.empty((0, 2), np.int32)
    if config.kind == "degree":
        counts = np.histogram(graph.degrees.round(9), config.inputs)[0]
        features = config.inputs * counts[None] / len(graph)
    elif config.kind != "deepsets" and isinstance(graph, Edges):
        edges = np.column_stack(triu(graph.matrix).nonzero())
    elif config.kind != "deepsets" and isinstance(graph, LowRank):
        padding = (0, 0), (0, config.rank - len(graph.weights))
        features = np.hstack([encoding, np.pad(graph.basis * graph.weights, padding), np.pad(graph.basis, padding)])
    if config.kind == "graphgpt":  # which reads the edges alone
        return Graphs.build(Schema(), [len(graph)], [len(edges)], edges)
    schema = Schema((Column("node", "features", real=True, width=features.shape[1]),))
    return Graphs.build(schema, [len(features)], [len(edges)], edges, real={"node": features.astype(np.float32)})


def _mlp(*widths: int) -> nn.Sequential:
    return nn.Sequential(*[part for a, b in pairwise(widths) for part in (nn.Linear(a, b), nn.ReLU(True))][:-1])


def _means(states: Tensor, sizes: list[int]) -> Tensor:
    return torch.stack([own.sum(0) for own in states.split(sizes)]) / states.new_tensor(sizes)[:, None]


class StudyEncoder(Encoder):
    """DeepSets, a GIN on normalised weights, or an MLP on the degree histogram. The objective adds the last layer."""

    config: StudyConfig

    def __init__(self, config: StudyConfig) -> None:
        super().__init__()
        self.config, width = config, config.hidden_size
        depth = {"degree": 0, "deepsets": 1, "gin": _GIN_LAYERS}[config.kind]
        self.layers = nn.ModuleList(_mlp(width if layer else config.inputs, width, width) for layer in range(depth))
        self.epsilon = nn.Parameter(torch.zeros(depth)) if config.kind == "gin" else None
        self.readout = nn.Linear(width if depth else config.inputs, width)

    def _messages(self, states: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
        """A times the states."""
        if not self.config.rank:
            arcs = batch["arcs"][:, : -len(states)]  # without the loops that the collator adds
            shape = (len(states),) * 2
            return torch.sparse_coo_tensor(arcs, states.new_ones(arcs.shape[1]), shape, check_invariants=False) @ states
        left, right = batch["dense"][:, self.config.inputs :].chunk(2, dim=1)
        products = (
            a @ (b.T @ x) for a, b, x in zip(*(rows.split(sizes) for rows in (left, right, states)), strict=True)
        )
        return torch.cat(list(products)) - (left * right).sum(1, keepdim=True) * states

    def _pass_messages(self, states: Tensor, epsilons: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
        scale = self._messages(states.new_ones(len(states), 1), batch, sizes).clamp(min=1).rsqrt()
        for layer, epsilon in zip(self.layers, epsilons, strict=True):
            states = layer((1 + epsilon) * states + scale * self._messages(scale * states, batch, sizes)).relu()
        return states

    def forward(self, batch: Batch) -> States:
        states, sizes = batch["dense"][:, : self.config.inputs], batch["graph"].bincount().tolist()
        if self.config.kind == "deepsets":
            # The last linear map commutes with the mean, and on every node would be most of the work.
            first, activation, last = self.layers[0].children()
            pooled = last(_means(states := activation(first(states)), sizes))
        else:
            states = states if self.epsilon is None else self._pass_messages(states, self.epsilon, batch, sizes)
            pooled = _means(states, sizes)
        return States(states, self.readout(pooled).relu())

    def collator(self, tokenizer: GraphTokenizer) -> GnnCollator:
        return GnnCollator(tokenizer)

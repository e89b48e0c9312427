"""Attribute masking for GNNs (Hu et al. 2020): some nodes, and optionally their edges, lose all their attributes."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphgpt.data.examples import Sample
from graphgpt.data.graphs import owners
from graphgpt.errors import InputError
from graphgpt.hashing import MASK_CELLS, item_keys, uniforms
from graphgpt.models.batch import Batch
from graphgpt.models.encoder import EncoderConfig, RowNames, States
from graphgpt.models.gnn.collator import NodeRows
from graphgpt.models.token_heads import SlotHead
from graphgpt.objectives.base import Draft, Objective
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.vocabulary import MASK, SPECIALS, Role, Vocabulary


class _RoleHead(SlotHead):
    """Predicts the slots of one role, from tokens as the whole vocabulary numbers them."""

    def __init__(self, width: int, vocabulary: Vocabulary, role: Role) -> None:
        if not vocabulary.of_role(role):
            raise InputError(
                f"Masking needs discrete {role} attributes, and the data has none. Try --objective context."
            )
        super().__init__(width, Vocabulary(vocabulary.of_role(role)))
        self.shift = vocabulary.tokens_of(role).start - len(SPECIALS)

    def loss(self, states: Tensor, tokens: Tensor) -> Tensor:
        return self(states, tokens - self.shift).mean(1).sum()


class AttributeMasking(Objective):
    name = "masking"

    def __init__(self, config: EncoderConfig, vocabulary: Vocabulary, share: float = 0.15, edges: bool = False) -> None:
        super().__init__()
        self.share, self.node_slots = share, slice(1, 1 + len(vocabulary.of_role("node")))
        self.node_head = _RoleHead(config.hidden_size, vocabulary, "node")
        self.edge_head = _RoleHead(config.hidden_size, vocabulary, "edge") if edges else None

    def show(self, sample: Sample, sequences: Sequences) -> Sequences:
        assert isinstance(sequences, NodeRows)
        ptr, owner = sequences.ptr, owners(sequences.ptr)
        shuffled = np.argsort(owner + uniforms(item_keys(sample.keys, ptr), MASK_CELLS))
        is_masked = np.zeros(len(owner), bool)
        is_masked[shuffled] = sequences.node - ptr[owner] <= (self.share * sequences.lengths).astype(int)[owner]
        touches = is_masked[sequences.ends].any(axis=1) & (self.edge_head is not None)
        return replace(
            sequences,
            tokens=np.where(is_masked[:, None], MASK, sequences.tokens),
            edge_tokens=np.where(touches[:, None], MASK, sequences.edge_tokens),
        )

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        clean, shown = draft.clean, draft.shown
        assert isinstance(clean, NodeRows) and isinstance(shown, NodeRows)
        nodes, edges = (np.flatnonzero((tokens == MASK).any(axis=1)) for tokens in (shown.tokens, shown.edge_tokens))
        batch = batch.with_targets(len(nodes), masked_nodes=nodes, node_targets=clean.tokens[nodes, self.node_slots])
        if self.edge_head is None:
            return batch
        targets = clean.edge_tokens[edges].astype(np.int64)
        return batch.with_targets(len(edges), masked_ends=clean.ends[edges], edge_targets=targets)

    @property
    def terms(self) -> dict[str, float]:
        return {self.name: 1.0} | ({} if self.edge_head is None else {"edge masking": 1.0})

    def forward(self, states: States, batch: Batch) -> Tensor:
        losses = [self.node_head.loss(states.rows[batch["masked_nodes"]], batch["node_targets"])]
        if self.edge_head is not None:
            losses.append(self.edge_head.loss(states.rows[batch["masked_ends"]].sum(1), batch["edge_targets"]))
        return torch.stack(losses)

    def settings(self) -> dict[str, Any]:
        return {"share": self.share, "edges": self.edge_head is not None}

    def row_names(self) -> RowNames:
        heads = ((name, head) for name, head in self.named_children() if isinstance(head, _RoleHead))
        return {f"{owner}.{name}": rows for owner, head in heads for name, rows in head.row_names().items()}

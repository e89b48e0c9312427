"""The plain way to do it, for ratios within one run: NetworkX walks, and transformers' Llama on padded batches.

It follows the paper's method with ordinary library calls. It is not the official code, whose tokenizer is
about three times slower than the walk alone.
"""

import random

import networkx as nx
import numpy as np
import torch
from torch import nn
from transformers import LlamaConfig, LlamaModel
from walks import walk

from graphgpt.models.config import SIZES

VOCABULARY, SLOTS, SCOPE = 756, 13, 512  # of the paper's molecule models
PAD, MASK, EOS, FIRST_INDEX = 0, 1, 19, 22
FIRST_ATOM_IDS = np.array([566, 685, 690, 702, 714, 724, 730, 736, 738])
FIRST_BOND_IDS, NO_BOND = np.array([743, 748, 754]), [740, 741, 742]


def to_networkx(data):
    graph = nx.Graph()
    graph.add_nodes_from(range(data.num_nodes))
    graph.add_edges_from((u, v, {"arc": arc}) for arc, (u, v) in enumerate(data.edge_index.T.tolist()))
    return graph


def molecule_rows(data, graph):
    atoms, bonds = data.x.numpy() + FIRST_ATOM_IDS, data.edge_attr.numpy() + FIRST_BOND_IDS
    rows, ranks, shift, previous = [], {}, random.randrange(SCOPE), None
    for node in walk(graph):
        index = FIRST_INDEX + (shift + ranks.setdefault(node, len(ranks))) % SCOPE
        bond = bonds[graph.edges[previous, node]["arc"]] if graph.has_edge(previous, node) else NO_BOND
        rows.append([index, *atoms[node], *bond])
        previous = node
    return torch.tensor([*rows, [EOS] * SLOTS])


class MaskedLlama(nn.Module):
    def __init__(self, size, attention_dropout):
        super().__init__()
        width, layers, heads, ratio = SIZES[size]
        config = LlamaConfig(
            vocab_size=VOCABULARY,
            hidden_size=width,
            intermediate_size=ratio * width,
            num_hidden_layers=layers,
            num_attention_heads=heads,
            hidden_act="gelu",
            attention_dropout=attention_dropout,
            is_causal=False,
            use_cache=False,
        )
        self.llama = LlamaModel(config)
        self.to_slots = nn.Linear(width, SLOTS * width, bias=False)
        self.to_tokens = nn.Linear(width, VOCABULARY, bias=False)

    def forward(self, tokens):
        hidden = (torch.rand_like(tokens, dtype=torch.float) < torch.rand(len(tokens), 1, 1).to(tokens.device)) & (
            tokens != PAD
        )
        rows = self.llama.embed_tokens(tokens.masked_fill(hidden, MASK)).sum(2)
        states = self.llama(inputs_embeds=rows, attention_mask=tokens[..., 0] != PAD).last_hidden_state
        slots = self.to_slots(states).unflatten(-1, (SLOTS, -1))
        return nn.functional.cross_entropy(self.to_tokens(slots[hidden]), tokens[hidden])


def training_step(store, size, batch_size, attention_dropout, device):
    """A function that takes one SMTP step. Molecules are converted to NetworkX ahead of time, off the clock."""
    molecules = [(data, to_networkx(data)) for data in map(store.__getitem__, range(min(len(store), 4000)))]
    model = MaskedLlama(size, attention_dropout).to(device).train()
    optimiser = torch.optim.AdamW(model.parameters(), 3e-4)

    def step():
        rows = [molecule_rows(*molecule) for molecule in random.sample(molecules, batch_size)]
        tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        tokens = nn.functional.pad(tokens, (0, 0, 0, -tokens.shape[1] % 8))
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = model(tokens.to(device))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    return step

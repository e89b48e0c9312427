"""Structural similarity: the cosine of two graphs' states is to be that of their Weisfeiler-Lehman subtree counts.

Hu et al. (2020) propose predicting a similarity, and give no method. This choice is ours.
"""

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional as F

from graphgpt.data.colours import refine_colours
from graphgpt.data.graphs import Graphs, owners
from graphgpt.models.batch import Batch
from graphgpt.models.encoder import EncoderConfig, States
from graphgpt.objectives.base import Draft, Objective
from graphgpt.tokenization.vocabulary import Vocabulary

_ROUNDS = 3


def subtree_similarities(graphs: Graphs) -> np.ndarray:
    colours = np.unique(np.concatenate(list(refine_colours(graphs, _ROUNDS))), return_inverse=True)[1]
    counts = csr_array((np.ones(len(colours)), (np.tile(owners(graphs.node_ptr), _ROUNDS + 1), colours)))
    products = (counts @ counts.T).toarray()
    return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))


class Similarity(Objective):
    name = "similarity"

    def __init__(self, config: EncoderConfig, vocabulary: Vocabulary) -> None:
        super().__init__()

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        targets = subtree_similarities(draft.sample.graphs).astype(np.float32)
        return batch.with_targets(targets.size - len(targets), similarities=targets)

    def forward(self, states: States, batch: Batch) -> Tensor:
        vectors = F.normalize(states.outputs.float())
        return (vectors @ vectors.T - batch["similarities"]).square().sum()

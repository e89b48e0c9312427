"""Learning from 3D coordinates. They are shown in training only, so that predictions need none."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphgpt.data.examples import Sample
from graphgpt.data.geometry import in_own_frames
from graphgpt.data.graphs import owners
from graphgpt.hashing import NOISE, SHOWN_ATOMS, SHOWN_SHARE, derive_keys, item_keys, normals, uniforms
from graphgpt.models.batch import Batch
from graphgpt.models.encoder import EncoderConfig, States, initialise
from graphgpt.objectives.base import Draft, Objective
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.vocabulary import Vocabulary


def clean_coordinates(sample: Sample, sequences: Sequences) -> np.ndarray:
    """For each node, in the frame of its walk's first atoms; NaN in a graph that has none."""
    graphs = sample.graphs
    if not graphs.positions.shape[1]:
        return np.full((graphs.node_ptr[-1], 3), np.nan, np.float32)
    return in_own_frames(graphs.positions, graphs.node_ptr, sequences.node[sequences.first])


def _for_rows(values: np.ndarray, sequences: Sequences) -> np.ndarray:
    return np.where(sequences.node[:, None] >= 0, values[sequences.node], np.nan).astype(np.float32)


def _show(sample: Sample, sequences: Sequences, shares: np.ndarray, deviation: float) -> Sequences:
    """With noisy coordinates for each graph's share of its atoms, the same at every visit."""
    node_ptr = sample.graphs.node_ptr
    keys = item_keys(sample.keys, node_ptr)
    noise = normals(derive_keys(keys, NOISE), 3)
    is_shown = uniforms(keys, SHOWN_ATOMS) < shares[owners(node_ptr)]
    noisy = np.where(is_shown[:, None], clean_coordinates(sample, sequences) + deviation * noise, np.nan)
    return replace(sequences, coordinates=_for_rows(noisy, sequences))


class MaskedPositions(Objective):
    """Each example hides its own share of its atoms' positions, which are predicted as a bin on each axis."""

    name = "positions"

    def __init__(
        self, config: EncoderConfig, vocabulary: Vocabulary, extent: float, bins: int = 256, noise: float = 0.2
    ) -> None:
        """The bins divide [-extent, extent], and the outer two take what lies beyond."""
        super().__init__()
        self.extent, self.bins, self.noise = extent, bins, noise
        self.position_head = nn.Linear(config.hidden_size, 3 * bins)
        self.apply(initialise)

    def show(self, sample: Sample, sequences: Sequences) -> Sequences:
        return _show(sample, sequences, uniforms(sample.keys, SHOWN_SHARE), self.noise)

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        assert draft.shown.coordinates is not None
        clean = _for_rows(clean_coordinates(draft.sample, draft.clean), draft.clean)
        is_asked = draft.clean.first & np.isnan(draft.shown.coordinates[:, 0]) & ~np.isnan(clean[:, 0])
        # Zero, which the frame makes exact for some atoms, lies in the middle of a bin.
        bins = np.rint(np.nan_to_num(clean) / (2 * self.extent) * self.bins) + self.bins // 2
        return batch.with_targets(
            3 * int(is_asked.sum()),
            position_bins=draft.packing.spread(bins.clip(0, self.bins - 1).astype(np.int64)),
            position_weights=draft.packing.spread(is_asked.astype(np.float32)),
        )

    def forward(self, states: States, batch: Batch) -> Tensor:
        logits = self.position_head(states.rows).float().view(-1, self.bins)
        losses = F.cross_entropy(logits, batch["position_bins"].flatten(), reduction="none")
        return (losses.view(-1, 3).sum(1) * batch["position_weights"]).sum()

    def settings(self) -> dict[str, Any]:
        return {"extent": self.extent, "bins": self.bins, "noise": self.noise}


class Denoising(Objective):
    """Some examples show all their atoms, displaced, and each atom's displacement is predicted.

    The prediction is a weighted sum of the unit vectors to the other atoms, and so turns with the molecule.
    """

    name = "denoising"
    _HEADS, _HEAD_WIDTH = 4, 16

    def __init__(self, config: EncoderConfig, vocabulary: Vocabulary, shown: float = 0.6, noise: float = 0.35) -> None:
        super().__init__()
        self.shown, self.noise = shown, noise
        self.pair_head = nn.Linear(config.hidden_size, self._HEADS * (2 * self._HEAD_WIDTH + 1))
        self.by_distance = nn.Sequential(nn.Linear(1, 32), nn.SiLU(), nn.Linear(32, 2 * self._HEADS))
        initialise(self.pair_head)

    def show(self, sample: Sample, sequences: Sequences) -> Sequences:
        return _show(sample, sequences, uniforms(sample.keys, SHOWN_SHARE) < self.shown, self.noise)

    def add_targets(self, batch: Batch, draft: Draft) -> Batch:
        noise = draft.shown.coordinates - _for_rows(clean_coordinates(draft.sample, draft.clean), draft.clean)
        is_atom = draft.clean.first & ~np.isnan(noise[:, 0])
        spread = draft.packing.spread
        return batch.with_targets(
            int(is_atom.sum()), noise=spread(np.nan_to_num(noise) / self.noise), is_atom=spread(is_atom)
        )

    def _displacements(self, features: Tensor, points: Tensor, molecule: Tensor) -> Tensor:
        """For one block of lines. `molecule` is equal for the atoms of one, and unique for other rows."""
        query, key, value = features.unflatten(2, (self._HEADS, -1)).split(self._HEAD_WIDTH, dim=3)
        offsets = points[:, :, None] - points[:, None]
        distances = offsets.norm(dim=3, keepdim=True)
        bias, push = self.by_distance(distances.to(self.pair_head.weight.dtype)).float().chunk(2, dim=3)
        scores = torch.einsum("lihd,ljhd->lijh", query, key) / self._HEAD_WIDTH**0.5 + bias
        attention = scores.masked_fill((molecule[:, :, None] != molecule[:, None])[..., None], -torch.inf).softmax(2)
        pulls = (attention * (value[:, None, ..., 0] + push)).sum(3, keepdim=True)
        return (pulls * offsets / distances.clamp(min=1e-3)).sum(2).flatten(0, 1)

    def forward(self, states: States, batch: Batch) -> Tensor:
        is_atom, noise = batch["is_atom"], batch["noise"]
        row = torch.arange(len(states.rows), device=states.rows.device)
        molecule = torch.where(is_atom, row - batch["position"], -1 - row)
        per_row = self.pair_head(states.rows).float(), batch["coordinates"].nan_to_num(0.0), molecule
        sizes = [lines * width for lines, width in batch.blocks]
        blocks = zip(batch.blocks, *(values.split(sizes) for values in per_row), strict=True)
        predicted = torch.cat(
            [self._displacements(*(x.unflatten(0, shape) for x in parts)) for shape, *parts in blocks]
        )
        losses = (predicted - noise).abs().mean(1) + 1 - F.cosine_similarity(predicted, noise, dim=1, eps=1e-3)
        return (losses * is_atom).sum()

    def settings(self) -> dict[str, Any]:
        return {"shown": self.shown, "noise": self.noise}

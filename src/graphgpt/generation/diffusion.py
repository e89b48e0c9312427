"""Sampling from a masked-token model: all rows start masked, and each step reveals some of their cells.

A step draws a whole candidate from the model's marginals, from left to right under the grammar, and keeps the
cells that it trusts most. As in training, a value appears at all of its visits at once.
"""

import numpy as np
import torch
from torch import Tensor

from graphgpt.data.graphs import offsets
from graphgpt.generation.canvas import Canvas, Drafts, noisy_scores
from graphgpt.generation.grammar import Rules
from graphgpt.models.batch import Collator
from graphgpt.models.encoder import Encoder
from graphgpt.models.token_heads import TokenHead
from graphgpt.options import DecodingOptions
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.vocabulary import EOS, MASK, SPECIALS

STEPS = 32


def _confidence(logits: Tensor, classes: Tensor, order: str, generator: torch.Generator) -> Tensor:
    if order == "random":
        return torch.rand(len(logits), generator=generator, device=logits.device)
    probabilities = logits.softmax(1)
    if order == "maskgit":
        return probabilities.gather(1, classes[:, None])[:, 0]
    if order == "margin":
        return -probabilities.topk(2).values.diff()[:, 0]
    return -torch.special.entr(probabilities).sum(1)


def _first_with_the_same(*keys: np.ndarray) -> np.ndarray:
    codes = np.ravel_multi_index(keys, [key.max() + 1 for key in keys])
    _, first, group = np.unique(codes, return_index=True, return_inverse=True)
    return first[group]


def _leading_rows(tokens: np.ndarray, samples: np.ndarray, rules: Rules) -> np.ndarray:
    """For each cell, the first row that is about the same node or, for a step's cells, the same pair of nodes."""
    node = _first_with_the_same(samples, *tokens[:, : rules.node_slot].T)
    pair = _first_with_the_same(*np.sort([node, np.roll(node, 1)], axis=0))
    return np.where(np.arange(tokens.shape[1]) < rules.step_slot, node[:, None], pair[:, None])


def _most_trusted(confidence: np.ndarray, samples: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """For each sample, that share of its cells. Counts are rounded at random, so that none runs ahead."""
    counts = np.bincount(samples)
    order = np.lexsort((-confidence, samples))
    rank = np.arange(len(order)) - offsets(counts)[samples[order]]
    return order[rank < np.floor(share * counts + rng.random(len(counts)))[samples[order]]]


def unmask(
    encoder: Encoder,
    collator: Collator,
    head: TokenHead,
    drafts: Drafts,
    rules: Rules,
    options: DecodingOptions,
    generator: torch.Generator,
) -> Canvas:
    """The drafts, filled in. Each has exactly its `rows`, unless the grammar ends it sooner."""
    grid, device = drafts.tokens.copy(), generator.device
    grid[np.arange(len(grid)), drafts.rows - 1] = EOS
    samples, rows = np.nonzero(np.arange(grid.shape[1]) < drafts.rows[:, None])
    unknown, rng = np.full(len(rows), -1), np.random.default_rng(generator.initial_seed())
    for steps_left in range(options.steps or STEPS, 0, -1):
        known = grid[samples, rows]
        batch, packing = collator.pack(Sequences(known, offsets(drafts.rows), unknown, unknown, unknown >= 0))
        states = encoder(batch.to(device)).rows[torch.from_numpy(packing.place).to(device)]
        logits = [head.logits(states, slot) for slot in range(rules.graph_slot)]
        logits[0][:, EOS] = -1e9  # the length is settled
        canvas = Canvas(drafts._replace(tokens=grid), rules, options.constraints)
        is_open = rows < drafts.rows[samples] - 1
        scores = torch.cat([noisy_scores(own, options, generator) for own in logits], dim=1)
        canvas.fill(samples[is_open], rows[is_open], 0, scores[torch.from_numpy(is_open).to(device)])
        if steps_left == 1:
            break

        drawn = canvas.tokens[samples, rows]
        classes = np.where(drawn < len(SPECIALS), drawn, drawn - rules.starts[:-1] + len(SPECIALS))
        chosen = torch.from_numpy(classes).to(device).unbind(1)
        trust = [_confidence(*slot, options.order, generator) for slot in zip(logits, chosen, strict=False)]
        leaders, is_shown = _leading_rows(drawn, samples, rules), known != MASK
        row, slot = np.nonzero(~is_shown & (leaders == np.arange(len(rows))[:, None]) & (drawn != EOS))
        best = _most_trusted(torch.stack(trust, 1).cpu().numpy()[row, slot], samples[row], 1 / steps_left, rng)
        is_shown[row[best], slot[best]] = True
        is_shown |= np.take_along_axis(is_shown, leaders, axis=0)
        grid[samples, rows] = np.where(is_shown & (drawn != EOS), drawn, known)
    return canvas

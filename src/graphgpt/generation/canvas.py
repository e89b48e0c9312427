"""The rows of a batch of samples while they are filled in, each cell with the best token that the grammar allows."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphgpt.generation.grammar import Rules, advance, allows, put_in_order, settled_token
from graphgpt.generation.walks import EDGE, NODE, WALK, Walk
from graphgpt.jit import helper, kernel
from graphgpt.options import DecodingOptions
from graphgpt.tokenization.vocabulary import EOS, GRAPH, MASK, SPECIALS

_SHARED = len(SPECIALS)
_SECONDS_A_ROW = 5e-4  # uncompiled
_LAST_RESORT = 1e4  # taken from the scores that top-k or top-p exclude, since the grammar may allow no other


class Drafts(NamedTuple):
    """What is fixed of each sample before it is drawn."""

    tokens: np.ndarray  # (samples, rows, slots); <mask> where free
    given: np.ndarray  # first rows that stay as they are; later tokens stay if the grammar allows
    rows: np.ndarray  # the most that it may have, with <eos>
    nodes: np.ndarray  # 0 for any number


def noisy_scores(logits: Tensor, options: DecodingOptions, generator: torch.Generator) -> Tensor:
    """Scores whose largest is a draw from the softmax, among all tokens or any allowed set: the Gumbel trick."""
    if options.temperature == 0:
        return logits
    scores = logits / (options.temperature or 1)
    if options.top_k or options.top_p < 1:
        ranked, order = scores.softmax(1).sort(1, descending=True)
        is_out = ranked.cumsum(1) - ranked >= options.top_p
        is_out[:, options.top_k or ranked.shape[1] :] = True
        scores = scores - _LAST_RESORT * is_out.scatter(1, order, is_out)
    draws = torch.rand(scores.shape, generator=generator, device=scores.device).clamp(min=1e-12)
    return scores - (-draws.log()).log()


@helper
def _choose(walk: Walk, rules: Rules, row: int, slot: int, scores: np.ndarray, constrained: bool) -> None:
    cells, settled = walk.tokens[row], settled_token(walk, rules, row, slot) if constrained else -1
    if settled >= 0:
        cells[slot] = settled
        return
    lead = cells[0]  # the high token of an index, which `put_in_order` may change
    for _ in range(len(scores) + 1):
        if cells[slot] == MASK:
            best = scores.argmax()
            cells[slot], scores[best] = best if best < _SHARED else best - _SHARED + rules.starts[slot], -np.inf
        if not constrained:
            return
        put_in_order(walk, rules, row, slot)
        if allows(walk, rules, row, slot):
            return
        cells[0], cells[slot] = lead, MASK
    cells[0] = EOS  # nothing can follow


@kernel
def _fill(
    canvas: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    rules: Rules,
    samples: np.ndarray,
    rows: np.ndarray,
    first_slot: int,
    scores: np.ndarray,
    constrained: bool,
) -> None:
    states, nodes, edges, tokens = canvas
    for i in range(len(samples)):
        sample, row = samples[i], rows[i]
        walk = Walk(states[sample], nodes[sample], edges[sample], tokens[sample])
        slot, start = first_slot, 0
        while start < scores.shape[1] and not walk.state.has_ended and walk.tokens[row, 0] != GRAPH:
            stop = start + _SHARED + rules.starts[slot + 1] - rules.starts[slot]
            if row >= walk.state.given:
                _choose(walk, rules, row, slot, scores[i, start:stop], constrained)
            if walk.tokens[row, 0] == EOS:
                walk.state.has_ended = True
                walk.tokens[row:] = EOS
            elif constrained:
                advance(walk, rules, row, slot)
            slot, start = slot + 1, stop


def expect_rows(count: float) -> None:
    """A job that will fill so many rows need not try the grammar uncompiled first."""
    if count * _SECONDS_A_ROW > _fill.patience:
        _fill.patience = 0


class Canvas:
    def __init__(self, drafts: Drafts, rules: Rules, constrained: bool) -> None:
        self.tokens, self.rules, self.constrained = drafts.tokens.copy(), rules, constrained
        self.states = np.zeros(len(self.tokens), WALK)
        self.states["given"], self.states["rows"], self.states["wanted"] = drafts.given, drafts.rows, drafts.nodes
        self.nodes, self.edges = (np.zeros(self.tokens.shape[:2], kind) for kind in (NODE, EDGE))

    def fill(self, samples: np.ndarray, rows: np.ndarray, first_slot: int, scores: Tensor) -> None:
        """Chooses the cells of these rows, in order, in as many slots as `scores` has side by side."""
        arrays = self.states, self.nodes, self.edges, self.tokens
        _fill(arrays, self.rules, samples, rows, first_slot, scores.float().cpu().numpy(), self.constrained)

    @property
    def has_open_site(self) -> np.ndarray:
        return (self.nodes["is_given"] * self.nodes["links"]).max(axis=1) > 0

    @property
    def has_ended(self) -> np.ndarray:
        return self.states["has_ended"] > 0

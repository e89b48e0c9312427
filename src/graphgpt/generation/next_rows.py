"""Sampling from a next-token model: row by row, and within a row slot by slot."""

import numpy as np
import torch

from graphgpt.generation.canvas import Canvas, Drafts, noisy_scores
from graphgpt.generation.grammar import Rules
from graphgpt.models.prefixes import PrefixReader
from graphgpt.models.token_heads import TokenHead
from graphgpt.options import DecodingOptions
from graphgpt.tokenization.vocabulary import SPECIALS

_SHARE_STILL_RUNNING = 0.75  # below this, dropping the ended samples earns back the copying of the cache


def sample_rows(
    read: PrefixReader,
    head: TokenHead,
    drafts: Drafts,
    rules: Rules,
    options: DecodingOptions,
    generator: torch.Generator,
) -> Canvas:
    """The drafts, filled in up to each one's `<eos>` or last row."""
    canvas, running = Canvas(drafts, rules, options.constraints), np.arange(len(drafts.tokens))
    # No state predicts the first row. Where the grammar refuses the draft's, any other token is as good.
    widths = len(SPECIALS) + np.diff(rules.starts)[: rules.graph_slot]
    anything = torch.rand(len(running), int(widths.sum()), generator=generator, device=generator.device)
    canvas.fill(running, np.zeros_like(running), 0, anything)
    tokens = torch.from_numpy(canvas.tokens[:, :1]).to(generator.device)
    for row in range(1, canvas.tokens.shape[1]):
        states, rows = read(tokens), np.full_like(running, row)
        for slot in range(rules.graph_slot):
            earlier = torch.from_numpy(canvas.tokens[running, row, :slot]).to(generator.device)
            canvas.fill(running, rows, slot, noisy_scores(head.logits(states, slot, earlier), options, generator))
        tokens = torch.cat([tokens, torch.from_numpy(canvas.tokens[running, row, None]).to(generator.device)], dim=1)
        going_on = np.flatnonzero(~canvas.has_ended[running])
        if not len(going_on):
            break
        if len(going_on) < _SHARE_STILL_RUNNING * len(running):
            running, kept = running[going_on], torch.from_numpy(going_on).to(generator.device)
            tokens = tokens[kept]
            read.keep(kept)
    return canvas

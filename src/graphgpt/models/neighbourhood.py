"""Which rows may attend to which, worked out from the tokens that the model sees and from nothing else.

Rows with the same visible index are one node, and consecutive nodes of a walk are adjacent unless a jump is
visible between them. A masked token therefore changes nothing by what it hides. Each link is dated by the row
that reveals it, so that under a causal mask a row knows only the links of its own prefix.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from graphgpt.models.config import TransformerConfig
from graphgpt.tokenization.packing import Blocks
from graphgpt.tokenization.vocabulary import EOS, GRAPH, PAD, SPECIALS


class Structure(NamedTuple):
    masks: list[Tensor]  # for each block, (lines, 1 or heads, width, width); true where attention is allowed
    first_visit: Tensor  # true in one row for each node whose index is visible


class _Rows(NamedTuple):
    """What the tokens say of each row. A unit is a run of rows about one visit or one step."""

    unit: Tensor  # the unit's first row
    node: Tensor  # the unit's node index, or -1
    on_node: Tensor
    in_walk: Tensor
    sees_all: Tensor


def _latest(flags: Tensor) -> Tensor:
    """For each row, the last flagged row up to it, or -1."""
    return torch.where(flags, torch.arange(len(flags), device=flags.device), -1).cummax(0).values


def _read_rows(tokens: Tensor, position: Tensor, config: TransformerConfig) -> _Rows:
    row, lead, first_ids = torch.arange(len(tokens), device=tokens.device), tokens[:, 0], config.first_ids
    is_eos = (tokens == EOS).any(1)
    is_graph = (lead == GRAPH) | (lead >= first_ids["graph"])
    in_walk = (_latest(is_eos) < row - position) & ~is_graph
    sees_all = is_eos | is_graph
    if config.layout != "prolonged":
        unit, on_node, low, high = row, (lead != PAD) & ~sees_all, tokens[:, config.index_slots - 1], lead
    else:
        # The high token of a two-token index counts with the step, and a masked token with the one before it.
        is_index = (lead >= first_ids["index"]) & (lead < first_ids["node"])
        of_node = (lead >= first_ids["index"]) & (lead < first_ids["step"])
        on_node = of_node[_latest((lead >= len(SPECIALS)) | sees_all | (position == 0))]
        unit = _latest(is_index | (on_node != on_node.roll(1)) | (position == 0) | sees_all | sees_all.roll(1))
        low = torch.where(is_index, lead, PAD)[unit]
        before = torch.where(position > 0, lead.roll(1), PAD)
        high = low if config.index_slots == 1 else torch.where(before < first_ids["index"], before, PAD)[unit]
    visible = on_node & (low >= len(SPECIALS)) & (high >= len(SPECIALS))
    return _Rows(unit, torch.where(visible, high * config.vocab_size + low, -1), on_node, in_walk, sees_all)


def _links(tokens: Tensor, position: Tensor, rows: _Rows, config: TransformerConfig) -> Tensor:
    """For each row, how far back lie the two rows that it shows to be its neighbours; 0 for none."""
    row = torch.arange(len(tokens), device=tokens.device)
    touches_step = (position > 0) & rows.in_walk & rows.in_walk.roll(1) & ~(rows.on_node & rows.on_node.roll(1))
    is_jump = torch.stack([tokens == jump for jump in config.jump_tokens]).any(0).any(1)
    previous = _latest(rows.on_node)[(rows.unit - 1).clamp(min=0)]
    follows = rows.on_node & rows.in_walk & (previous >= row - position) & (_latest(is_jump) <= previous)
    return torch.stack([touches_step.long(), torch.where(follows, row - previous, 0)], dim=1)


def _neighbours(group: Tensor, links: Tensor, causal: bool) -> Tensor:
    """`group` is (lines, width): for each row, the first row of its node or step."""
    lines, width = group.shape
    column = torch.arange(width, device=group.device)
    other = group.gather(1, (column[:, None] - links.view(lines, width, 2)).flatten(1))
    pairs = group.repeat_interleave(2, dim=1) * width + other
    dates = column.int().repeat_interleave(2).expand(lines, -1)
    never = torch.full((lines, width * width), width, dtype=torch.int32, device=group.device)
    revealed = never.scatter_reduce(1, pairs, dates, "amin").view(lines, width, width)
    revealed = torch.minimum(revealed, revealed.mT)
    by_row = revealed.gather(1, group[:, :, None].expand(-1, -1, width))
    known = by_row <= column[:, None] if causal else by_row < width
    return known.gather(2, group[:, None, :].expand(-1, width, -1))


def _identities(rows: _Rows, sequence: Tensor) -> Tensor:
    """Equal for the rows of one node or step."""
    return torch.where(rows.node >= 0, rows.node * len(sequence) + sequence, -1 - rows.unit)


def _for_half_of_the_heads(near: Tensor, config: TransformerConfig) -> Tensor:
    heads = torch.arange(config.num_attention_heads, device=near.device)
    return near[:, None] | (heads >= config.num_attention_heads // 2)[:, None, None]


def read_structure(tokens: Tensor, position: Tensor, blocks: Blocks, config: TransformerConfig) -> Structure:
    rows = _read_rows(tokens, position, config)
    sequence = torch.arange(len(tokens), device=tokens.device) - position
    per_row = sequence, _identities(rows, sequence), rows.sees_all, _links(tokens, position, rows, config)
    sizes = [lines * width for lines, width in blocks]
    masks, leads_group = [], []
    for (lines, width), *parts in zip(blocks, *(values.split(sizes) for values in per_row), strict=True):
        in_sequence, same = (ids.view(lines, width, 1) == ids.view(lines, 1, width) for ids in parts[:2])
        group = same.view(torch.uint8).max(2).indices
        leads_group.append((group == torch.arange(width, device=group.device)).flatten())
        mask = (in_sequence.tril() if config.causal else in_sequence)[:, None]
        if config.neighbourhood:
            near = _neighbours(group, parts[3], config.causal) | same | parts[2].view(lines, width, 1)
            mask = mask & _for_half_of_the_heads(near, config)
        masks.append(mask)
    return Structure(masks, torch.cat(leads_group) & (rows.node >= 0))


def newest_row_mask(tokens: Tensor, config: TransformerConfig) -> Tensor | None:
    """The last row of the causal masks of (sequences, rows, slots) tokens, in time linear in the rows."""
    if not config.neighbourhood:
        return None
    flat, width = tokens.flatten(0, 1), tokens.shape[1]
    row = torch.arange(len(flat), device=tokens.device)
    rows = _read_rows(flat, row % width, config)
    identity = _identities(rows, row - row % width).view(-1, width)
    others = identity.flatten()[row[:, None] - _links(flat, row % width, rows, config)].view(-1, width, 2)
    is_same = identity == identity[:, -1:]
    neighbours = torch.cat([others[is_same].flatten(), identity[(others == identity[:, -1:, None]).any(2)]])
    near = is_same | torch.isin(identity, neighbours) | rows.sees_all.view(-1, width)[:, -1:]
    return _for_half_of_the_heads(near[:, None], config)

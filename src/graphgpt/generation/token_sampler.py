"""From a request to samples, for a transformer that was pre-trained on next or masked tokens."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from graphgpt.errors import InputError
from graphgpt.generation.canvas import Drafts, expect_rows
from graphgpt.generation.diffusion import STEPS, unmask
from graphgpt.generation.grammar import rules_of
from graphgpt.generation.next_rows import sample_rows
from graphgpt.generation.outlines import Outlines
from graphgpt.generation.samples import Samples
from graphgpt.generation.scaffolds import Scaffold
from graphgpt.models.prefixes import CachedReader, PrefixReader
from graphgpt.models.token_heads import TokenHead
from graphgpt.models.transformer import Transformer
from graphgpt.options import DecodingOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import MASK, PAD

_CACHED_NUMBERS = {"cpu": 2**26, "cuda": 2**31}
_UNMASKED_ROWS = {"cpu": 4096, "cuda": 2**17}
_ROOM = 3  # times the rows that training graphs of the size had, which a next-token sample may take


def why_it_cannot_generate(tokenizer: GraphTokenizer) -> str | None:
    options = tokenizer.options
    if options.layout != "short":
        return f"it has --layout {options.layout}. Pre-train one with the short layout"
    if options.reindex == "random":
        return "with --reindex random its new nodes come in no order. Pre-train one with cyclic or normal"
    if dense := [column.name for columns in tokenizer.coder.dense.values() for column in columns]:
        return f"it reads {dense[0]!r} as real numbers and never predicts them. Pre-train one with --continuous"
    return None


@dataclass(frozen=True)
class TokenSampler:
    transformer: Transformer
    head: TokenHead
    tokenizer: GraphTokenizer
    outlines: Outlines
    options: DecodingOptions
    scaffold: Scaffold | None = None
    reader: type[PrefixReader] = CachedReader

    def batches(self, nodes: np.ndarray, seed: int) -> Iterator[Samples]:
        """A sample for each entry of `nodes`, with that many nodes unless it is 0."""
        self._check(nodes)
        config, device, rng = self.transformer.config, self.transformer.norm.weight.device, np.random.default_rng(seed)
        rules, collator = rules_of(self.tokenizer, self.outlines), self.transformer.collator(self.tokenizer)
        rows = max(self.outlines.rows.mean(), self._rows_a_node * nodes.max())
        cached = _CACHED_NUMBERS[device.type] / (2 * config.num_hidden_layers * config.hidden_size * _ROOM)
        size = max(1, int((cached if config.causal else _UNMASKED_ROWS[device.type]) / rows))
        expect_rows(len(nodes) * rows * (1 if config.causal else self.options.steps or STEPS))
        for start in range(0, len(nodes), size):
            drafts = self._drafts(nodes[start : start + size], rng)
            request = drafts, rules, self.options, torch.Generator(device).manual_seed(int(rng.integers(2**63)))
            if config.causal:
                canvas = sample_rows(self.reader(self.transformer), self.head, *request)
            else:
                canvas = unmask(self.transformer, collator, self.head, *request)
            samples = Samples.decode(canvas.tokens, nodes[start : start + size], self.tokenizer)
            unmet = np.flatnonzero(canvas.has_open_site).tolist()
            yield samples.rejecting(dict.fromkeys(unmet, "the scaffold did not grow at every site"))

    @property
    def _begun(self) -> int:
        return self.scaffold.nodes if self.scaffold else 0

    @property
    def _rows_a_node(self) -> float:
        return float(self.outlines.rows.sum() / self.outlines.nodes.sum())

    def _check(self, nodes: np.ndarray) -> None:
        self.outlines.check_walks(self.tokenizer, self.transformer.config.max_rows)
        most = min(self.tokenizer.scope, int(self.transformer.config.max_rows / self._rows_a_node))
        if nodes.max() > most:
            raise InputError(
                f"--nodes {nodes.max():,} is too many: this model's --scope and --max-rows allow {most:,}."
            )
        if nodes.any() and not self.options.constraints:
            raise InputError("--nodes is a constraint, and cannot be met with --no-constraints.")
        if self.scaffold and (needed := self.scaffold.least_nodes) > (least := nodes.min() or most):
            raise InputError(f"Completing --scaffold takes {needed:,} nodes, and a sample may have only {least:,}.")
        if self.transformer.config.causal and (self.options.steps or self.options.order != "random"):
            raise InputError("--steps and --order are for SMTP models. An NTP model adds one row at a time.")

    def _like(self, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each sample, a training graph of the nearest size, or any that is larger than the scaffold."""
        sizes, chosen = self.outlines.nodes, np.empty(len(nodes), int)
        for wanted in np.unique(nodes):
            misfit = abs(sizes - wanted) if wanted else np.maximum(self._begun + 1 - sizes, 0)
            chosen[nodes == wanted] = rng.choice(np.flatnonzero(misfit == misfit.min()), (nodes == wanted).sum())
        return chosen

    def _drafts(self, nodes: np.ndarray, rng: np.random.Generator) -> Drafts:
        like, config = self._like(nodes, rng), self.transformer.config
        begun, sizes = self._begun, self.outlines.nodes[like]
        missing, given = np.where(nodes, nodes - begun, np.maximum(sizes - begun, 1)), np.zeros(len(nodes), int)
        walks, travel = None, 0 * given
        if self.scaffold:
            walks, sites, travel = self.scaffold.walks(missing, rng)
            missing, given = np.maximum(missing, sites), walks.lengths - 1
        usual = np.rint(missing * (self.outlines.rows[like] - 1) / np.maximum(sizes, 1)).astype(int)
        rows = given + travel + np.maximum(usual, missing) + 1
        if config.causal:
            rows[:] = min(_ROOM * max(rows.max(), self.outlines.rows.max()), config.max_rows)
        else:  # the rows are fixed, so the nodes that fill them must be too
            nodes = begun + missing
        rows = np.maximum(rows, given + 1)
        tokens = np.full((len(nodes), rows.max(), config.slots), MASK, np.int64)
        tokens[..., self.tokenizer.vocabulary.columns["graph"]] = PAD
        tokens[:, 0] = self.outlines.openings[like]
        for sample, walk in enumerate(walks or ()):
            tokens[sample, : given[sample]] = walk[:-1]
        return Drafts(tokens, given, rows, nodes)

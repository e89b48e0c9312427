"""Which models generate, and how each is asked."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from graphgpt.console import progress
from graphgpt.errors import InputError
from graphgpt.generation.expansion.growth import MAX_NODES, grow_samples
from graphgpt.generation.expansion.network import Denoiser
from graphgpt.generation.samples import Samples
from graphgpt.generation.scaffolds import Scaffold
from graphgpt.generation.token_sampler import TokenSampler, why_it_cannot_generate
from graphgpt.models.transformer import Transformer
from graphgpt.objectives.tokens import TokenObjective
from graphgpt.options import GenerateOptions, PredictOptions

if TYPE_CHECKING:
    from graphgpt.workflows.model import Model


def refusal(model: "Model") -> str | None:
    """Why this model cannot generate, if it cannot."""
    if isinstance(model.network.encoder, Denoiser):
        return None
    if model.targets:
        return "it is fine-tuned to predict labels. Use a model from `pretrain --objective ntp`"
    if model.sampler:
        return "it was trained on pieces of one large graph. Pre-train one on a collection of graphs"
    if not model.network.objective.find(TokenObjective):
        return "it never learned to predict tokens. Pre-train one with --objective ntp, smtp or expansion"
    if reason := why_it_cannot_generate(model.tokenizer):
        return reason
    if model.outlines is None:
        return (
            "it has no record of its training graphs' sizes. Go on with `pretrain DATA --init MODEL`, however briefly"
        )
    return None


def require_generator(model: "Model") -> None:
    if reason := refusal(model):
        raise InputError(f"This model cannot generate graphs: {reason}.")


def _sizes_to_grow(model: "Model", nodes: np.ndarray, options: GenerateOptions) -> np.ndarray:
    assert model.outlines
    if unfit := options.changed(("scaffold", "top_k", "top_p", "constraints", "order")):
        raise InputError(f"An expansion model draws no tokens, and so takes no {unfit[0]}.")
    model.outlines.check_size(MAX_NODES)
    return np.where(nodes, nodes, np.random.default_rng(options.seed).choice(model.outlines.nodes, len(nodes)))


def _batches(model: "Model", nodes: np.ndarray, options: GenerateOptions) -> Iterator[Samples]:
    encoder, tokens = model.network.encoder, model.network.objective.find(TokenObjective)
    if isinstance(encoder, Denoiser):
        return grow_samples(encoder, _sizes_to_grow(model, nodes, options), options)
    assert isinstance(encoder, Transformer) and tokens and model.outlines
    start = None if options.scaffold is None else Scaffold.read(options.scaffold, model.tokenizer, model.outlines)
    sampler = TokenSampler(encoder, tokens.head, model.tokenizer, model.outlines, options, start)
    return sampler.batches(nodes, options.seed)


def draw_batches(
    model: "Model", options: GenerateOptions, sizes: np.ndarray | None = None
) -> Generator[Samples, None, None]:
    """`sizes` gives each sample's nodes, in place of `options.nodes`."""
    require_generator(model)
    nodes, drawn = np.broadcast_to(options.nodes or 0, options.num) if sizes is None else sizes, 0
    inference = model.inference(PredictOptions(device=options.device, precision=options.precision))
    with inference.evaluating(), progress("Generating", len(nodes)) as advance:
        for batch in _batches(model, nodes, options):
            yield replace(batch, start=drawn)
            advance(len(batch))
            drawn += len(batch)


def draw_samples(model: "Model", options: GenerateOptions) -> Samples:
    """Molecules are kept as SMILES alone."""
    return Samples.concatenate(map(Samples.compact, draw_batches(model, options)))

"""Which models generate, and how each is asked."""

from typing import TYPE_CHECKING

import numpy as np

from graphgpt.console import progress
from graphgpt.errors import InputError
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


def draw_samples(model: "Model", options: GenerateOptions, sizes: np.ndarray | None = None) -> Samples:
    """`sizes` gives each sample's nodes, in place of `options.nodes`."""
    nodes = np.full(options.num, options.nodes or 0) if sizes is None else sizes
    require_generator(model)
    inference = model.inference(PredictOptions(device=options.device, precision=options.precision))
    encoder, tokens = model.network.encoder, model.network.objective.find(TokenObjective)
    assert isinstance(encoder, Transformer) and tokens and model.outlines
    start = None if options.scaffold is None else Scaffold.read(options.scaffold, model.tokenizer)
    sampler = TokenSampler(encoder, tokens.head, model.tokenizer, model.outlines, options, start)
    batches = []
    with inference.evaluating(), progress("Generating", len(nodes)) as advance:
        for batch in sampler.batches(nodes, options.seed):
            batches.append(batch)
            advance(len(batch))
    return Samples.concatenate(batches)

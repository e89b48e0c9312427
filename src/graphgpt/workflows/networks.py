"""Encoders and objectives by the names that run folders give them."""

from collections.abc import Callable, Mapping
from typing import Any

from graphgpt.generation.expansion.network import Denoiser, ExpansionConfig
from graphgpt.generation.expansion.objective import Refinement
from graphgpt.models.config import TransformerConfig
from graphgpt.models.encoder import Encoder
from graphgpt.models.gnn.config import GnnConfig
from graphgpt.models.transformer import Transformer
from graphgpt.objectives.base import Network, Objective
from graphgpt.objectives.combined import Combined
from graphgpt.objectives.context import ContextPrediction
from graphgpt.objectives.contrastive import Contrastive
from graphgpt.objectives.coordinates import Denoising, MaskedPositions
from graphgpt.objectives.masking import AttributeMasking
from graphgpt.objectives.ntp import NextTokens
from graphgpt.objectives.similarity import Similarity
from graphgpt.objectives.smtp import MaskedTokens
from graphgpt.objectives.structure import Structure
from graphgpt.objectives.supervised import Supervised
from graphgpt.tokenization.tokenizer import GraphTokenizer

Settings = dict[str, Any]


def build_gnn(config: GnnConfig) -> Encoder:
    from graphgpt.models.gnn.encoder import Gnn

    return Gnn(config)


ENCODERS: dict[str, Callable[[Settings], Encoder]] = {
    TransformerConfig.model_type: lambda saved: Transformer(TransformerConfig.from_json(saved)),
    GnnConfig.model_type: lambda saved: build_gnn(GnnConfig.from_json(saved)),
    ExpansionConfig.model_type: lambda saved: Denoiser(ExpansionConfig.from_json(saved)),
}
OBJECTIVES: dict[str, Callable[..., Objective]] = {
    kind.name: kind
    for kind in (
        NextTokens,
        MaskedTokens,
        Supervised,
        Contrastive,
        MaskedPositions,
        Denoising,
        Structure,
        Similarity,
        AttributeMasking,
        ContextPrediction,
        Refinement,
    )
}


def combine(parts: Mapping[str, Settings], weights: Mapping[str, float]) -> tuple[str, Settings]:
    """The name and settings of the objective that trains all of these."""
    return next(iter(parts.items())) if len(parts) == 1 else (Combined.name, {"parts": parts, "weights": weights})


def build_network(encoder: Encoder, tokenizer: GraphTokenizer, objective: str, **settings: Any) -> Network:
    def build(name: str, own: Settings) -> Objective:
        return OBJECTIVES[name](encoder.config, tokenizer.vocabulary, **own)

    if objective != Combined.name:
        return Network(encoder, build(objective, settings))
    return Network(encoder, Combined([build(*part) for part in settings["parts"].items()], settings["weights"]))

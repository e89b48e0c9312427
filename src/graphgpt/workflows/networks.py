"""Encoders and objectives by the names that run folders give them. Each is imported when it is first needed."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from graphgpt.models.encoder import Encoder
from graphgpt.objectives.base import Network, Objective
from graphgpt.objectives.combined import Combined
from graphgpt.tokenization.tokenizer import GraphTokenizer

Settings = dict[str, Any]

ENCODERS = {  # each with its configuration
    "graphgpt-packed": ("models.transformer:Transformer", "models.config:TransformerConfig"),
    "graphgpt-gnn": ("models.gnn.encoder:Gnn", "models.gnn.config:GnnConfig"),
    "graphgpt-expansion": ("generation.expansion.network:Denoiser", "generation.expansion.network:ExpansionConfig"),
}
OBJECTIVES = {
    "ntp": "objectives.ntp:NextTokens",
    "smtp": "objectives.smtp:MaskedTokens",
    "supervised": "objectives.supervised:Supervised",
    "contrastive": "objectives.contrastive:Contrastive",
    "positions": "objectives.coordinates:MaskedPositions",
    "denoising": "objectives.coordinates:Denoising",
    "structure": "objectives.structure:Structure",
    "similarity": "objectives.similarity:Similarity",
    "masking": "objectives.masking:AttributeMasking",
    "context": "objectives.context:ContextPrediction",
    "expansion": "generation.expansion.objective:Refinement",
}


def _find(place: str) -> Any:
    return resolve_name(f"graphgpt.{place}")


def build_encoder(saved: Settings, tokenizer: GraphTokenizer) -> Encoder:
    """From the content of a `config.json`."""
    kind, config_kind = map(_find, ENCODERS[saved["model_type"]])
    config = config_kind.from_json(saved)
    config.check(tokenizer)
    return kind(config)


def combine(parts: Mapping[str, Settings], weights: Mapping[str, float]) -> tuple[str, Settings]:
    """The name and settings of the objective that trains all of these."""
    return next(iter(parts.items())) if len(parts) == 1 else (Combined.name, {"parts": parts, "weights": weights})


def build_network(encoder: Encoder, tokenizer: GraphTokenizer, objective: str, **settings: Any) -> Network:
    def build(name: str, own: Settings) -> Objective:
        return _find(OBJECTIVES[name])(encoder.config, tokenizer.vocabulary, **own)

    if objective != Combined.name:
        return Network(encoder, build(objective, settings))
    return Network(encoder, Combined([build(*part) for part in settings["parts"].items()], settings["weights"]))

"""For each kind of encoder: the defaults that suit it, and how one is built from a run's options."""

import torch

from graphgpt.errors import InputError
from graphgpt.generation.expansion.network import ExpansionConfig
from graphgpt.models.gnn.config import GnnConfig
from graphgpt.options import PretrainOptions, RunOptions
from graphgpt.options.training import GNN_OBJECTIVES
from graphgpt.workflows.blueprints.base import Blueprint
from graphgpt.workflows.blueprints.expansion import ExpansionBlueprint
from graphgpt.workflows.blueprints.gnn import GnnBlueprint
from graphgpt.workflows.blueprints.transformer import TransformerBlueprint
from graphgpt.workflows.model import Model


def _kind(options: RunOptions, parent: Model | None) -> type[Blueprint]:
    goes_on = parent and isinstance(parent.config, ExpansionConfig) and "objective" not in options.model_fields_set
    if isinstance(options, PretrainOptions) and (goes_on or "expansion" in options.objective):
        return ExpansionBlueprint
    if options.model:
        return TransformerBlueprint if options.model == "graphgpt" else GnnBlueprint
    asks_for_gnn = set(getattr(options, "objective", ())) & set(GNN_OBJECTIVES)
    return GnnBlueprint if asks_for_gnn or (parent and isinstance(parent.config, GnnConfig)) else TransformerBlueprint


def choose_blueprint(options: RunOptions, parent: Model | None, device: torch.device, ranks: int) -> Blueprint:
    kind = _kind(options, parent)
    if parent and parent.config.model_type != kind.model_type:
        raise InputError(f"The model in {options.init} is of another kind than --model and --objective ask for.")
    return kind(parent, device, ranks)

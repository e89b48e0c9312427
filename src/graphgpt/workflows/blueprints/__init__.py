"""For each kind of encoder: the defaults that suit it, and how one is built from a run's options."""

import torch

from graphgpt.errors import InputError
from graphgpt.options import RunOptions
from graphgpt.workflows.blueprints.base import Blueprint
from graphgpt.workflows.blueprints.transformer import TransformerBlueprint
from graphgpt.workflows.model import Model


def choose_blueprint(options: RunOptions, parent: Model | None, device: torch.device, ranks: int) -> Blueprint:
    blueprint = TransformerBlueprint(parent, device, ranks)
    if parent and parent.config.model_type != blueprint.model_type:
        raise InputError(f"The model in {options.init} is of another kind than --model and --objective ask for.")
    return blueprint

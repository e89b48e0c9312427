from typing import Any

import numpy as np

from graphgpt.console import say
from graphgpt.data.sources import Source
from graphgpt.data.structure import hops_from_random_nodes
from graphgpt.errors import InputError
from graphgpt.files import PathLike
from graphgpt.objectives.context import has_context
from graphgpt.objectives.coordinates import clean_coordinates
from graphgpt.options import FinetuneOptions, MaskOptions, PretrainOptions
from graphgpt.workflows.finetune import finetune
from graphgpt.workflows.networks import Settings, combine
from graphgpt.workflows.run import Run

_LEAST_USABLE = 0.05


def _extent(run: Run[PretrainOptions]) -> float:
    sample = run.sample
    distances = np.abs(clean_coordinates(sample, run.tokenizer.encode_graphs(sample.graphs, sample.keys)))
    return max(1.0, float(np.percentile([0, *distances[~np.isnan(distances)]], 99.9)))


def _settings(objective: str, run: Run[PretrainOptions]) -> Settings:
    chosen = run.options
    tokens = {"head": chosen.head, "focal": chosen.focal}
    match objective:
        case "smtp":
            return tokens | chosen.only(MaskOptions)
        case "ntp":
            return tokens
        case "positions":
            return {"extent": _extent(run)}
        case "masking":
            return {"edges": chosen.mask_edges}
        case "context":
            hops = hops_from_random_nodes(run.sample.graphs, run.sample.keys)[1]
            usable = has_context(run.sample.graphs, hops, chosen.radii[1]).mean()
            if usable < _LEAST_USABLE:
                raise InputError(f"Only {usable:.0%} of the examples reach past {chosen.radii[1]} hops. Lower --radii.")
            say(f"{1 - usable:.0%} of the examples have no context at these --radii, and are passed over")
            return {"radii": chosen.radii}
    return {}


def pretrain(data: Source, out: PathLike, **options: Any) -> dict[str, Any]:
    """Trains a model that others start from, and returns the metrics. The options are those of `PretrainOptions`."""
    chosen = PretrainOptions.parse(options)
    if chosen.objective == ["supervised"]:
        given = chosen.model_dump(include=chosen.model_fields_set & set(FinetuneOptions.model_fields))
        return finetune(data, out, **{"valid_fraction": 0.05, "test_fraction": 0.0, "members": 1} | given)
    if chosen.target:
        raise InputError("--target is for --objective supervised.")
    run = Run("pretrain", data, out, chosen)
    parts: dict[str, Settings] = {name: _settings(name, run) for name in run.options.objective}
    return run.train(*combine(parts, {"contrastive": run.options.contrastive_weight}))

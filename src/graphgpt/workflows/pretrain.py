from typing import Any

import numpy as np

from graphgpt.data.sources import Source
from graphgpt.files import PathLike
from graphgpt.objectives.coordinates import clean_coordinates
from graphgpt.options import MaskOptions, PretrainOptions
from graphgpt.workflows.networks import Settings, combine
from graphgpt.workflows.run import Run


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
    return {}


def pretrain(data: Source, out: PathLike, **options: Any) -> dict[str, Any]:
    """Trains without labels and returns the metrics. The options are those of `PretrainOptions`."""
    run = Run("pretrain", data, out, PretrainOptions.parse(options))
    parts: dict[str, Settings] = {name: _settings(name, run) for name in run.options.objective}
    return run.train(*combine(parts, {"contrastive": run.options.contrastive_weight}))

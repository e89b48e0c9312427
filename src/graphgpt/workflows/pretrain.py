from typing import Any

from graphgpt.data.sources import Source
from graphgpt.data.splits import split_defaults
from graphgpt.files import PathLike
from graphgpt.options import MaskOptions, PretrainOptions
from graphgpt.workflows.graph_task import GraphTask
from graphgpt.workflows.run import Goal, Run


def pretrain(data: Source, out: PathLike, **options: Any) -> dict[str, Any]:
    """Trains on unlabelled graphs and returns the metrics. The options are those of `PretrainOptions`."""
    run = Run("pretrain", data, out, PretrainOptions.parse(options))
    valid_fraction = min(0.05, 5000 / len(run.store))
    chosen = run.options = run.options.with_defaults(**split_defaults(run.store, run.options, valid_fraction, 0.0))
    is_causal = chosen.objective == "ntp"
    settings = chosen.model_dump(include={"head", *(() if is_causal else MaskOptions.model_fields)})
    return run.train(Goal(GraphTask.unlabelled(run.store, chosen), chosen.objective, settings, is_causal))

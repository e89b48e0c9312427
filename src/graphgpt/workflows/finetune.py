from dataclasses import asdict
from typing import Any

from graphgpt.data.sources import Source
from graphgpt.data.splits import split_defaults
from graphgpt.files import PathLike
from graphgpt.options import FinetuneOptions
from graphgpt.workflows.graph_task import GraphTask
from graphgpt.workflows.run import Goal, Run


def finetune(data: Source, out: PathLike, **options: Any) -> dict[str, Any]:
    """Trains on labels and returns the metrics. The options are those of `FinetuneOptions`."""
    run = Run("finetune", data, out, FinetuneOptions.parse(options))
    chosen = run.options = run.options.with_defaults(**split_defaults(run.store, run.options))
    task = GraphTask.labelled(run.store, chosen)
    settings = {"targets": [asdict(target) for target in task.targets], "loss": chosen.loss}
    return run.train(Goal(task, "supervised", settings, chosen.causal, chosen.walks))

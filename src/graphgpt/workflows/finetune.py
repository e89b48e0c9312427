from dataclasses import asdict
from typing import Any

from graphgpt.data.sources import Source
from graphgpt.errors import InputError
from graphgpt.files import PathLike
from graphgpt.options import FinetuneOptions
from graphgpt.workflows.defaults import default_walks
from graphgpt.workflows.run import Run


def finetune(data: Source, out: PathLike, **options: Any) -> dict[str, Any]:
    """Trains on labels and returns the metrics. The options are those of `FinetuneOptions`."""
    run = Run("finetune", data, out, FinetuneOptions.parse(options))
    chosen, task = run.options, run.task
    if chosen.loss == "auc" and any(target.kind != "binary" for target in task.targets):
        raise InputError("--loss auc is for links and other binary targets only.")
    settings = {
        "targets": [asdict(target) for target in task.targets],
        "loss": chosen.loss,
        "focal": chosen.focal,
        "class_weights": task.class_weights() if chosen.balance else None,
    }
    walks = chosen.walks or default_walks(run.mean_rows * (task.count("valid") + task.count("test")), run.device)
    return run.train("supervised", settings, chosen.causal, walks)

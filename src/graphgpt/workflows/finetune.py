from dataclasses import asdict
from typing import Any

from graphgpt.data.sources import Source
from graphgpt.errors import InputError
from graphgpt.files import PathLike
from graphgpt.options import FinetuneOptions
from graphgpt.workflows.defaults import default_walks
from graphgpt.workflows.networks import Settings, combine
from graphgpt.workflows.run import Run

_TOKENS_MASKED = 0.15  # few, since the labels are predicted from the same rows


def finetune(data: Source, out: PathLike, **options: Any) -> dict[str, Any]:
    """Trains on labels and returns the metrics. The options are those of `FinetuneOptions`."""
    run = Run("finetune", data, out, FinetuneOptions.parse(options))
    chosen, task = run.options, run.task
    if chosen.loss == "auc" and any(target.kind != "binary" for target in task.targets):
        raise InputError("--loss auc is for links and other binary targets only.")
    parts: dict[str, Settings] = {}
    parts["supervised"] = {
        "targets": [asdict(target) for target in task.targets],
        "loss": chosen.loss,
        "focal": chosen.focal,
        "class_weights": task.class_weights() if chosen.balance else None,
    }
    if chosen.token_loss:
        parts |= {"ntp": {}} if chosen.causal else {"smtp": {"mask_schedule": "fixed", "mask_ratio": _TOKENS_MASKED}}
    if chosen.denoise:
        parts["denoising"] = {}
    weights = {"ntp": chosen.token_loss, "smtp": chosen.token_loss, "denoising": chosen.denoise}
    held_out_rows = run.blueprint.mean_rows * (run.tasks[0].count("valid") + task.count("test"))
    walks = chosen.walks or default_walks(held_out_rows, chosen.folds or chosen.members or 1, run.device)
    return run.train(*combine(parts, weights), walks)

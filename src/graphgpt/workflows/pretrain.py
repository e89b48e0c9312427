from typing import Any

from graphgpt.data.sources import Source
from graphgpt.files import PathLike
from graphgpt.options import MaskOptions, PretrainOptions
from graphgpt.workflows.run import Run


def pretrain(data: Source, out: PathLike, **options: Any) -> dict[str, Any]:
    """Trains without labels and returns the metrics. The options are those of `PretrainOptions`."""
    run = Run("pretrain", data, out, PretrainOptions.parse(options))
    chosen = run.options
    is_causal = chosen.objective == "ntp"
    settings = {"head": chosen.head, "focal": chosen.focal} | ({} if is_causal else chosen.only(MaskOptions))
    return run.train(chosen.objective, settings, is_causal)

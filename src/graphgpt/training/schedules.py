"""Learning-rate schedules, as a share of the peak."""

import math


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def lr_factor(schedule: str, step: int, steps: int, warmup: float) -> float:
    """For the step that counts `step` from 0. `one-cycle` and `log-linear` are the paper's."""
    warm = math.ceil(warmup * steps)
    if step < warm:
        if schedule == "one-cycle":
            return _cosine(1 / 25, 1, step / max(warm - 1, 1))
        if schedule == "log-linear":
            return 0.1 + 0.9 * math.log(step + 1) / math.log(max(warm, 2))
        return (step + 1) / warm
    progress = (step - warm) / (steps - warm)
    return {
        "constant": 1.0,
        "linear": 1 - progress,
        "cosine": _cosine(1, 0, progress),
        "one-cycle": _cosine(1, 1 / 250_000, (step - warm + 1) / (steps - warm)),
        "log-linear": 1 - 0.9 * progress,
    }[schedule]

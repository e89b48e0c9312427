import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import is_first_process, say, warn
from graphgpt.data.examples import evenly
from graphgpt.errors import InputError, some
from graphgpt.evaluation.galleries import COLUMNS, draw_gallery
from graphgpt.evaluation.plots import check_picture_format
from graphgpt.files import PathLike
from graphgpt.generation.samples import Samples
from graphgpt.generation.writers import check_format, write_samples
from graphgpt.options import GenerateOptions
from graphgpt.workflows.generators import draw_samples, levels_of_first, require_generator
from graphgpt.workflows.model import Model, load


def _summary(samples: Samples) -> str:
    valid = f"{len(samples) - len(samples.problems):,} valid"
    distinct = f" ({len(set(filter(None, samples.smiles))):,} distinct)" if samples.smiles else ""
    causes = Counter(re.sub(r"\d+( \d+)*", "N", problem) for problem in samples.problems.values())
    listed = some((f"{count:,} x {cause}" for cause, count in causes.most_common()), 3, "; ")
    return valid + distinct + (f" and {len(samples.problems):,} marked as invalid: {listed}" if causes else "")


def generate(model: PathLike | Model, out: PathLike, **options: Any) -> list[Any]:
    """Writes new molecules or graphs, and returns them as SMILES or NetworkX graphs; None for an invalid one.

    The options are those of `GenerateOptions`.
    """
    chosen, path = GenerateOptions.parse(options), Path(out).expanduser()
    loaded = load(model, chosen.device)
    require_generator(loaded)
    assert loaded.outlines
    if left_out := check_format(path, loaded.tokenizer, loaded.outlines):
        warn(f"{path.suffix} holds only nodes and edges, without {some(left_out, 3)}. A .jsonl file holds all.")
    is_scaffold = isinstance(chosen.scaffold, str | Path) and os.path.realpath(chosen.scaffold) == str(path.resolve())
    if is_scaffold or (path.exists() and path.name == loaded.outlines.origin):
        raise InputError(
            f"--out would overwrite {path}, the scaffold or the model's training file. Choose another name."
        )
    if chosen.plot:
        check_picture_format(chosen.plot)
    samples = draw_samples(loaded, chosen)
    objects = samples.objects()
    if is_first_process():
        write_samples(path, samples)
        if chosen.plot:
            levels = levels_of_first(loaded, chosen, samples)
            shown = evenly(np.arange(len(levels)), 2 * COLUMNS)
            growth = {"The first sample's growth": [levels[level].to_networkx(0) for level in shown]}
            draw_gallery(chosen.plot, growth | {"Samples": objects[: (1 if levels else 3) * COLUMNS]})
    say(f"Wrote {len(samples):,} samples to {path}: {_summary(samples)}")
    return objects

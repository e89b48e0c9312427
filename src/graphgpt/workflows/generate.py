import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import is_first_process, say, warn
from graphgpt.data.examples import evenly
from graphgpt.errors import some
from graphgpt.files import PathLike, output_file
from graphgpt.generation.samples import Samples
from graphgpt.generation.scaffolds import scaffold_file
from graphgpt.generation.writers import SUFFIXES, check_format, writing
from graphgpt.options import GenerateOptions
from graphgpt.workflows.generators import draw_batches, require_generator
from graphgpt.workflows.loading import load
from graphgpt.workflows.model import Model


def _summary(samples: Samples) -> str:
    valid = f"{len(samples) - len(samples.problems):,} valid"
    distinct = f" ({len(set(filter(None, samples.smiles))):,} distinct)" if samples.smiles else ""
    causes = Counter(re.sub(r"\d+( \d+)*", "N", problem) for problem in samples.problems.values())
    listed = some((f"{count:,} x {cause}" for cause, count in causes.most_common()), 3, "; ")
    return valid + distinct + (f" and {len(samples.problems):,} marked as invalid: {listed}" if causes else "")


def _plot(path: Path, samples: Samples) -> None:
    from graphgpt.evaluation.galleries import COLUMNS, draw_gallery

    levels = [samples.growth[level].to_networkx(0) for level in evenly(np.arange(len(samples.growth)), 2 * COLUMNS)]
    shown = samples.lazy_objects()[: (1 if levels else 3) * COLUMNS]
    draw_gallery(path, {"The first sample's growth": levels, "Samples": shown})


def generate(model: PathLike | Model, out: PathLike, **options: Any) -> Sequence[Any]:
    """Writes new molecules or graphs, and returns them as SMILES or NetworkX graphs; None for an invalid one.

    A graph is made when it is first read from the result. The options are those of `GenerateOptions`.
    """
    chosen = GenerateOptions.parse(options)
    path = output_file(out, [scaffold_file(chosen.scaffold)], SUFFIXES, chosen.overwrite or not is_first_process())
    loaded = load(model, chosen.device)
    require_generator(loaded)
    assert loaded.outlines
    if left_out := check_format(path, loaded.tokenizer, loaded.outlines):
        warn(f"{path.suffix} holds only nodes and edges, without {some(left_out, 3)}. A .jsonl file holds all.")
    if chosen.plot:
        from graphgpt.evaluation.plots import check_picture_format  # Matplotlib takes half a second to import

        check_picture_format(chosen.plot)
    with closing(draw_batches(loaded, chosen)) as batches:  # so that a failed write leaves no_grad at once
        samples = Samples.concatenate(map(Samples.compact, writing(path, batches) if is_first_process() else batches))
    if chosen.plot and is_first_process():
        _plot(chosen.plot, samples)
    say(f"Wrote {len(samples):,} samples to {path}: {_summary(samples)}")
    return samples.lazy_objects()

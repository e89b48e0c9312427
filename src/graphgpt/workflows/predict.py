"""The verbs that write one result for each row of their input."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphgpt.console import is_first_process, say
from graphgpt.data.examples import WholeGraphs
from graphgpt.data.records import distinct_names
from graphgpt.data.sources import Source
from graphgpt.data.spreadsheet import write_csv
from graphgpt.data.targets import Target
from graphgpt.errors import InputError
from graphgpt.evaluation.submission import submission_rows, write_pcqm4m_submission
from graphgpt.files import PathLike, atomically
from graphgpt.options import PredictOptions, TableOptions
from graphgpt.training import ranks
from graphgpt.workflows.inference import predictions, supervised
from graphgpt.workflows.inputs import Inputs
from graphgpt.workflows.model import Model, load


def _output_path(out: PathLike, inputs: Sequence[object], suffixes: tuple[str, ...]) -> Path:
    path = Path(out).expanduser()
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise InputError(f"--out must name a {' or '.join(suffixes)} file, not {path}.")
    if path.resolve() in (Path(it).expanduser().resolve() for it in inputs if isinstance(it, str | os.PathLike)):
        raise InputError(f"--out would overwrite the input, {path}. Choose another name.")
    return path


def _columns(targets: Sequence[Target], predicted: np.ndarray, spread: np.ndarray) -> dict[str, pa.Array]:
    """`spread` may have no columns."""
    failed, columns, start = np.isnan(predicted[:, 0]), {}, 0
    for target in targets:
        values, deviations = (array[:, start : start + target.outputs] for array in (predicted, spread))
        start += target.outputs
        if target.kind != "multi-class":
            columns[f"pred_{target.name}"] = pa.array(values[:, 0], mask=failed)
        else:
            columns[f"pred_{target.name}"] = pa.array(np.array(target.classes)[values.argmax(1)], mask=failed)
            for name, probabilities in zip(target.classes, values.T, strict=True):
                columns[f"prob_{target.name}_{name}"] = pa.array(probabilities, mask=failed)
        if deviations.shape[1]:  # of a multi-class target, that of the predicted class's probability
            columns[f"std_{target.name}"] = pa.array(deviations[np.arange(len(values)), values.argmax(1)], mask=failed)
    return columns


def _submit(model: Model, inputs: Inputs, path: Path, options: PredictOptions) -> np.ndarray:
    """PCQM4Mv2's leaderboard file, for the part that its name gives, as OGB's names do."""
    mode = "test-challenge" if "challenge" in path.name else "test-dev"
    wanted = np.isin(inputs.rows, submission_rows(inputs.records, mode))
    if [target.kind for target in model.targets] != ["regression"] or not isinstance(inputs.examples, WholeGraphs):
        raise InputError("A PCQM4Mv2 submission needs a model that predicts one quantity of a molecule.")
    examples = replace(inputs.examples, chosen=inputs.examples.chosen[wanted])
    predicted = model.read_out(predictions, inputs._replace(rows=inputs.rows[wanted], examples=examples), options)
    if is_first_process():
        write_pcqm4m_submission(path, inputs.records, predicted, mode)
    say(f"Wrote the {mode} submission to {path}")
    return predicted


def predict(model: PathLike | Model, data: Source, out: PathLike, **options: Any) -> np.ndarray:
    """Writes the input's columns with the predictions and an `error` column, and returns the predictions.

    The options are those of `TableOptions`.
    """
    chosen = TableOptions.parse(options)
    path = _output_path(out, [data, chosen.node_table], (".csv", ".tsv", ".npz"))
    loaded = load(model, chosen.device)
    supervised(loaded.network)
    inputs = loaded.inputs(data, chosen)
    with ranks.together(loaded.network.device):
        if path.suffix.lower() == ".npz":
            return _submit(loaded, inputs, path, chosen)
        values = loaded.read_out(predictions, inputs, chosen, chosen.spread)
    predicted, spread = np.hsplit(values, [sum(target.outputs for target in loaded.targets)])
    if not is_first_process():
        return predicted
    added = _columns(loaded.targets, predicted, spread)
    added["error"] = pa.array([inputs.problems.get(row, "") for row in range(len(predicted))], pa.string())
    names = [*distinct_names(inputs.records.names, taken=added), *added]
    write_csv(path, pa.table([*inputs.records.table.columns, *added.values()], names=names))
    say(f"Wrote {len(predicted):,} rows to {path}")
    return predicted


def embed(model: PathLike | Model, data: Source, out: PathLike, **options: Any) -> np.ndarray:
    """Writes and returns a vector for each input row; NaN for one that cannot be read.

    The options are those of `PredictOptions`.
    """
    chosen, path = PredictOptions.parse(options), _output_path(out, [data, options.get("node_table")], (".npy",))
    loaded = load(model, chosen.device)
    with ranks.together(loaded.network.device):
        vectors = loaded.embed(data, **chosen.only(PredictOptions))
    if is_first_process():
        with atomically(path) as scratch, scratch.open("wb") as stream:
            np.save(stream, vectors)
    say(f"Wrote {len(vectors):,} vectors of {vectors.shape[1]} numbers to {path}")
    return vectors

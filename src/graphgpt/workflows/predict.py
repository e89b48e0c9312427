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
from graphgpt.options import PredictOptions
from graphgpt.training import ranks
from graphgpt.workflows.inference import supervised
from graphgpt.workflows.inputs import Inputs
from graphgpt.workflows.model import Model, load


def _output_path(out: PathLike, inputs: Sequence[object], suffixes: tuple[str, ...]) -> Path:
    path = Path(out).expanduser()
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise InputError(f"--out must name a {' or '.join(suffixes)} file, not {path}.")
    if path.resolve() in (Path(it).expanduser().resolve() for it in inputs if isinstance(it, str | os.PathLike)):
        raise InputError(f"--out would overwrite the input, {path}. Choose another name.")
    return path


def _columns(targets: Sequence[Target], predictions: np.ndarray) -> dict[str, pa.Array]:
    failed, columns, start = np.isnan(predictions[:, 0]), {}, 0
    for target in targets:
        values = predictions[:, start : start + target.outputs]
        start += target.outputs
        if target.kind != "multi-class":
            columns[f"pred_{target.name}"] = pa.array(values[:, 0], mask=failed)
            continue
        columns[f"pred_{target.name}"] = pa.array(np.array(target.classes)[values.argmax(1)], mask=failed)
        for name, probabilities in zip(target.classes, values.T, strict=True):
            columns[f"prob_{target.name}_{name}"] = pa.array(probabilities, mask=failed)
    return columns


def _submit(model: Model, inputs: Inputs, path: Path, options: PredictOptions) -> np.ndarray:
    """PCQM4Mv2's leaderboard file, for the part that its name gives, as OGB's names do."""
    mode = "test-challenge" if "challenge" in path.name else "test-dev"
    wanted = np.isin(inputs.rows, submission_rows(inputs.records, mode))
    if [target.kind for target in model.targets] != ["regression"] or not isinstance(inputs.examples, WholeGraphs):
        raise InputError("A PCQM4Mv2 submission needs a model that predicts one quantity of a molecule.")
    examples = replace(inputs.examples, chosen=inputs.examples.chosen[wanted])
    predictions = model.read_out(
        supervised(model.network).predict, inputs._replace(rows=inputs.rows[wanted], examples=examples), options
    )
    if is_first_process():
        write_pcqm4m_submission(path, inputs.records, predictions, mode)
    say(f"Wrote the {mode} submission to {path}")
    return predictions


def predict(model: PathLike | Model, data: Source, out: PathLike, **options: Any) -> np.ndarray:
    """Writes the input's columns with the predictions and an `error` column, and returns the predictions.

    The options are those of `PredictOptions`.
    """
    chosen, path = (
        PredictOptions.parse(options),
        _output_path(out, [data, options.get("node_table")], (".csv", ".tsv", ".npz")),
    )
    loaded = load(model, chosen.device)
    output, inputs = supervised(loaded.network).predict, loaded.inputs(data, chosen)
    with ranks.together(loaded.network.device):
        if path.suffix.lower() == ".npz":
            return _submit(loaded, inputs, path, chosen)
        predictions = loaded.read_out(output, inputs, chosen)
    if not is_first_process():
        return predictions
    added = _columns(loaded.targets, predictions)
    added["error"] = pa.array([inputs.problems.get(row, "") for row in range(len(predictions))], pa.string())
    names = [*distinct_names(inputs.records.names, taken=added), *added]
    write_csv(path, pa.table([*inputs.records.table.columns, *added.values()], names=names))
    say(f"Wrote {len(predictions):,} rows to {path}")
    return predictions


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

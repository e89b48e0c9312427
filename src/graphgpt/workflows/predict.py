"""The verbs that write one result for each row of their input."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib.format import header_data_from_array_1_0, write_array_header_1_0

from graphgpt.console import is_first_process, say
from graphgpt.data.records import distinct_names
from graphgpt.data.sources import Source
from graphgpt.data.spreadsheet import csv_writer
from graphgpt.data.targets import Target
from graphgpt.errors import InputError, counted
from graphgpt.evaluation.submission import submission_rows, write_pcqm4m_submission
from graphgpt.files import PathLike, atomically, output_file
from graphgpt.options import EmbedOptions, PredictOptions, TableOptions
from graphgpt.training import ranks
from graphgpt.workflows.inference import answer, predictions
from graphgpt.workflows.inputs import Inputs, graph_inputs, read_graphs
from graphgpt.workflows.loading import load
from graphgpt.workflows.model import Model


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


def _table(targets: Sequence[Target], inputs: Inputs, predicted: np.ndarray, spread: np.ndarray) -> pa.Table:
    added = _columns(targets, predicted, spread)
    added["error"] = pa.array([inputs.problems.get(row, "") for row in range(len(predicted))], pa.string())
    names = [*distinct_names(inputs.records.names, taken=added), *added]
    return pa.table([*inputs.records.table.columns, *added.values()], names=names)


def _holds_predictions(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        header = stream.readline(2**24).strip()
    return b"pred_" in header and header.endswith(b"error")


def _write_table(model: Model, data: Source, path: Path, options: TableOptions) -> np.ndarray:
    pieces, outputs = [], sum(target.outputs for target in model.targets)
    with csv_writer(path) if is_first_process() else nullcontext() as write:
        for inputs, values in model.predict_pieces(data, options, options.spread):
            pieces.append(values[:, :outputs])
            if write:
                write(_table(model.targets, inputs, pieces[-1], values[:, outputs:]))
    for target in [target for target in model.targets if target.kind == "binary"][:3]:
        say(f"pred_{target.name} is the probability of {target.classes[1]}")
    say(f"Wrote {counted(sum(map(len, pieces)), 'row')} to {path}")
    return np.concatenate(pieces)


def _submit(model: Model, data: Source, path: Path, options: PredictOptions) -> np.ndarray:
    """PCQM4Mv2's leaderboard file, for the part that its name gives, as OGB's names do."""
    if [target.kind for target in model.targets] != ["regression"] or model.sampler:
        raise InputError("A PCQM4Mv2 submission needs a model that predicts one quantity of a molecule.")
    mode, store = (
        "test-challenge" if "challenge" in path.name else "test-dev",
        read_graphs(data, options, model.tokenizer),
    )
    inputs = graph_inputs(store, model.tokenizer, model.config.row_limit, submission_rows(store.records, mode))
    [(_, predicted)] = answer(model.inference(options), predictions, [inputs])
    if is_first_process():
        write_pcqm4m_submission(path, store.records, predicted, mode)
    say(f"Wrote the {mode} submission to {path}")
    return predicted


def predict(model: PathLike | Model, data: Source, out: PathLike, **options: Any) -> np.ndarray:
    """Writes the input's columns with the predictions and an `error` column, and returns the predictions.

    The options are those of `TableOptions`.
    """
    chosen = TableOptions.parse(options)
    overwrite = chosen.overwrite or _holds_predictions(Path(out).expanduser())
    path = output_file(out, [data, chosen.node_table], (".csv", ".tsv", ".npz"), overwrite)
    loaded = load(model, chosen.device)
    with ranks.together(loaded.network.device):
        return (_submit if path.suffix.lower() == ".npz" else _write_table)(loaded, data, path, chosen)


def _write_vectors(path: Path, pieces: Iterable[np.ndarray]) -> None:
    """NumPy leaves room in a header for the number of rows to grow."""
    with atomically(path) as scratch, scratch.open("wb") as stream:
        rows = 0
        for vectors in pieces:
            rows += len(vectors)
            stream.seek(0)
            write_array_header_1_0(stream, header_data_from_array_1_0(vectors) | {"shape": (rows, vectors.shape[1])})
            stream.seek(0, os.SEEK_END)
            stream.write(vectors.data)


def embed(model: PathLike | Model, data: Source, out: PathLike, **options: Any) -> np.ndarray:
    """Writes a vector for each input row, NaN for one that cannot be read, and returns the file mapped into memory.

    The options are those of `EmbedOptions`.
    """
    chosen = EmbedOptions.parse(options)
    path = output_file(out, [data, chosen.node_table], (".npy",), chosen.overwrite)
    loaded = load(model, chosen.device)
    with ranks.together(loaded.network.device):
        pieces = (vectors for _, vectors in loaded.embed_pieces(data, chosen))
        if is_first_process():
            _write_vectors(path, pieces)
        deque(pieces, maxlen=0)  # the other processes compute their shares
        ranks.wait()
    vectors = np.load(path, mmap_mode="c")
    say(f"Wrote {counted(len(vectors), 'vector')} of {vectors.shape[1]} numbers to {path}")
    return vectors

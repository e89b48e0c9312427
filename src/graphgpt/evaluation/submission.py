"""Files for OGB's leaderboards."""

from pathlib import Path

import numpy as np

from graphgpt.data.records import Records
from graphgpt.errors import InputError
from graphgpt.files import atomically


def submission_rows(records: Records, mode: str = "test-dev") -> np.ndarray:
    """The records of PCQM4Mv2 that a submission holds, in its order."""
    if not {"ogb_split", "ogb_order"} <= set(records.names):
        raise InputError(f"An .npz submission needs the dataset pcqm4m-v2, and {records.origin} is another.")
    cells, which = records.distinct("ogb_split")
    rows = np.flatnonzero(np.equal(cells, mode)[which])
    return rows[np.argsort(records.table["ogb_order"].take(rows).to_numpy())]


def write_pcqm4m_submission(path: Path, records: Records, predictions: np.ndarray, mode: str = "test-dev") -> None:
    """Writes what OGB's `save_test_submission` does, from a prediction for each record."""
    rows = submission_rows(records, mode)
    gaps = np.asarray(predictions, np.float32).reshape(len(records))[rows]
    known = np.isfinite(gaps)
    if not known.any():
        raise InputError(f"No {mode} {records.unit} of {records.origin} has a prediction.")
    # One NaN would make the whole score NaN.
    records.report(dict.fromkeys(rows[~known].tolist(), "no prediction"), "get the median of the others")
    gaps[~known] = np.median(gaps[known])
    with atomically(path) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, y_pred=gaps)

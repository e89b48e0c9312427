"""Files for OGB's leaderboards."""

from pathlib import Path

import numpy as np

from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.files import atomically

MODES = ("test-dev", "test-challenge")


def write_pcqm4m_submission(
    path: Path, store: GraphStore, predictions_for_each_record: np.ndarray, mode: str = "test-dev"
) -> None:
    """Writes what OGB's `save_test_submission` does. OGB expects the name `y_pred_pcqm4m-v2_<mode>.npz`."""
    records = store.records
    if mode not in MODES:
        raise InputError(f"A PCQM4Mv2 submission is for {' or '.join(MODES)}, not {mode!r}.")
    if not {"ogb_split", "ogb_order"} <= set(records.names):
        raise InputError(f"A submission needs the dataset pcqm4m-v2, and {records.origin} is another.")
    predictions = np.asarray(predictions_for_each_record, np.float32)
    if predictions.shape not in ((len(records),), (len(records), 1)):
        raise InputError(f"A submission needs one prediction for each of {len(records):,} {records.unit}s.")
    cells, which = records.distinct("ogb_split")
    rows = np.flatnonzero(np.equal(cells, mode)[which])
    rows = rows[np.argsort(records.table["ogb_order"].take(rows).to_numpy())]
    gaps = predictions.ravel()[rows]
    known = np.isfinite(gaps)
    if not known.any():
        raise InputError(f"No {mode} {records.unit} of {records.origin} has a prediction.")
    # One NaN would make the whole score NaN.
    records.report(dict.fromkeys(rows[~known].tolist(), "no prediction"), "get the median of the others")
    gaps[~known] = np.median(gaps[known])
    with atomically(path) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, y_pred=gaps)

"""The whole path, offline, on molecules that RDKit ships."""

import csv
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from rdkit import RDConfig

from graphgpt.console import say
from graphgpt.data.sources import load_dataset
from graphgpt.data.splits import TEST, TRAIN
from graphgpt.data.spreadsheet import write_csv
from graphgpt.errors import InputError
from graphgpt.files import PathLike
from graphgpt.options import DemoOptions
from graphgpt.workflows.finetune import finetune
from graphgpt.workflows.predict import predict
from graphgpt.workflows.pretrain import pretrain
from graphgpt.workflows.provenance import SPLIT


def _write_tables(unlabelled: Path, labelled: Path) -> None:
    """NCI's first 5,000 compounds, and a ChEMBL assay of 1,017 from the Free-Wilson example."""
    assay = Path(RDConfig.RDContribDir, "FreeWilson", "data")
    if not assay.is_dir():
        raise InputError(f"The demo's molecules are not in {assay}. Install RDKit with `pip install rdkit`.")
    with (assay / "CHEMBL2321810_act.csv").open() as stream:
        activities = {row["Name"]: row["Act"] for row in csv.DictReader(stream)}
    compounds = load_dataset(assay / "CHEMBL2321810.smi").records.table
    write_csv(labelled, compounds.append_column("activity", [[activities[n] for n in compounds["name"].to_pylist()]]))
    nci = load_dataset(Path(RDConfig.RDDataDir, "NCI", "first_5K.smi"))
    write_csv(unlabelled, pa.table({"smiles": nci.smiles}))


def demo(out: PathLike | None = None, **options: Any) -> dict[str, float]:
    """Pre-trains, fine-tunes and predicts. Returns the test MAE, and that of predicting the training mean.

    Without `out`, it takes the first free folder of `runs/demo`, `runs/demo-2`, ...
    """
    chosen = DemoOptions.parse(options)
    fresh = (Path("runs", "demo" if number == 1 else f"demo-{number}") for number in count(1))
    folder = Path(out).expanduser() if out else next(path for path in fresh if not path.exists())
    if any(folder.glob("*")) and not chosen.overwrite:
        raise InputError(f"{folder} is not empty. Choose another --out, or pass --overwrite.")
    unlabelled, labelled = folder / "unlabelled.csv", folder / "assay.csv"
    pretrained, finetuned, predictions = (folder / "pretrained", folder / "finetuned", folder / "predictions.csv")
    _write_tables(unlabelled, labelled)
    common = {"seed": chosen.seed, "steps": chosen.steps, "overwrite": chosen.overwrite}

    say(f"\n$ graphgpt pretrain {unlabelled} --steps {chosen.steps} --batch-size 64 --out {pretrained}")
    pretrain(unlabelled, pretrained, batch_size=64, **common)
    say(
        f"\n$ graphgpt finetune {labelled} --target activity --init {pretrained} --steps {chosen.steps} "
        f"--batch-size 32 --out {finetuned}"
    )
    metrics = finetune(labelled, finetuned, target="activity", init=pretrained, batch_size=32, **common)
    say(f"\n$ graphgpt predict {finetuned} {labelled} --out {predictions}")
    predict(finetuned, labelled, predictions)

    store, parts = load_dataset(labelled), np.load(finetuned / SPLIT)
    activity = np.array(store.records.text("activity").to_pylist(), float)[store.source_rows]
    baseline = float(np.abs(activity[parts == TEST] - activity[parts == TRAIN].mean()).mean())
    print(f"\nTest MAE: {metrics['test']['mae']:.3f} with GraphGPT, {baseline:.3f} by predicting the mean")
    return {"mae": metrics["test"]["mae"], "mae_of_mean": baseline}

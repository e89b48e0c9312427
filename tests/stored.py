"""Writes the fixtures of a new format version: `python tests/stored.py`. Those of a released one never change."""

import json
import shutil
from pathlib import Path

import numpy as np

import graphgpt
from graphgpt.models.config import SIZES, Shape
from graphgpt.workflows.model import FORMAT_VERSION

FOLDER = Path(__file__).with_name("formats")
TABLE = "id,smiles,mass,kind,split\n" + "".join(
    f"{number:03},{row}\n"
    for number, row in enumerate(
        [
            "CCO,46.07,alcohol,train",
            "C[C@H](N)C(=O)O,89.09,acid,train",
            "C(,,,train",
            "F/C=C\\F,64.03,other,train",
            "c1ccccc1O,94.11,alcohol,train",
            "CC(=O)O,60.05,acid,train",
            "C#N,27.03,other,valid",
            "CCCO,60.10,alcohol,test",
        ]
    )
)
MOLECULES = ["CCN", "C[C@H](O)c1ccccc1"]
QUESTIONS = {"run": MOLECULES, "gnn-run": MOLECULES, "link-run": [(0, 33), (1, 2)], "generator-run": MOLECULES}


def answers(model, questions):
    return (model.predict if model.targets else model.embed)(questions)


def write(folder):
    SIZES["micro"] = Shape(8, 1, 2, mlp_ratio=1)
    folder.mkdir(parents=True)
    (table := folder / "molecules.csv").write_text(TABLE)
    store, brief = graphgpt.prepare(table, folder / "store"), {"steps": 30, "lr": 0.02}
    table.unlink()
    graphgpt.finetune(store, folder / "run", target=["mass", "kind"], size="micro", members=2, **brief)
    graphgpt.finetune(store, folder / "gnn-run", target="mass", model="gin", width=8, layers=1, **brief)
    graphgpt.finetune("karate", folder / "link-run", task="edge", size="micro", **brief)
    graphgpt.pretrain(store, folder / "generator-run", objective="ntp", size="micro", **brief)
    for name in QUESTIONS:  # nothing reads these back
        shutil.rmtree(folder / name / "tensorboard")
        (folder / name / "report.png").unlink()
    expected = {
        name: np.round(answers(graphgpt.load(folder / name), q).tolist(), 6).tolist() for name, q in QUESTIONS.items()
    }
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(FOLDER / str(FORMAT_VERSION))

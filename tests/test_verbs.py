"""The verbs as users call them."""

import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import torch
from matplotlib.image import imread
from rdkit import Chem
from samples import nci_smiles, read_csv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch_geometric.utils import from_networkx

import graphgpt
from graphgpt.cli import main
from graphgpt.data.targets import Target
from graphgpt.evaluation.plots import draw_report

QUICK = {"size": "tiny", "steps": 3, "batch_size": 8}


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_finetuning_learns_and_leaves_a_whole_run_folder(trained):
    metrics = json.loads((trained / "metrics.json").read_text())
    scores = metrics["test"]["by_target"]
    assert (
        scores["atoms"]["r2"] > 0.7 and scores["has_nitrogen"]["roc_auc"] > 0.95 and scores["rings"]["accuracy"] > 0.7
    )
    assert {"mae", "rmse", "roc_auc", "ap", "accuracy"} <= metrics["valid"].keys()
    assert (trained / "report.png").read_bytes().startswith(b"\x89PNG") and not (trained / "checkpoints").exists()
    assert len(EventAccumulator(str(trained / "tensorboard")).Reload().Scalars("valid/loss")) == 10


def test_evaluate_repeats_the_runs_scores(trained, molecules_csv, capsys):
    assert run("evaluate", trained, molecules_csv) == 0
    printed, saved = json.loads(capsys.readouterr().out), json.loads((trained / "metrics.json").read_text())
    assert printed == saved["test"] | {"part": "test"}


def test_evaluate_agrees_with_predict(trained, molecules_csv, tmp_path):
    graphgpt.predict(trained, molecules_csv, tmp_path / "out.csv")
    rows, scores = read_csv(tmp_path / "out.csv"), graphgpt.evaluate(trained, molecules_csv, part="all")["by_target"]
    errors = [abs(float(row["atoms"]) - float(row["pred_atoms"])) for row in rows]
    assert scores["atoms"]["mae"] == pytest.approx(np.mean(errors), abs=1e-5)
    assert scores["rings"]["accuracy"] == np.mean([row["rings"] == row["pred_rings"] for row in rows])


def test_predict_keeps_every_row(trained, tmp_path):
    (tmp_path / "in.csv").write_text(f"id;SMILES;error\n007;CCN;a\n=1+1;C(;b\n9;;c\n10;{'C' * 300};d\n11;CCO;e\n")
    assert run("predict", trained, tmp_path / "in.csv", "--out", tmp_path / "out.csv") == 0
    rows = read_csv(tmp_path / "out.csv")
    assert [row["id"] for row in rows] == ["007", "'=1+1", "9", "10", "11"]
    assert [row["error.1"] for row in rows] == list("abcde")
    assert [row["pred_atoms"] == "" for row in rows] == [row["error"] != "" for row in rows] == [0, 1, 1, 1, 0]
    assert "unreadable SMILES" in rows[1]["error"] and "300 nodes" in rows[3]["error"]
    assert float(rows[0]["pred_has_nitrogen"]) > 0.5 > float(rows[4]["pred_has_nitrogen"])


def test_predict_works_when_no_row_can_be_read(trained):
    assert np.isnan(graphgpt.load(trained).predict(["C(", None])).all()


def test_a_prediction_does_not_depend_on_row_batch_or_spelling(trained):
    model, smiles = graphgpt.load(trained), [*nci_smiles(60), "C[C@H](N)C(=O)N[C@@H](C)CO"]
    respelled = [Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(text), 1, randomSeed=1)[0] for text in smiles]
    together = model.predict(smiles)
    np.testing.assert_allclose(model.predict(respelled[::-1])[::-1], together, atol=1e-4)
    np.testing.assert_allclose(model.predict(smiles[-1:]), together[-1:], atol=1e-4)
    np.testing.assert_allclose(model.predict(list(graphgpt.load_dataset(smiles))), together, atol=1e-4)


def test_embed_gives_a_vector_for_each_row(trained, tmp_path):
    (tmp_path / "in.smi").write_text("CCO ethanol\nC( broken\nOCC\n")
    assert run("embed", trained, tmp_path / "in.smi", "--out", tmp_path / "out.npy") == 0
    vectors = np.load(tmp_path / "out.npy")
    assert vectors.shape == (3, 128) and vectors.dtype == np.float32 and np.isnan(vectors[1]).all()
    np.testing.assert_allclose(vectors[[0, 2]], graphgpt.load(trained).embed(["CCO"] * 2), atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "ntp", "layout": "prolonged", "reindex": "random"},
        {"objective": "ntp"},
        {"layout": "long", "mask_unit": "node", "diffusion_weighting": True},
        {"preset": "paper"},
    ],
)
def test_pretraining_then_finetuning(molecules_csv, tmp_path, options):
    short, longer = (
        graphgpt.pretrain(molecules_csv, tmp_path / str(steps), **QUICK | options | {"steps": steps})
        for steps in (1, 12)
    )
    assert longer["valid"]["loss"] < 0.9 * short["valid"]["loss"]
    graphgpt.finetune(molecules_csv, tmp_path / "run", target="atoms", init=tmp_path / "12", steps=1, lr=1e-20)
    before, after = (graphgpt.load(tmp_path / name).network.encoder.state_dict() for name in ("12", "run"))
    torch.testing.assert_close(after, before)


def coloured_rings(colours, most_nodes=8):
    graphs = [nx.cycle_graph(3 + i % (most_nodes - 2)) for i in range(30)]
    for i, graph in enumerate(graphs):
        nx.set_node_attributes(graph, colours[i % len(colours)], "colour")
        nx.set_edge_attributes(graph, 100.0 * i, "length")
        graph.graph["y"] = len(graph) / 2
    return graphs


def test_a_vocabulary_grows_by_name(tmp_path):
    graphgpt.finetune(coloured_rings(["red", "yellow"]), tmp_path / "old", standardise=False, **QUICK)
    options = {"init": tmp_path / "old", "steps": 1, "lr": 1e-20, "standardise": False}
    graphgpt.finetune(coloured_rings(["blue", "yellow"]), tmp_path / "new", **options)
    old, new = graphgpt.load(tmp_path / "old"), graphgpt.load(tmp_path / "new")
    assert len(new.tokenizer.vocabulary) == len(old.tokenizer.vocabulary) + 1
    np.testing.assert_allclose(*(model.predict(coloured_rings(["red", "yellow"])) for model in (old, new)), atol=1e-5)
    with pytest.raises(graphgpt.InputError, match="none of them"):
        graphgpt.pretrain(["CC", "CO"], tmp_path / "molecules", init=tmp_path / "old")


def test_pyg_graphs_bring_their_own_labels(tmp_path):
    graphs = [from_networkx(shape(n)) for n in range(4, 14) for shape in (nx.path_graph, nx.cycle_graph, nx.star_graph)]
    for i, graph in enumerate(graphs):
        graph.y = torch.tensor([i % 3])
    graphgpt.finetune(graphs, tmp_path / "run", size="tiny", steps=60, valid_fraction=0)
    assert (graphgpt.load(tmp_path / "run").predict(graphs).argmax(1) == np.arange(30) % 3).mean() > 0.9


def test_settings_can_be_run_again_and_flags_win(molecules_csv, tmp_path):
    first = graphgpt.finetune(molecules_csv, tmp_path / "a", target="atoms", split="scaffold", **QUICK)
    assert run("finetune", molecules_csv, "--config", tmp_path / "a/settings.yaml", "--out", tmp_path / "b") == 0
    assert json.loads((tmp_path / "b/metrics.json").read_text())["test"] == first["test"]
    assert graphgpt.finetune(molecules_csv, tmp_path / "c", config=tmp_path / "a/settings.yaml", steps=2)["steps"] == 2


def test_mistakes_end_with_status_two_and_the_fix(trained, molecules_csv, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "bad.yaml").write_text("stpes: 3")
    out, data = ["--out", tmp_path / "run"], molecules_csv
    for arguments, message in [
        (["finetune", data, *out, "--target", "atom"], "Its columns are: 'id', 'smiles', 'atoms'"),
        (["finetune", data, *out], "--target"),
        (["finetune", data, "--out", trained, "--target", "atoms"], "finished run"),
        (["pretrain", data, "--out", tmp_path], "other files"),
        (["prepare", data, "--out", tmp_path, "--overwrite"], "not a store's"),
        (["pretrain", data, *out, "--steps", "0"], "--steps cannot be '0'"),
        (["pretrain", data, *out, "--size", "huge"], "'tiny'"),
        (["pretrain", data, *out, "--config", tmp_path / "bad.yaml"], "Did you mean --steps?"),
        (["pretrain", data, *out, "--init", trained, "--size", "base"], "has --size tiny"),
        (["finetune", data, *out, "--init", trained, "--target", "atoms", "--split-seed", "1"], "tested here"),
        (["pretrain", data, *out, "--split", "official"], "has no split"),
        (["pretrain", data, *out, "--max-rows", "2"], "no graph to train on"),
        (["predict", tmp_path, data, "--out", tmp_path / "a.csv"], "no trained model"),
        (["predict", trained, data, "--out", data], "overwrite the input"),
        (["tokenize", data, "--smiles-column", "smi"], "no column 'smi'"),
    ]:
        assert run(*arguments) == 2 and message in capsys.readouterr().err, arguments
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "bad.yaml"}


def test_overwriting_leaves_other_files(molecules_csv, tmp_path):
    graphgpt.pretrain(molecules_csv, tmp_path, **QUICK)
    (tmp_path / "notes.txt").write_text("mine")
    graphgpt.finetune(molecules_csv, tmp_path, target="atoms", overwrite=True, **QUICK)
    assert (tmp_path / "notes.txt").exists() and graphgpt.load(tmp_path).targets


@pytest.mark.parametrize("layout", ["short", "long", "prolonged"])
def test_tokenize_prints_rows_and_draws(layout, tmp_path, capsys):
    (tmp_path / "in.smi").write_text("CC=O.[Na+]\nCCN\n")
    assert run("tokenize", tmp_path / "in.smi", "--layout", layout, "--limit", 1, "--plot", tmp_path / "walk.png") == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("Na", "double", "<eos>")) and "CCN" not in printed
    assert (tmp_path / "walk.png").stat().st_size > 5000


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_help_imports_nothing_heavy():
    code = (
        "import sys, graphgpt.cli as c; c.build_parser().format_help(); print({'pydantic', 'numpy'} & set(sys.modules))"
    )
    assert python(code).strip() == "set()"


def test_a_prepared_store_trains_without_rdkit(molecules_csv, tmp_path):
    assert run("prepare", molecules_csv, "--out", tmp_path / "store", "--split", "scaffold") == 0
    python(
        "import sys, graphgpt; sys.modules.update(rdkit=None, ogb=None, transformers=None, torch_geometric=None);"
        f"graphgpt.finetune({str(tmp_path / 'store')!r}, {str(tmp_path / 'run')!r}, target='atoms', **{QUICK})"
    )
    assert np.array_equal(np.load(tmp_path / "run/split.npy"), graphgpt.load_dataset(tmp_path / "store").parts)


def test_long_class_names_leave_room_for_the_confusion_matrix(tmp_path):
    target, labels = Target("kind", [letter * 200 for letter in "abc"]), np.arange(3.0)[:, None]
    draw_report(tmp_path / "report.png", {}, "test", ([target], labels, np.eye(3)))
    red, _, blue, _ = imread(tmp_path / "report.png").T
    assert np.mean(blue - red > 0.2) > 0.05  # the diagonal's cells

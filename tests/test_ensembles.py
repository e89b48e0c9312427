"""Ensembles, cross-validation, early stopping and `compare`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from samples import read_csv

import graphgpt
from graphgpt.cli import main
from graphgpt.data.splits import TEST, VALID, cross_validation
from graphgpt.options import SplitOptions
from graphgpt.training.loop import Trainer

BRIEFLY = {"target": "atoms", "size": "micro", "steps": 6, "walks": 1}
MOLECULES = ["CCO", "c1ccccc1N", "no molecule"]


def test_an_ensemble_averages_its_members_and_resumes_among_them(molecules_csv, tmp_path, monkeypatch):
    whole = graphgpt.finetune(molecules_csv, tmp_path / "whole", members=3, **BRIEFLY)
    model = graphgpt.load(tmp_path / "whole")
    each = [replace(model, network=network, others=[]).predict(MOLECULES) for network in (model.network, *model.others)]
    mean, spread = model.predict_with_spread(MOLECULES)
    np.testing.assert_allclose([mean, spread], [np.mean(each, axis=0), np.std(each, axis=0, ddof=1)])
    assert whole["members"] == 3 and (spread[:2] > 0).all()
    assert graphgpt.evaluate(model, molecules_csv)["mae"] == pytest.approx(whole["test"]["mae"])

    step, taken = Trainer.step, []

    def fail_in_the_second_member(trainer, batches):
        taken.append(step(trainer, batches))
        if len(taken) == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "step", fail_in_the_second_member)
    with pytest.raises(KeyboardInterrupt):
        graphgpt.finetune(molecules_csv, tmp_path / "broken", members=3, **BRIEFLY)
    assert graphgpt.finetune(molecules_csv, tmp_path / "broken", members=3, **BRIEFLY)["resumed_from_step"] == 9
    np.testing.assert_array_equal(graphgpt.load(tmp_path / "broken").predict(MOLECULES), mean)


def test_predict_writes_the_spread_over_walks(trained, tmp_path):
    graphgpt.predict(trained, MOLECULES, tmp_path / "out.csv", spread=True, walks=2)
    rows, model = read_csv(tmp_path / "out.csv"), graphgpt.load(trained)
    first, mean = (model.predict(MOLECULES, walks=walks)[1, 0] for walks in (1, 2))
    assert float(rows[1]["std_atoms"]) == pytest.approx(2**0.5 * abs(first - mean), rel=1e-3)
    assert float(rows[1]["std_rings"]) >= 0 and rows[2]["std_atoms"] == ""
    with pytest.raises(graphgpt.InputError, match="needs several predictions"):
        model.predict_with_spread(MOLECULES, walks=1)


@pytest.mark.parametrize("split", ["random", "scaffold"])
def test_folds_validate_each_graph_once_and_keep_the_test_part_and_groups(split):
    store = graphgpt.load_dataset(
        [ring + "C" * n for ring in ("C1CC1", "C1CCC1", "c1ccccc1", "O1CC1") for n in (1, 1, 2, 3)]
    )
    parts = np.array([0, 0, 1, 2] * 4, np.int8)
    folds = np.array(cross_validation(store, parts, 3, SplitOptions(split=split)))
    assert np.array_equal((folds == VALID).sum(0), parts != TEST) and (folds[:, parts == TEST] == TEST).all()
    assert np.array_equal(folds[:, 0::4], folds[:, 1::4])
    assert np.array_equal(folds[:, 0::4], folds[:, 2::4]) == (split == "scaffold")


def test_cross_validation_scores_each_fold_with_the_member_that_did_not_see_it(molecules_csv, tmp_path):
    metrics = graphgpt.finetune(molecules_csv, tmp_path / "run", folds=3, **BRIEFLY)
    valid, parts = metrics["valid"], np.load(tmp_path / "run" / "split.npy")
    assert (
        valid["mae"] == pytest.approx(np.mean([fold["mae"] for fold in valid["by_fold"]])) and metrics["members"] == 3
    )
    assert valid["count"] == (parts == 0).sum() == len(parts) - metrics["test"]["count"]


def test_patience_stops_a_run_that_no_longer_improves(molecules_csv, tmp_path):
    options = BRIEFLY | {"steps": 500, "eval_every": 1, "patience": 2, "lr": 1e-30, "members": 1}
    metrics = graphgpt.finetune(molecules_csv, tmp_path / "run", **options)
    assert metrics["steps"] == 3


def test_compare_scores_all_models_on_one_split_and_reuses_finished_runs(molecules_csv, tmp_path, capsys):
    command = ["compare", str(molecules_csv), "--target", "has_nitrogen", "--out", str(tmp_path), "--seeds", "2"]
    command += ["--steps", "3", "--members", "1", "--width", "8", "--drop-path", "0.2"]
    assert main(command) == 0
    printed, saved = capsys.readouterr().out, json.loads((tmp_path / "comparison.json").read_text())["models"]
    own = [json.loads((tmp_path / f"gin-{seed}" / "metrics.json").read_text())["test"]["roc_auc"] for seed in (0, 1)]
    assert saved["gin"]["roc_auc"] == {"by_seed": own, "mean": np.mean(own), "std": np.std(own, ddof=1)}
    assert list(saved) == ["graphgpt", "gin", "forest"] and saved["forest"]["roc_auc"]["mean"] > 0.9
    assert f"{np.mean(own):.4f}" in printed and (tmp_path / "comparison.png").exists()
    assert np.array_equal(*(np.load(tmp_path / run / "split.npy") for run in ("gin-0", "graphgpt-1")))
    assert main(command) == 0 and "Training" not in capsys.readouterr().err
    assert main([*command, "--lr", "0.1"]) == 2 and "holds a finished run" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"layer_scale": 0.5}, {"preset": "paper", "layout": "long"}])
def test_members_that_run_as_one_give_the_mean_of_their_own_predictions(options, molecules_csv, tmp_path):
    graphgpt.finetune(molecules_csv, tmp_path, target="atoms", size="micro", members=3, steps=3, lr=0.02, **options)
    model, smiles = graphgpt.load(tmp_path), ["CC(=O)Oc1ccccc1"]
    alone = [replace(model, network=network, others=[]).predict(smiles) for network in (model.network, *model.others)]
    assert np.ptp(alone) > 0.01
    np.testing.assert_allclose(model.predict(smiles), np.mean(alone, axis=0), atol=1e-4)
    assert ("_blocks" in vars(model._ensemble)) == ("layer_scale" not in options)


@pytest.mark.parametrize("model", ["graphgpt", "gin"])
def test_states_of_an_ensemble_are_those_of_its_first_member(model, molecules_csv, tmp_path):
    size = {"size": "micro"} if model == "graphgpt" else {"width": 8}
    graphgpt.finetune(molecules_csv, tmp_path / "run", model=model, target="atoms", members=2, steps=3, **size)
    ensemble = graphgpt.load(tmp_path / "run")
    first = replace(ensemble, others=[])
    np.testing.assert_array_equal(ensemble.embed(MOLECULES), first.embed(MOLECULES))
    chains = ["C" * length + "O" for length in range(20, 28)]
    of_ensemble, of_first = (
        graphgpt.transfer("report", each, molecules_csv, chains, out=tmp_path / name)
        for name, each in {"ensemble": ensemble, "first": first}.items()
    )
    assert of_ensemble["discrepancy"] == of_first["discrepancy"] and of_ensemble["by_size"] != of_first["by_size"]

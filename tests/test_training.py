import errno
import json
import shutil
from functools import partial

import pytest
import torch
from safetensors.torch import load_file

import graphgpt
from graphgpt import InputError
from graphgpt.errors import TrainingError
from graphgpt.training import checkpoints, loop
from graphgpt.training.hardware import can_compile
from graphgpt.training.muon import Muon, orthogonalise
from graphgpt.training.schedules import lr_factor

QUICK = {"size": "tiny", "steps": 6, "batch_size": 12, "precision": "fp32"}


def weights(run):
    return load_file(run / "model.safetensors")


@pytest.mark.parametrize("shape", [(32, 32), (32, 128), (96, 32)])
def test_muon_follows_torchs(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    reference = torch.optim.Muon([theirs], 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    optimiser = Muon([ours], torch.tensor(0.01), 0.1, torch.float32)
    for _ in range(3):
        theirs.grad = torch.randn(shape)
        ours.grad = theirs.grad.clone()
        optimiser.step()
        reference.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()  # theirs works in bf16


def test_the_gram_iteration_is_stable_on_low_rank_gradients():
    torch.manual_seed(0)
    gradient = torch.randn(1, 128, 3) @ torch.randn(1, 3, 1024)
    torch.testing.assert_close(orthogonalise(gradient), orthogonalise(gradient.double()).float(), atol=1e-3, rtol=0)


def test_one_cycle_is_torchs():
    optimiser = torch.optim.SGD([torch.zeros(1)], 1.0)
    reference = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.0, 100, cycle_momentum=False)
    for step in range(99):
        assert lr_factor("one-cycle", step, 100, 0.3) == pytest.approx(reference.get_last_lr()[0])
        optimiser.step()
        reference.step()


@pytest.mark.parametrize(("schedule", "end"), [("linear", 0), ("cosine", 0), ("constant", 1), ("log-linear", 0.1)])
def test_schedules_peak_after_warming_up(schedule, end):
    factors = [lr_factor(schedule, step, 1000, 0.05) for step in range(1000)]
    assert factors[0] <= 0.1 and factors[49] == pytest.approx(1) and factors[-1] == pytest.approx(end, abs=0.002)


def test_accumulation_changes_nothing(molecules_csv, tmp_path):
    whole = graphgpt.pretrain(molecules_csv, tmp_path / "whole", **QUICK)
    pieces = graphgpt.pretrain(molecules_csv, tmp_path / "pieces", accumulate=5, **QUICK)
    assert pieces["valid"]["loss"] == pytest.approx(whole["valid"]["loss"], abs=1e-4)


def interrupt_after(step, monkeypatch, train):
    save = loop.save_checkpoint

    def save_then_stop(folder, saved_step, *state):
        save(folder, saved_step, *state)
        if saved_step == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "save_checkpoint", save_then_stop)
        train()


def test_a_resumed_run_ends_with_the_same_bits(molecules_csv, tmp_path, monkeypatch):
    def train(name, **changes):
        options = QUICK | {"target": "atoms", "save_every": 2, "ema": 0.9, "mlp_dropout": 0.1, "drop_path": 0.1}
        return graphgpt.finetune(molecules_csv, tmp_path / name, **options | changes)

    unbroken = train("unbroken")
    interrupt_after(4, monkeypatch, lambda: train("broken"))
    shutil.copytree(tmp_path / "broken", tmp_path / "damaged")
    newest = max((tmp_path / "damaged" / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:5000])
    with pytest.raises(InputError, match="--seed was 0"):
        train("broken", seed=1)
    for name, step in ("broken", 4), ("damaged", 2):
        assert (train(name)["resumed_from_step"], unbroken["resumed_from_step"]) == (step, 0)
        torch.testing.assert_close(weights(tmp_path / name), weights(tmp_path / "unbroken"), atol=0, rtol=0)


def test_resuming_on_other_labels_is_refused(molecules_csv, tmp_path, monkeypatch):
    def train():
        graphgpt.finetune(tmp_path / "a.csv", tmp_path / "run", target="has_nitrogen", **QUICK)

    shutil.copy(molecules_csv, tmp_path / "a.csv")
    interrupt_after(2, monkeypatch, train)
    (tmp_path / "a.csv").write_text(molecules_csv.read_text().replace("True", "False", 1))
    with pytest.raises(InputError, match="the labels differ"):
        train()


def test_the_best_weights_are_kept(molecules_csv, tmp_path, monkeypatch):
    seen, scores = [], iter([3.0, 1.0, 2.0])

    def validate(_, model, task):
        seen.append({name: tensor.clone() for name, tensor in model.network.state_dict().items()})
        return loop.Score("mae", next(scores))

    monkeypatch.setattr("graphgpt.workflows.run.Run._validate", validate)
    assert graphgpt.pretrain(molecules_csv, tmp_path / "run", eval_every=2, **QUICK)["best_step"] == 4
    torch.testing.assert_close(weights(tmp_path / "run"), seen[1], atol=0, rtol=0)


def test_the_moving_average_is_what_is_saved(molecules_csv, tmp_path):
    one_step = QUICK | {"steps": 1}
    for name, options in {"start": {"lr": 1e-30}, "end": {}, "average": {"ema": 0.05}}.items():
        graphgpt.pretrain(molecules_csv, tmp_path / name, **one_step, **options)
    start, end = weights(tmp_path / "start"), weights(tmp_path / "end")
    expected = {name: 0.05 * start[name] + 0.95 * end[name] for name in start}
    torch.testing.assert_close(weights(tmp_path / "average"), expected, atol=1e-6, rtol=0)


def test_frozen_layers_do_not_move(trained, molecules_csv, tmp_path):
    graphgpt.finetune(molecules_csv, tmp_path / "run", target="atoms", init=trained, freeze=1, **QUICK)
    before, after = weights(trained), weights(tmp_path / "run")
    for name in (name for name in before if name.startswith("encoder")):
        assert torch.equal(before[name], after[name]) == ("embedding" in name or "blocks.0" in name), name


def test_a_diverging_run_stops_and_saves_no_model(molecules_csv, tmp_path):
    with pytest.raises(TrainingError, match=r"not finite at step \d"):
        graphgpt.finetune(molecules_csv, tmp_path / "run", target="atoms", lr=1e30, **QUICK)
    assert not (tmp_path / "run" / "model.safetensors").exists()


def test_bf16_is_close_to_fp32(molecules_csv, tmp_path):
    losses = [
        graphgpt.pretrain(molecules_csv, tmp_path / precision, **QUICK | {"precision": precision})["valid"]["loss"]
        for precision in ("fp32", "bf16")
    ]
    assert losses[0] == pytest.approx(losses[1], rel=0.02) and losses[0] != losses[1]


@pytest.mark.skipif(not can_compile(torch.device("cuda" if torch.cuda.is_available() else "cpu")), reason="no compiler")
def test_compiled_training_matches_eager(molecules_csv, tmp_path):
    """On a GPU this covers the CUDA graph too."""
    options = QUICK | ({"precision": "bf16", "steps": 20} if torch.cuda.is_available() else {})
    for compiled in False, True:
        graphgpt.pretrain(molecules_csv, tmp_path / str(compiled), compile=compiled, **options)
    eager, compiled = (json.loads((tmp_path / name / "metrics.json").read_text()) for name in ("False", "True"))
    assert compiled["valid"]["loss"] == pytest.approx(
        eager["valid"]["loss"], rel=0.02 if torch.cuda.is_available() else 1e-4
    )


def test_recomputing_activations_changes_nothing(molecules_csv, tmp_path):
    for recompute in False, True:
        graphgpt.pretrain(
            molecules_csv, tmp_path / str(recompute), recompute=recompute, freeze=0, drop_path=0.2, **QUICK
        )
    torch.testing.assert_close(weights(tmp_path / "True"), weights(tmp_path / "False"), atol=1e-5, rtol=0)


def test_fp16_skips_overflows_and_resumes_with_its_loss_scale(molecules_csv, tmp_path, monkeypatch):
    def train(name):
        options = QUICK | {"precision": "fp16", "batch_size": 2, "steps": 10, "eval_every": 10, "save_every": 2}
        return graphgpt.pretrain(molecules_csv, tmp_path / name, valid_fraction=0.01, **options)

    monkeypatch.setattr(torch.amp, "GradScaler", partial(torch.amp.GradScaler, init_scale=2.0**22))
    assert train("unbroken")["valid"]["loss"] < 2.6
    interrupt_after(8, monkeypatch, lambda: train("broken"))
    assert load_file(max((tmp_path / "broken/checkpoints").iterdir()))["scaler/scale"] < 2**22
    train("broken")
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "unbroken"), atol=0, rtol=0)


def test_a_full_disk_leaves_the_last_checkpoint(molecules_csv, tmp_path, monkeypatch):
    save = checkpoints.save_file

    def fill_up(tensors, path, notes):
        save(tensors, path, notes)
        if path.name.endswith("04.safetensors"):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="Earlier checkpoints are intact"):
        patch.setattr(checkpoints, "save_file", fill_up)
        graphgpt.pretrain(molecules_csv, tmp_path, **QUICK)
    assert len(list((tmp_path / "checkpoints").iterdir())) == 3
    assert graphgpt.pretrain(molecules_csv, tmp_path, **QUICK)["resumed_from_step"] == 3


def test_validation_graphs_move_into_training_on_request(molecules_csv, tmp_path):
    usual, moved = (
        graphgpt.finetune(molecules_csv, tmp_path / str(share), target="atoms", train_on_valid=share, **QUICK)
        for share in (0, 0.8)
    )
    assert (
        moved["valid"]["count"] == round(0.2 * usual["valid"]["count"])
        and moved["test"]["count"] == usual["test"]["count"]
    )

"""Two real processes on the CPU, under DDP and DeepSpeed, and runs that are killed."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from samples import read_csv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import graphgpt
from graphgpt import InputError
from graphgpt.cli import main

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
STRATEGIES = ["ddp", "zero1", "zero2", "zero3"]
EXACT = ["--size=tiny", "--steps=20", "--batch-size=13", "--accumulate=2", "--precision=fp32", "--device=cpu"]
EXACT += ["--optimizer=adamw"]
EXACT += ["--eval-every", "10", "--save-every", "100", "--ema", "0.9", "--valid-fraction", "0.77"]
NOISY = [*EXACT, "--steps", "8", "--mlp-dropout", "0.1", "--recompute", "--valid-fraction", "0.03"]
CONTRASTIVE = [*EXACT, "--steps=6", "--accumulate=1", "--valid-fraction=0", "--objective", "smtp", "contrastive"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def launch(command, **variables):
    local = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    environment = os.environ | local | {"CUDA_VISIBLE_DEVICES": ""} | variables
    return subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.PIPE, text=True)


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def losses(run):
    return [event.value for event in EventAccumulator(str(run / "tensorboard")).Reload().Scalars("train/loss")]


def assert_same_weights(a, b, atol=0):
    torch.testing.assert_close(
        load_file(a / "model.safetensors"), load_file(b / "model.safetensors"), atol=atol, rtol=0
    )


@pytest.fixture(scope="module")
def runs(molecules_csv, trained, tmp_path_factory):
    """The folder in which two ranks, started by DeepSpeed's launcher, have run everything."""
    folder = tmp_path_factory.mktemp("ranks")
    own = {"zero_optimization": {"stage": 2, "reduce_bucket_size": 50_000}, "bf16": {"enabled": True}}
    (folder / "own.json").write_text(json.dumps(own | {"train_batch_size": "auto"}))

    def pretrain(name, *options):
        return ["pretrain", molecules_csv, "--out", folder / name, *options]

    commands = [pretrain(strategy, *EXACT, "--strategy", strategy) for strategy in STRATEGIES]
    for strategy in "ddp", "zero2", "zero3":
        whole, broken = (pretrain(f"{strategy}-{kind}", *NOISY, "--strategy", strategy) for kind in ("whole", "broken"))
        commands += [whole, ["STOP", 3], broken, broken]
    commands += [
        pretrain("contrastive", *CONTRASTIVE),
        ["finetune", molecules_csv, "--out", folder / "own", "--target", "atoms", "--init", folder / "zero3"],
        ["predict", trained, molecules_csv, "--out", folder / "predictions.csv"],
        ["evaluate", trained, molecules_csv, "--part", "all"],
    ]
    commands[-3] += ["--steps", "3", "--batch-size", "4", "--freeze", "1", "--deepspeed", folder / "own.json"]
    (folder / "commands.json").write_text(json.dumps([list(map(str, command)) for command in commands]))
    launcher = [BIN / "deepspeed", "--num_gpus", 2, "--master_addr", "127.0.0.1", "--master_port", free_port()]
    job = launch([*launcher, ROOT / "tests/two_ranks.py", folder / "commands.json"], DS_ACCELERATOR="cpu")
    (folder / "printed.txt").write_text(job.communicate(timeout=1200)[0])
    assert job.returncode == 0
    assert main(list(map(str, pretrain("alone", *EXACT)))) == 0
    return folder


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_two_ranks_match_one_process(runs, strategy):
    assert len(losses(runs / strategy)) == 20
    np.testing.assert_allclose(losses(runs / strategy), losses(runs / "alone"), atol=1e-4)
    ours, alone = metrics(runs / strategy)["valid"], metrics(runs / "alone")["valid"]
    assert ours == pytest.approx(alone, abs=1e-4) and ours["count"] == alone["count"] and ours["count"] % 2


def test_contrastive_negatives_come_from_all_ranks(runs, molecules_csv):
    assert main(["pretrain", str(molecules_csv), "--out", str(runs / "contrastive-alone"), *CONTRASTIVE]) == 0
    np.testing.assert_allclose(losses(runs / "contrastive"), losses(runs / "contrastive-alone"), atol=1e-4)


@pytest.mark.parametrize("strategy", ["ddp", "zero2", "zero3"])
def test_a_signal_to_one_rank_saves_a_checkpoint_that_resumes_exactly(runs, strategy):
    assert metrics(runs / f"{strategy}-broken")["resumed_from_step"] == 5
    assert_same_weights(runs / f"{strategy}-broken", runs / f"{strategy}-whole")


def test_a_users_deepspeed_file_sets_stage_and_precision(runs):
    settings = (runs / "own/settings.yaml").read_text()
    assert all(line in settings for line in ("strategy: zero2", "precision: bf16", "optimizer: adamw"))
    before, after = (load_file(runs / name / "model.safetensors") for name in ("zero3", "own"))
    assert {tensor.dtype for tensor in after.values()} == {torch.float32}
    for name in (name for name in after if name.startswith("encoder.blocks")):
        assert torch.equal(before[name], after[name]) == ("blocks.0" in name), name


def test_two_ranks_score_each_row_once_and_in_order(runs, trained, molecules_csv):
    predicted = [float(row["pred_atoms"]) for row in read_csv(runs / "predictions.csv")]
    np.testing.assert_allclose(predicted, graphgpt.load(trained).predict(molecules_csv)[:, 0], atol=1e-4)
    (printed,) = (json.loads(line) for line in (runs / "printed.txt").read_text().splitlines() if line.startswith("{"))
    alone = graphgpt.evaluate(trained, molecules_csv, part="all")
    assert (printed["count"], printed["mae"]) == (alone["count"], pytest.approx(alone["mae"]))


def wait_until(condition, job):
    deadline = time.monotonic() + 300
    while not condition():
        assert job.poll() is None and time.monotonic() < deadline
        time.sleep(0.0005)


def test_two_nodes_train_and_a_dead_rank_ends_the_job(molecules_csv, tmp_path):
    import psutil

    command = [ROOT / "scripts/launch.sh", "pretrain", molecules_csv, "--out", tmp_path, *NOISY]
    command += ["--steps", 100_000, "--save-every", 2]
    shared = {"PROCESSES": "1", "NNODES": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    nodes = [launch(command, NODE_RANK=str(rank), **shared) for rank in range(2)]
    try:
        wait_until(lambda: any(tmp_path.glob("checkpoints/step-*")), nodes[0])
        for worker in psutil.Process(nodes[1].pid).children():
            worker.kill()
        assert all(node.wait(timeout=120) != 0 for node in nodes)
    finally:
        for node in nodes:
            node.terminate()


def test_a_run_killed_at_random_and_during_a_save_ends_with_the_same_bits(molecules_csv, tmp_path):
    def start(name):
        options = ["--steps", 60, "--batch-size", 8, "--save-every", 1, "--ema", 0.9, "--mlp-dropout", 0.1]
        return launch(
            [BIN / "graphgpt", "pretrain", molecules_csv, "--out", tmp_path / name, "--size", "tiny", *options]
        )

    def newest():
        return max((path.name for path in checkpoints.glob("step-*")), default="")

    unbroken, checkpoints, rng = start("unbroken"), tmp_path / "killed/checkpoints", random.Random(0)
    for number, during_a_save in (signal.SIGKILL, False), (signal.SIGKILL, True), (signal.SIGTERM, False):
        before, job = newest(), start("killed")
        wait_until(lambda before=before: newest() > before, job)
        if during_a_save:
            wait_until(lambda job=job: any(checkpoints.glob(f".partial-{job.pid}-*")), job)
        else:
            time.sleep(rng.uniform(0, 0.15))
        job.send_signal(number)
        assert job.wait(timeout=120) == -number
    assert start("killed").wait(timeout=300) == unbroken.wait(timeout=300) == 0
    assert metrics(tmp_path / "killed")["resumed_from_step"] >= 3
    assert_same_weights(tmp_path / "killed", tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("content", "message"),
    [({}, "stage None"), ({"zero_optimization": {"stage": 2}, "optimizer": {}}, "Remove optimizer")],
)
def test_a_deepspeed_file_that_cannot_be_followed_is_refused(molecules_csv, tmp_path, content, message):
    (tmp_path / "own.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        graphgpt.pretrain(molecules_csv, tmp_path / "run", deepspeed=tmp_path / "own.json")

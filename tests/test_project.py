"""The files around the package work with it."""

import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import graphgpt
from graphgpt.options import FinetuneOptions

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_examples_run(example, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example.name, str(tmp_path), "2"])
    runpy.run_path(str(example))
    assert "test: {" in capsys.readouterr().out


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_configs_are_valid(config):
    assert FinetuneOptions.parse({"config": config}).model_fields_set


def test_two_launched_ranks_match_one_process(molecules_csv, tmp_path):
    options = {"size": "tiny", "steps": 6, "batch_size": 13, "accumulate": 2, "precision": "fp32", "device": "cpu"}
    alone = graphgpt.pretrain(molecules_csv, tmp_path / "one", **options)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    subprocess.run(
        [ROOT / "scripts/launch.sh", "pretrain", molecules_csv, "--out", tmp_path / "two", *flags],
        env=os.environ | {"PROCESSES": "2", "MASTER_PORT": str(port), "PATH": path, "GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=300,
    )
    together = json.loads((tmp_path / "two/metrics.json").read_text())
    assert together["valid"]["loss"] == pytest.approx(alone["valid"]["loss"], abs=1e-4)

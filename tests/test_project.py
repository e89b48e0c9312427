"""The files around the package work with it."""

import json
import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import miniatures
import pytest

import graphgpt
from graphgpt.cli import main
from graphgpt.options import FinetuneOptions

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_examples_run(example, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example.name, str(tmp_path), "2"])
    runpy.run_path(str(example))
    assert "test: {" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["quick", "regularised", "gin-finetune"])
def test_general_configs_are_found_by_name(name):
    assert FinetuneOptions.parse({"config": name}).model_fields_set


def test_a_length_on_the_command_line_replaces_the_recipes():
    options = FinetuneOptions.parse({"config": "ppa-finetune", "steps": 5})
    assert (options.steps, options.epochs) == (5, None)


def write_netlists(folder):
    for kind, device in {"filter": "C", "choke": "L"}.items():
        (folder / kind).mkdir(parents=True)
        for stages in range(1, 11):
            lines = (f"R{i} n{i} n{i + 1} 1k\n{device}{i} n{i + 1} 0 1u\n" for i in range(stages))
            (folder / kind / f"{stages}.cir").write_text("* ladder\n" + "".join(lines) + ".end\n")
    return folder


MINIATURES = {
    "pcqm4m-v2": miniatures.write_pcqm4m,
    "molpcba": miniatures.write_ogb_molecules,
    "molhiv": partial(miniatures.write_ogb_molecules, tasks=("HIV_active",)),
    **{name: partial(miniatures.write_ogb_links, name=f"ogbl-{name}") for name in ("ppa", "citation2", "wikikg2")},
    **{name: partial(miniatures.write_ogb_nodes, name=f"ogbn-{name}") for name in ("proteins", "products")},
    "reddit_threads": miniatures.write_tu,
    "spice": write_netlists,
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*/*_pretrain.sh")), ids=lambda path: path.stem)
def test_recipes_run_from_their_scripts(script, tmp_path):
    """A stand-in for `python` prints the command that the script ends in, which then runs without a cold start."""
    name = script.stem.removesuffix("_pretrain")
    data, stand_in = MINIATURES[name](tmp_path / "data"), tmp_path / "python"
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    stand_in.chmod(0o755)
    environment = {
        "DATA": str(data),
        "RUNS": str(tmp_path),
        "PROCESSES": "1",
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
    }
    for verb in "pretrain", "finetune":
        command = [script.with_name(f"{name}_{verb}.sh"), "--size", "tiny", "--steps", "2", "--batch-size", "4"]
        printed = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        ).stdout.splitlines()
        assert printed[:3] == ["-m", "graphgpt", verb] and main(printed[2:]) == 0
        assert json.loads((tmp_path / f"{name}-{verb}" / "metrics.json").read_text())["valid"]
    assert not graphgpt.load(tmp_path / f"{name}-finetune").config.neighbourhood

"""The package works from a wheel and from a git address, outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from samples import read_csv

import graphgpt
from graphgpt import InputError

ROOT = Path(__file__).parents[1]
OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation")


def call(*command, folder=None):
    return subprocess.run(list(map(str, command)), cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    for command in ["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]:
        call("git", *command, folder=folder)
    return folder


def install(what, folder):
    """Into a new environment, which borrows the dependencies of this one. Returns its packages and its command."""
    venv.create(folder / "env")
    [packages] = (folder / "env").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    call(folder / "env/bin/python", "-m", "pip", "install", *OFFLINE, "--ignore-installed", "--no-compile", what)
    return packages / "graphgpt", folder / "env/bin/graphgpt"


def files_of(package):
    return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}


def test_the_demo_runs_from_a_wheel(repository, tmp_path):
    call(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
    package, command = install(*tmp_path.glob("*.whl"), tmp_path)
    assert files_of(package) == files_of(ROOT / "src/graphgpt")
    assert "by predicting the mean" in call(command, "demo", "--steps", 2, folder=tmp_path)
    assert len(read_csv(tmp_path / "runs/demo/predictions.csv")) == 1017


def test_a_recipe_runs_by_name_from_a_git_address(repository, molecules_csv, tmp_path):
    package, command = install(f"git+{repository.as_uri()}", tmp_path)
    assert files_of(package) == files_of(ROOT / "src/graphgpt")
    assert call(command, "--version").split() == ["graphgpt", graphgpt.__version__]
    recipe = "--config", "molhiv-pretrain", "--size", "micro", "--steps", 2, "--batch-size", 4
    call(command, "pretrain", molecules_csv, *recipe, "--out", "run", folder=tmp_path)
    assert json.loads((tmp_path / "run/config.json").read_text())["stacking"] == "gated"


def test_a_missing_deepspeed_names_the_command_before_anything_is_written(molecules_csv, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "deepspeed", None)
    with pytest.raises(InputError, match=r'pip install deepspeed ninja.*pip install "\.\[deepspeed\]"'):
        graphgpt.pretrain(molecules_csv, tmp_path / "run", strategy="zero2")
    assert not (tmp_path / "run").exists()

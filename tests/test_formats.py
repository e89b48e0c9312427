"""What any release stored opens whole, and what is damaged is refused by name."""

import csv
import errno
import io
import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from damage import mutated
from stored import FOLDER, QUESTIONS, TABLE, answers

import graphgpt
from graphgpt import GraphStore, InputError
from graphgpt.data import store as stores
from graphgpt.data.cache import cache_folder
from graphgpt.training.zero import _without_pickled_code
from graphgpt.workflows import model as models

VERSIONS = sorted(FOLDER.iterdir())
NEWEST = VERSIONS[-1]
every_version = pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)


def test_the_current_formats_have_fixtures():
    assert json.loads((NEWEST / "store/store.json").read_text())["format_version"] == stores.FORMAT_VERSION
    assert json.loads((NEWEST / "run/config.json").read_text())["format_version"] == models.FORMAT_VERSION


@every_version
def test_a_store_opens_whole(version, tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    stored, fresh = graphgpt.load_dataset(version / "store"), graphgpt.load_dataset(tmp_path / "a.csv")
    assert stored.records.table.to_pylist() == list(csv.DictReader(io.StringIO(TABLE))) and list(stored.errors) == [2]
    assert stored.smiles.to_pylist() == fresh.smiles.to_pylist() and stored.fingerprint == fresh.fingerprint
    assert stored.graphs.content_hashes().tolist() == fresh.content_hashes.tolist()


@every_version
@pytest.mark.parametrize("name", QUESTIONS)
def test_a_run_answers_as_it_did(version, name):
    expected = json.loads((version / "answers.json").read_text())[name]
    np.testing.assert_allclose(answers(graphgpt.load(version / name), QUESTIONS[name]), expected, rtol=1e-4, atol=1e-4)


@every_version
def test_a_run_still_knows_its_data_and_can_be_built_on(version, tmp_path):
    for name, data in ("run", version / "store"), ("link-run", "karate"):
        test = json.loads((version / name / "metrics.json").read_text())["test"]
        again = graphgpt.evaluate(version / name, data)
        assert all(
            again[key] == pytest.approx(value, abs=1e-3) for key, value in test.items() if isinstance(value, float)
        )
    assert len(graphgpt.load(version / "generator-run").generate(2, nodes=3)) == 2
    settings = {"config": version / "gnn-run/settings.yaml", "init": version / "gnn-run", "steps": 1}
    assert graphgpt.finetune(version / "store", tmp_path / "run", **settings)["test"]["count"] == 1


@pytest.mark.parametrize(("name", "file"), [("store", "store.json"), ("run", "config.json")])
def test_a_later_format_asks_for_an_upgrade(name, file, tmp_path):
    folder = shutil.copytree(NEWEST / name, tmp_path / name)
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        (graphgpt.load if name == "run" else graphgpt.load_dataset)(folder)


def damage(file, rng):
    """An array mostly keeps its header, since damage there is the easy kind."""
    if file.suffix != ".npy" or not (array := np.load(file)).size or rng.random() < 0.2:
        return file.write_bytes(mutated(file.read_bytes(), rng))
    array = array.astype(rng.choice([array.dtype, array.dtype, np.int64, np.float32]))
    array.flat[rng.randrange(array.size)] = np.array(rng.choice([-2, -1, 0, 3, 40, 2**31 - 1])).astype(array.dtype)
    return np.save(file, rng.choice([array, array, array, array[1:], array.ravel(), array[None]]))


@pytest.mark.parametrize("name", ["store", *QUESTIONS])
def test_a_damaged_folder_works_or_is_named(name, tmp_path, monkeypatch):
    """Kernels run as plain Python here, where an index out of range is an IndexError."""
    monkeypatch.setattr("graphgpt.jit.Kernel.__call__", lambda kernel, *arguments: kernel.uncompiled(*arguments))
    folder, model, refused = shutil.copytree(NEWEST / name, tmp_path / name), graphgpt.load(NEWEST / "run"), 0
    files = sorted(filter(lambda path: path.is_file(), folder.rglob("*")))
    for seed in range(100):
        rng = random.Random(seed)
        whole = (file := rng.choice(files)).read_bytes()
        damage(file, rng)
        try:
            if name == "store":
                model.predict(GraphStore.open(folder), walks=1)
            else:
                answers(graphgpt.load(folder), QUESTIONS[name])
        except InputError:
            refused += 1
        file.write_bytes(whole)
    assert refused > 10


@pytest.mark.parametrize("change", [{"hidden_size": 2**24}, {"num_hidden_layers": 10**9}, {"vocab_size": 10**12}])
def test_a_configuration_cannot_ask_for_more_than_its_weights(change, tmp_path):
    folder = shutil.copytree(NEWEST / "run", tmp_path / "run")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    with pytest.raises(InputError, match="damaged"):
        graphgpt.load(folder)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.mkdir, ()


def test_no_stored_file_runs_code(tmp_path):
    trap, folder = MakesAFolder(tmp_path / "ran"), shutil.copytree(NEWEST / "link-run", tmp_path / "run")
    for file in folder.rglob("*.npy"):
        whole = file.read_bytes()
        np.save(file, np.array([trap]), allow_pickle=True)
        with pytest.raises(InputError, match="damaged"):
            graphgpt.load(folder)
        file.write_bytes(whole)
    torch.save(trap, tmp_path / "shard.pt")
    with pytest.raises(Exception, match="Weights only"), _without_pickled_code():
        torch.load(tmp_path / "shard.pt", weights_only=False)  # as DeepSpeed asks for it
    assert not trap.path.exists()


def test_a_damaged_cache_is_filled_again(tmp_path):
    (tmp_path / "a.smi").write_text("CCOCCCCCCBr\n")
    before = set(cache_folder().glob("stores/*"))
    graphgpt.load_dataset(tmp_path / "a.smi")
    [entry] = set(cache_folder().glob("stores/*")) - before
    (entry / "edges.npy").unlink()
    assert graphgpt.load_dataset(tmp_path / "a.smi").smiles.to_pylist() == ["CCOCCCCCCBr"]


def test_threads_can_load_at_once():
    with ThreadPoolExecutor(4) as threads:
        assert len(list(threads.map(graphgpt.load, [NEWEST / name for name in QUESTIONS] * 10))) == 40


def test_a_lack_of_resources_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(np, "load", Mock(side_effect=OSError(errno.EMFILE, "Too many open files")))
    with pytest.raises(OSError, match="Too many"):
        GraphStore.open(NEWEST / "store")

"""Malformed files, rows and scaffolds end in an InputError or a sound result, and never in another exception."""

import io
import json
import pickle
from contextlib import suppress
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from rdkit import Chem
from samples import random_graph

import graphgpt
from graphgpt import InputError
from graphgpt.generation import canvas
from graphgpt.generation.outlines import FILE_NAME, Outlines
from graphgpt.generation.scaffolds import Scaffold
from graphgpt.graphons.populations import Design
from graphgpt.options import DatasetOptions
from graphgpt.tokenization.decoding import decode_sequences


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("input")
    (folder / "a.smi").write_text("CCO\nc1ccccc1N\nCC(=O)O\n")
    (folder / "b.smi").write_text("CCN\nC1CC1F\n")
    graphgpt.pretrain([folder / "a.smi", folder / "b.smi"], folder / "run", objective="ntp", size="tiny", steps=1)
    return folder / "run"


def archive(arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def damaged_archives(arrays, trap):
    """Each array missing, pickled, or of another type or shape; and files that are no archive."""
    for name, array in arrays.items():
        yield archive({other: arrays[other] for other in arrays if other != name})
        for wrong in np.array([trap]), array[None], np.zeros(array.shape, complex), np.atleast_1d(array)[:0]:
            if name != "elements" or wrong.size:  # graphs have none
                yield archive(arrays | {name: wrong})
    whole = archive(arrays)
    yield from (b"", pickle.dumps(trap), whole[: len(whole) // 2], whole.replace(b"descr", b"((((("))


def test_damaged_outlines_never_reach_a_kernel(run, tmp_path, monkeypatch):
    model, arrays = graphgpt.load(run), dict(np.load(run / FILE_NAME))
    files = list(damaged_archives(arrays, Trap(tmp_path / "ran")))
    rng = np.random.default_rng(0)
    for name in ["nodes", "rows", "openings"] * 10:
        array = arrays[name].astype(np.int64)
        array.flat[rng.integers(array.size)] = rng.choice([-1, -(2**40), 5000, 2**62])
        files.append(archive(arrays | {name: array}))
    files += [archive(arrays | {"openings": arrays["openings"][:, order]}) for order in (np.s_[1:], np.s_[::-1])]
    monkeypatch.setattr(canvas, "_fill", None)
    for content in files:
        (tmp_path / FILE_NAME).write_bytes(content)
        with pytest.raises(InputError, match=r"outlines\.npz is damaged"):
            model.outlines = Outlines.load(tmp_path)
            model.generate(1)
    assert not (tmp_path / "ran").exists()


def test_a_damaged_cache_is_refused(tmp_path):
    design = Design(DatasetOptions(total_budget=400), 0.0, seed=0)
    arrays = dict(zip(("training", "test"), design.latents(tmp_path), strict=True))
    wrong = [arrays["test"][1:], arrays["test"] + 1, -arrays["test"], arrays["test"] * np.nan]
    files = [*damaged_archives(arrays, Trap(tmp_path / "ran")), *(archive(arrays | {"test": it}) for it in wrong)]
    for content in files:
        design.cache_file(tmp_path).write_bytes(content)
        with pytest.raises(InputError, match=r"is damaged.*transfer cache --overwrite"):
            design.population(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_damaged_sweeps_are_refused(tmp_path):
    sizes = {"total_budget": 100, "train_sizes": [6, 8, 10, 12], "test_sizes": 14, "k": 2}
    options = sizes | {"out": tmp_path / "sweep", "epochs": 1, "workers": 1, "lambda_mix": 0.5}
    graphgpt.transfer("size-shift", **options)
    (trial,), path = (tmp_path / "sweep/trials").iterdir(), tmp_path / "sweep/sweep.json"
    sweep = json.loads(path.read_text())
    (result,) = sweep["results"]
    for wrong in "text", [[]], {"a": []}, float("nan"), -1e300, True:
        results = ([result | {name: wrong}] for name in ("lambda_mix", "test_error", "sampling_error", "std"))
        parts = ({name: wrong} for name in sweep)
        for content in wrong, *(sweep | part for part in parts), *(sweep | {"results": own} for own in results):
            path.write_text(json.dumps(content))
            with pytest.raises(InputError, match="is damaged"):
                graphgpt.transfer("plot", path.parent)
    path.write_text(json.dumps(sweep))
    trial.write_text(json.dumps({"../outside": result}))
    with pytest.raises(InputError, match="is damaged"):
        graphgpt.transfer("size-shift", **options)
    assert not (tmp_path / "outside.json").exists()


@pytest.mark.parametrize("layout", ["short", "long", "prolonged"])
@pytest.mark.parametrize("scope", [16, 600])
def test_malformed_rows_are_refused_and_leave_the_rest_of_their_batch_alone(layout, scope):
    rng = np.random.default_rng(scope)
    graphs = [random_graph(rng) for _ in range(60)]
    tokenizer = graphgpt.GraphTokenizer.fit(graphs, layout=layout, scope=scope)
    batch, tokens = tokenizer.encode_batch(graphs), len(tokenizer.vocabulary)
    for rows in list(batch)[::2]:
        row, column = rng.integers(rows.shape)
        rows[row, column] = rng.choice([-1, 0, 1, 2, 4, 5, tokens, rng.integers(tokens), rng.choice(rows[:, column])])
    dense = np.empty((len(batch.tokens), 0))
    together, problems = decode_sequences(batch.tokens, batch.ptr, dense, tokenizer.vocabulary, tokenizer.coder, layout)
    assert len(problems) > 10 and all(number % 2 == 0 for number in problems)
    for number, rows in enumerate(batch):
        if number in problems:
            with pytest.raises(InputError):
                tokenizer.decode(rows)
        else:
            alone, among = tokenizer.decode(rows.astype(np.uint64)), together.to_pyg(number)
            assert alone.validate() and all(np.array_equal(value, among[name]) for name, value in alone)


def test_a_visit_without_its_index_or_with_rows_after_the_end_is_refused():
    tokenizer = graphgpt.GraphTokenizer.fit(["CCO"])
    for row, column, token in (1, 0, 0), (1, 0, tokenizer.vocabulary.starts[0]), (-1, 1, 10**6):
        rows = tokenizer.encode("CCO")
        rows[row, column] = token
        with pytest.raises(InputError, match="Pass the rows of one graph"):
            tokenizer.decode(rows)


def test_malformed_scaffolds_are_refused(run):
    model, rng = graphgpt.load(run), np.random.default_rng(0)
    pieces = [*"CCCNOc1()=#*.~ \0é", "[H]", "[*]", "[C+7]", "[CH]", "[O-]", "->", "c1ccccc1"]
    objects = [3, b"C", [], ["C", "N"], [None], {"a": 1}, nx.Graph(), nx.path_graph(3), Chem.Mol(), run, run / "none"]
    for scaffold in *objects, "", "*", "**", "é" * 300, "~nobody-at-all/C", "C" * 300:
        with pytest.raises(InputError):
            model.generate(1, scaffold=scaffold)
    for _ in range(150):
        text = "".join(rng.choice(pieces, rng.integers(1, 5)))
        with suppress(InputError):
            walks = Scaffold.read(text, model.tokenizer, model.outlines).walks(np.array([4]), rng).walks
            assert tuple(map(len, Chem.GetMolFrags(Chem.MolFromSmiles(text)))) and model.tokenizer.decode(walks[0])


def test_generate_replaces_a_file_only_if_asked_and_never_its_scaffold(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "start.smi").write_text("CC*\n")
    (own := tmp_path / "own.smi").write_text("CCO\n")
    with pytest.raises(InputError, match="would overwrite the input"):
        graphgpt.generate(run, tmp_path / "start.smi", scaffold="~/start.smi", overwrite=True)
    with pytest.raises(InputError, match="pass --overwrite"):
        graphgpt.generate(run, own)
    assert own.read_text() == "CCO\n"
    graphgpt.generate(run, own, num=2, nodes=4, scaffold="~/start.smi", overwrite=True)
    assert len(own.read_text().splitlines()) == 2

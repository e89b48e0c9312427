"""`predict` and `embed` hold one piece of their input at a time, and give what they would for the whole."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem
from samples import nci_smiles, read_csv

import graphgpt
from graphgpt.data.readers import molecule_files
from graphgpt.workflows import inference

SMILES = nci_smiles(60, most_atoms=16)
SMILES[16] = SMILES[17] = SMILES[59] = "C("
NAMES = [f"{number:03}" for number in range(59)] + ['Café "late", 5 µM']
FRAME = pd.DataFrame({"name": NAMES, "smiles": SMILES})


def write_sdf(path):
    blocks = [Chem.MolToMolBlock(Chem.MolFromSmiles(text)) if text != "C(" else "\nbroken\nM  END\n" for text in SMILES]
    blocks[-1] += "> <late>\nitem\n\n"
    path.write_text("".join(f"{name}{block}$$$$\n" for name, block in zip(NAMES, blocks, strict=True)), "utf-8")


def write_store(path):
    graphgpt.prepare(FRAME, path)


WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "cp1252.csv": lambda path: FRAME.to_csv(path, index=False, sep=";", encoding="cp1252"),
    "utf16.txt": lambda path: FRAME.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "a.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.parquet": FRAME.to_parquet,
    "a.smi": lambda path: path.write_text("".join(f"{s} {n}\n" for n, s in zip(NAMES, SMILES, strict=True)), "utf-8"),
    "a.sdf": write_sdf,
    "store": write_store,
}


@pytest.fixture(scope="module")
def whole(trained):
    model = graphgpt.load(trained)
    return model, model.predict(SMILES, walks=1), model.embed(SMILES, walks=1)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr("graphgpt.workflows.inputs.ROWS_AT_ONCE", 17)
    monkeypatch.setattr("graphgpt.data.readers.text._BLOCK", 200)


@pytest.mark.parametrize("name", WRITERS)
def test_pieces_give_what_the_whole_gives(name, whole, small_pieces, tmp_path, capsys):
    model, predictions, vectors = whole
    WRITERS[name](tmp_path / name)
    capsys.readouterr()
    predicted = graphgpt.predict(model, tmp_path / name, tmp_path / "out.csv", walks=1)
    assert capsys.readouterr().err.count("3 of 60") == 1
    np.testing.assert_allclose(predicted, predictions, atol=1e-4)
    rows = read_csv(tmp_path / "out.csv")
    assert [row["name"] for row in rows] == NAMES and ("late" in rows[0]) == (name == "a.sdf")
    assert [number for number, row in enumerate(rows) if row["error"]] == [16, 17, 59]
    np.testing.assert_array_equal([float(row["pred_atoms"] or "nan") for row in rows], predicted[:, 0])
    graphgpt.embed(model, tmp_path / name, tmp_path / "out.npy", walks=1)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), vectors, atol=1e-4)


def test_the_first_answers_come_before_the_rest_is_read(whole, small_pieces, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("smiles\n" + "CCO\n" * 10_000)
    featurised, featurise = [], molecule_files.molecule_store
    monkeypatch.setattr(molecule_files, "molecule_store", lambda *args: featurised.append(args[0]) or featurise(*args))
    first = next(whole[0].predict_pieces(tmp_path / "a.csv", graphgpt.options.PredictOptions()))
    assert len(first.values) == 17 and list(map(len, featurised)) == [17]


@pytest.mark.parametrize(("last", "message"), [(b"CC,1,2\n", "row 202: 3 cells"), (b'"CC,1\n', "row 202.*unclosed")])
def test_a_fault_in_the_last_row_leaves_the_earlier_output(last, message, whole, small_pieces, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"smiles,y\n" + b"CCO,1\n" * 200 + last))
    (tmp_path / "out.csv").write_text("pred_earlier,error")
    with pytest.raises(graphgpt.InputError, match=message):
        graphgpt.predict(whole[0], tmp_path / "a.csv.gz", tmp_path / "out.csv", walks=1)
    assert (tmp_path / "out.csv").read_text() == "pred_earlier,error" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("shift", range(4))
def test_a_character_that_a_block_would_cut_is_still_utf8(shift, small_pieces, tmp_path):
    names = ["x" * (160 + shift) + "\N{SNOWMAN}" * 100, "é"]
    (tmp_path / "a.csv").write_text(f"smiles,name\nCC,{names[0]}\nCCO,é\n", "utf-8")
    assert graphgpt.load_dataset(tmp_path / "a.csv").records.text("name").to_pylist() == names


def test_pairs_come_in_pieces_too(tmp_path, monkeypatch):
    graphgpt.finetune("karate", tmp_path / "run", task="edge", size="micro", steps=2)
    pairs = [(u, v) for u in range(8) for v in range(28, 35)]  # there is no node 34
    expected = graphgpt.load(tmp_path / "run").predict(pairs)
    (tmp_path / "pairs.txt").write_text("".join(f"{u} {v}\n" for u, v in pairs))
    monkeypatch.setattr("graphgpt.workflows.inputs.ROWS_AT_ONCE", 17)
    predicted = graphgpt.predict(tmp_path / "run", tmp_path / "pairs.txt", tmp_path / "out.csv")
    np.testing.assert_allclose(predicted, expected, atol=1e-5)
    assert [row["error"] for row in read_csv(tmp_path / "out.csv")] == ([""] * 6 + ["unknown node '34'"]) * 8


@pytest.mark.parametrize(("verb", "name"), [("predict", "own.csv"), ("predict", "own.npz"), ("embed", "own.npy")])
def test_a_file_of_the_users_is_not_replaced_unasked(verb, name, whole, tmp_path):
    (tmp_path / name).write_text("measured,error\n")
    with pytest.raises(graphgpt.InputError, match="pass --overwrite"):
        getattr(graphgpt, verb)(whole[0], ["CCO"], tmp_path / name)
    assert (tmp_path / name).read_text() == "measured,error\n"


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_batches_that_run_side_by_side_give_what_they_do_in_turn(precision, whole, monkeypatch):
    monkeypatch.setitem(inference._ROWS_AT_ONCE, "cpu", 200)
    model, own, seen, results = whole[0], torch.get_num_threads(), set(), []
    watch = model.network.encoder.register_forward_hook(lambda *_: seen.add(threading.current_thread()))
    try:
        for threads in 1, 2:
            torch.set_num_threads(threads)
            results.append(model.predict(SMILES, precision=precision))
            assert ThreadPoolExecutor().submit(torch.get_num_threads).result() == torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(own)
        watch.remove()
    np.testing.assert_array_equal(*results)
    assert seen > {threading.current_thread()}


def test_the_output_is_not_the_input_under_another_name(whole, tmp_path):
    FRAME.to_csv(tmp_path / "a.csv")
    (tmp_path / "b.csv").symlink_to("a.csv")
    with pytest.raises(graphgpt.InputError, match="overwrite the input"):
        graphgpt.predict(whole[0], tmp_path / "a.csv", tmp_path / "b.csv")

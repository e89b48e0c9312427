import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import AllChem
from samples import AWKWARD_SMILES, isomorphic, nci_smiles, random_graph
from torch_geometric.data import Data

import graphgpt
from graphgpt import GraphStore, InputError, load_dataset
from graphgpt.data.splits import TEST, TRAIN, VALID, split_graphs
from graphgpt.options import SplitOptions


def test_features_are_ogbs():
    from ogb.utils import smiles2graph

    smiles = AWKWARD_SMILES + nci_smiles(200)
    for text, graph in zip(smiles, load_dataset(smiles), strict=True):
        expected = smiles2graph(Chem.CanonSmiles(text))
        assert np.array_equal(graph.x, expected["node_feat"])
        assert np.array_equal(graph.edge_index, expected["edge_index"])
        assert np.array_equal(graph.edge_attr, expected["edge_feat"])


def test_a_molecule_has_one_graph_however_it_is_written():
    molecule = Chem.MolFromSmiles("C[C@H](N)C(=O)N[C@@H](/C=C/c1ccccc1)CO")
    spellings = Chem.MolToRandomSmilesVect(molecule, 8, randomSeed=1)
    spellings += [Chem.MolToSmiles(Chem.AddHs(molecule)), Chem.MolToSmiles(molecule, kekuleSmiles=True)]
    spellings += ["[CH3:9][C@H](N)C(=O)N[C@@H](/C=C/c1cc[cH:2]cc1)CO", f" {spellings[0]} ", Chem.AddHs(molecule)]
    assert len(set(load_dataset(spellings).content_hashes)) == 1


def test_unreadable_molecules_are_reported_by_row(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("smiles,y\nCCO,1\nC(,2\n\nC(C)(C)(C)(C)C,3\n,4\nCC O,5\nCCé,6\nC#N,7\n", "utf-8")
    store = load_dataset(tmp_path / "a.csv")
    assert store.source_rows.tolist() == [0, 6] and store.smiles.to_pylist() == ["CCO", "C#N"]
    message = capsys.readouterr().err
    assert "row 3: unreadable SMILES 'C('" in message and "row 5" in message and "valence" in message


@pytest.mark.parametrize("character", ["\n", "\r", "\0", "\t", " ", "\N{NO-BREAK SPACE}", "\N{ZERO WIDTH SPACE}"])
def test_no_character_cuts_a_smiles_short(character):
    assert list(load_dataset([f"CC{character}O", "CCO"]).errors) == [0]


def test_a_huge_molecule_is_refused():
    assert "the limit is 2,000" in load_dataset(["C" * 50_000]).errors[0]


def test_workers_give_what_one_process_gives(monkeypatch):
    smiles = [*nci_smiles(600), "bad", "CC"]
    alone = load_dataset(smiles)
    monkeypatch.setattr("graphgpt.data.molecules.stores._PARALLEL_FROM", 0)
    shared = load_dataset(smiles)
    assert shared.fingerprint == alone.fingerprint and list(shared.errors) == [600]


def test_every_format_gives_the_same_graphs(tmp_path):
    frame = pd.DataFrame({"SMILES": AWKWARD_SMILES[:8], "y": range(8)})
    frame.to_csv(tmp_path / "a.csv.gz")
    frame.to_csv(tmp_path / "a.TSV", sep="\t", index=False)
    frame.to_csv(tmp_path / "a.smi", sep=" ", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    with Chem.SDWriter(tmp_path / "a.sdf") as writer:
        for smiles in frame.SMILES:
            writer.write(Chem.MolFromSmiles(smiles))
    (tmp_path / "a.sdf.gz").write_bytes(gzip.compress((tmp_path / "a.sdf").read_bytes().replace(b"\n", b"\r\n")))
    for source in [*tmp_path.iterdir(), frame, frame.SMILES, list(map(Chem.MolFromSmiles, frame.SMILES))]:
        assert load_dataset(source).fingerprint == load_dataset(AWKWARD_SMILES[:8]).fingerprint, source


def test_sdf_keeps_items_of_rejected_molecules_and_coordinates_in_atom_order(tmp_path):
    good = Chem.AddHs(Chem.MolFromSmiles("OC(F)CN"))
    AllChem.EmbedMolecule(good, randomSeed=0)
    bad = Chem.MolToMolBlock(Chem.MolFromSmiles("FC(F)(F)(F)F", sanitize=False))
    (tmp_path / "a.sdf").write_text(f"{bad}> <y>\n1.5\n\n$$$$\n{Chem.MolToMolBlock(good)}>  <y>  (2)\n2\n\n$$$$\n")
    store = load_dataset(tmp_path / "a.sdf")
    assert store.records.text("y").to_pylist() == ["1.5", "2"] and "valence" in store.errors[0]
    for atom in 0, 2, 4:
        ours = store[0].pos[store[0].x[:, 0] == good.GetAtomWithIdx(atom).GetAtomicNum() - 1]
        np.testing.assert_allclose(ours[0], good.GetConformer().GetPositions()[atom], atol=1e-3)


@pytest.mark.parametrize("attributes", ["none", "discrete", "real", "mixed"])
def test_a_saved_store_gives_the_graphs_back(attributes, tmp_path):
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, attributes) for _ in range(50)]
    stored = graphgpt.prepare(graphs, tmp_path / "store")
    assert all(isomorphic(*pair) for pair in zip(graphs, stored, strict=True))
    assert stored.graphs.edges.dtype == np.uint8
    assert np.array_equal(stored.content_hashes, load_dataset(graphs).content_hashes)


def test_networkx_attributes_become_inputs_and_labels():
    graph = nx.MultiDiGraph(y=[1, 2.5], name="g")
    graph.add_node("a", kind="gate", size=3, place=[0.5, 1.0])
    graph.add_node("b", kind="wire", size=4, place=[2.0, 3.0])
    graph.add_edges_from([("a", "b"), ("a", "b"), ("b", "a")], weight=0.25)
    store = load_dataset([graph])
    assert store[0].x.tolist() == [[0, 3], [1, 4]] and store[0].x_real.tolist() == [[0.5, 1], [2, 3]]
    assert sorted(store[0].edge_index.T.tolist()) == [[0, 1], [0, 1], [1, 0]]
    assert store.labels == ("y0", "y1") and "graph_attr" not in store[0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "empty"),
        ([nx.Graph(), "CC"], "Item 1 is a str"),
        ([Data(edge_index=torch.tensor([[0], [5]]), num_nodes=2)], "Graph 0: `edge_index` spans 0 to 5"),
        ([Data(x=torch.ones(2, 1)), Data(num_nodes=1)], "Graph 1 has no `x`"),
        ([Data(x=torch.ones(2, 1)), Data(x=torch.ones(2, 3))], "3 columns"),
        ("nowhere.csv", "no file or folder nowhere.csv"),
    ],
)
def test_bad_sources_are_named(source, message):
    with pytest.raises(InputError, match=message):
        load_dataset(source)


def test_the_cache_follows_the_content(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text("smiles\nCC\n")
    first = load_dataset(path)
    with monkeypatch.context() as patch:
        patch.setattr("graphgpt.data.molecules.stores.featurise", None)
        assert load_dataset(path).fingerprint == first.fingerprint
    path.write_text("smiles\nCO\n")
    assert load_dataset(path).smiles.to_pylist() == ["CO"]


def test_an_interrupted_save_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("graphgpt.data.store.write_json", interrupt)
    with pytest.raises(KeyboardInterrupt):
        graphgpt.prepare(["CC"], tmp_path / "store")
    assert not list(tmp_path.iterdir())


def test_a_damaged_store_is_named(tmp_path):
    graphgpt.prepare(["CC"], tmp_path / "store")
    (tmp_path / "store" / "edges.npy").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        GraphStore.open(tmp_path / "store")


def split(store, kind, **options):
    return split_graphs(store, SplitOptions(split=kind, valid_fraction=0.1, test_fraction=0.1, **options))


def test_a_random_split_keeps_copies_of_a_molecule_together():
    smiles = sorted(set(nci_smiles(110)))[:100]
    parts = split(load_dataset(smiles * 2), "random")
    assert np.array_equal(parts[:100], parts[100:]) and np.bincount(parts).tolist() == [160, 20, 20]


def test_a_scaffold_is_in_one_part_only():
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    smiles = nci_smiles(300)
    parts = split(load_dataset(smiles), "scaffold")
    scaffolds = [MurckoScaffoldSmiles(text, includeChirality=True) for text in smiles]
    assert len(set(zip(scaffolds, parts, strict=True))) == len(set(scaffolds))
    assert np.bincount(parts).tolist() == [240, 30, 30]


@pytest.mark.parametrize("name", ["bace", "esol", "freesolv"])
def test_the_scaffold_split_is_ogbs(public_data, name):
    folder = public_data / "ogb" / f"ogbg_mol{name}"
    parts = split(load_dataset(folder / "mapping" / "mol.csv.gz"), "scaffold")
    for part, code in ("train", TRAIN), ("valid", VALID), ("test", TEST):
        assert set(np.flatnonzero(parts == code)) == set(np.loadtxt(folder / "split" / "scaffold" / f"{part}.csv.gz"))


def test_a_split_column_is_read_in_any_spelling():
    frame = pd.DataFrame({"smiles": ["C", "CC", "CCC", "CCCC"], "Fold": ["Train", " val", "TEST", "training"]})
    assert split(load_dataset(frame), "official", split_column="fold").tolist() == [TRAIN, VALID, TEST, TRAIN]
    with pytest.raises(InputError, match=r"row 2 \('tset'\)"):
        split(load_dataset(frame.replace("TEST", "tset")), "official", split_column="fold")

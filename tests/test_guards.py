"""Inputs that are close to, but not, what a model or tokenizer was made for."""

import errno
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from samples import isomorphic, nci_smiles
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx, from_smiles

import graphgpt
from graphgpt import GraphTokenizer, InputError
from graphgpt.data.readers.networks.queries import read_queries

QUICK = {"size": "tiny", "steps": 2, "batch_size": 8}


def write_edges(path, edges):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"n{u} n{v}\n" for u, v in edges))
    return path


def labelled_graph(seed):
    graph, generator = from_networkx(nx.gnm_random_graph(40, 90, seed)), torch.Generator().manual_seed(seed)
    return Data(torch.randn(40, 3, generator=generator), graph.edge_index, y=torch.arange(40) % 2)


def test_a_node_model_predicts_on_the_graph_that_it_is_given(tmp_path):
    graphgpt.finetune(labelled_graph(0), tmp_path / "run", **QUICK)
    model, other = graphgpt.load(tmp_path / "run"), labelled_graph(1)
    assert np.array_equal(model.predict(labelled_graph(0)), model.predict(range(40)))
    assert not np.allclose(model.predict(other), model.predict(range(40)), atol=1e-3)
    accuracy = np.mean((model.predict(other)[:, 0] > 0.5) == other.y.numpy())
    assert graphgpt.evaluate(model, other)["accuracy"] == accuracy
    graphgpt.finetune(other, tmp_path / "other", init=tmp_path / "run", split_seed=1, **QUICK)  # equal ids are no leak
    with pytest.raises(InputError, match="tested here"):
        graphgpt.finetune(labelled_graph(0), tmp_path / "again", init=tmp_path / "run", split_seed=1, **QUICK)


def test_a_changed_copy_of_the_training_graph_cannot_test_a_link_model(tmp_path):
    edges = list(nx.gnm_random_graph(60, 200, 0).edges)
    original, changed = write_edges(tmp_path / "a.txt", edges), write_edges(tmp_path / "b.txt", [*edges, (0, "ew")])
    metrics = graphgpt.finetune(original, tmp_path / "run", task="edge", split_seed=1, **QUICK)
    graphgpt.load(tmp_path / "run").save(tmp_path / "copy")
    model = graphgpt.load(tmp_path / "copy")
    assert graphgpt.evaluate(model, original) == metrics["test"] | {"part": "test"}
    with pytest.raises(InputError, match="would test"):
        graphgpt.evaluate(model, changed)
    with pytest.raises(InputError, match="held out here"):
        graphgpt.finetune(changed, tmp_path / "next", init=tmp_path / "run", **QUICK)
    with pytest.raises(InputError, match="Transpose"):
        model.predict(np.zeros((2, 7), int))
    assert np.array_equal(model.embed(write_edges(tmp_path / "renamed.txt", edges)), model.embed(original))


def test_evaluate_scores_the_test_edges_that_it_is_given(tmp_path):
    edges = np.random.default_rng(0).permutation(nx.gnm_random_graph(30, 200, 0).edges)
    for name, test in {"first": edges[:10], "second": edges[10:35]}.items():
        write_edges(tmp_path / name / "train.txt", edges[35:])
        write_edges(tmp_path / name / "test.txt", test)
    graphgpt.finetune(tmp_path / "first", tmp_path / "run", identity=True, **QUICK)
    assert [graphgpt.evaluate(tmp_path / "run", tmp_path / name)["count"] for name in ("first", "second")] == [10, 25]


def test_one_more_row_does_not_hide_a_leak(trained, molecules_csv, tmp_path, capsys):
    (tmp_path / "more.csv").write_text(molecules_csv.read_text() + "x,CCCCF,5,False,none\n")
    with pytest.raises(InputError, match="tested here"):
        graphgpt.finetune(tmp_path / "more.csv", tmp_path / "run", init=trained, target="atoms", split_seed=3, **QUICK)
    graphgpt.evaluate(trained, tmp_path / "more.csv", walks=1)
    assert "was trained on 240 of them" in capsys.readouterr().err


def test_a_prepared_store_keeps_its_split_of_edges(tmp_path):
    edges = write_edges(tmp_path / "a.txt", nx.gnm_random_graph(60, 200, 0).edges)
    graphgpt.prepare(edges, tmp_path / "store", test_fraction=0.4)
    assert graphgpt.finetune(tmp_path / "store", tmp_path / "run", walks=1, **QUICK)["test"]["count"] == 2 * 80


def test_a_relation_on_undirected_edges_is_an_attribute(tmp_path):
    graph = nx.gnm_random_graph(30, 100, 0)
    nx.set_edge_attributes(graph, {edge: "ab"[sum(edge) % 2] for edge in graph.edges}, "relation")
    assert "roc_auc" in graphgpt.finetune(graph, tmp_path, **QUICK)["test"]


def test_a_split_column_is_no_input_and_minus_one_no_class(tmp_path):
    edges = write_edges(tmp_path / "a.txt", nx.cycle_graph(20).edges)
    rows = (f"n{i},{i % 2},{'test' if i < 4 else 'train'}\n" for i in range(20))
    (tmp_path / "nodes.csv").write_text("id,y,fold\n" + "".join(rows))
    graphgpt.finetune(edges, tmp_path / "a", node_table=tmp_path / "nodes.csv", split_column="fold", **QUICK)
    assert "fold" not in [column.name for column in graphgpt.load(tmp_path / "a").tokenizer.schema.columns]
    graph = labelled_graph(0)
    graph.y[:5] = -1
    graphgpt.finetune(graph, tmp_path / "b", **QUICK)
    assert list(graphgpt.load(tmp_path / "b").targets[0].classes) == ["0", "1"]


def test_a_model_is_not_overwritten_because_its_metrics_are_gone(molecules_csv, tmp_path):
    graphgpt.pretrain(molecules_csv, tmp_path, **QUICK)
    (tmp_path / "metrics.json").unlink()
    with pytest.raises(InputError, match="finished run"):
        graphgpt.pretrain(molecules_csv, tmp_path, **QUICK)


def test_pygs_own_molecules_are_read_from_their_smiles(trained):
    model, smiles = graphgpt.load(trained), nci_smiles(5)
    assert np.array_equal(model.predict([from_smiles(text) for text in smiles]), model.predict(smiles))
    assert np.isnan(model.predict(pd.Series(["CC", pd.NA], dtype="string"))[:, 0]).tolist() == [False, True]


def path_with(name, *values):
    graph = nx.path_graph(len(values))
    nx.set_node_attributes(graph, dict(enumerate(values)), name)
    return graph


def test_a_node_attribute_named_label_is_tokenized():
    graph = path_with("label", 3, 1, 2)
    for tokenizer in GraphTokenizer.fit([graph]), GraphTokenizer.fit(graph):
        assert isomorphic(tokenizer.decode(tokenizer.encode(graph)), graphgpt.load_dataset([graph])[0])


def test_a_graph_from_another_store_keeps_its_categories():
    tokenizer = GraphTokenizer.fit([path_with("element", "C", "N", "O")])
    oxygen = graphgpt.load_dataset([path_with("element", "O")])
    assert tokenizer.vocabulary.names[tokenizer.encode(oxygen[0])[0, 1]] == "O"


def test_a_networkx_graph_is_read_alike_alone_and_among_others():
    graphs = [nx.path_graph(1), nx.path_graph(2), nx.path_graph(3)]
    nx.set_edge_attributes(graphs[1], 1, "weight")
    nx.set_edge_attributes(graphs[2], 0.5, "weight")
    tokenizer = GraphTokenizer.fit(graphs)
    for graph, stored in zip(graphs, graphgpt.load_dataset(graphs), strict=True):
        assert isomorphic(tokenizer.decode(tokenizer.encode(graph)), stored)


def test_encode_batch_takes_the_graphs_that_are_meant():
    store = graphgpt.load_dataset(["C", "CC", "CCC", "CCCC"])
    tokenizer = GraphTokenizer.fit(store)
    for indices in [False, False, True, True], torch.tensor([2, 3]), [-2, -1]:
        assert tokenizer.encode_batch(store, indices).lengths.tolist() == [4, 5]
    assert [graph.num_nodes for graph in store[1:3]] == [2, 3]
    with pytest.raises(InputError, match="4 graphs"):
        tokenizer.encode_batch(store, [9])
    with pytest.raises(InputError, match="item 1: unreadable"):
        tokenizer.encode_batch(["CCO", "bad", "C", "CCC"], [2])


def test_a_stage_on_other_labels_does_not_hide_a_leak(trained, molecules_csv, tmp_path):
    frame = pd.read_csv(molecules_csv).rename(columns={"atoms": "size"})
    graphgpt.finetune(frame, tmp_path / "between", target="size", init=trained, steps=1)
    with pytest.raises(InputError, match="trained on labels that are tested here"):
        graphgpt.finetune(molecules_csv, tmp_path / "run", target="atoms", init=tmp_path / "between", split_seed=1)


CLUB = nx.karate_club_graph()
SHUFFLED = np.random.default_rng(0).permutation(34).tolist()


@pytest.mark.parametrize(
    "header", ["id,node1,node2", "index,a,b", "Unnamed: 0,node1,node2", ",a,b", "id,caller,callee"]
)
def test_row_numbers_are_not_taken_for_an_end(header, tmp_path):
    edges = [sorted(edge, reverse=row % 2) for row, edge in enumerate(CLUB.edges)]
    (tmp_path / "e.csv").write_text(header + "\n" + "".join(f"{row},{u},{v}\n" for row, (u, v) in enumerate(edges)))
    store = graphgpt.load_dataset(tmp_path / "e.csv")
    assert sorted(map(tuple, np.sort(store.graphs.edges).tolist())) == sorted(CLUB.edges)
    assert next(read_queries(tmp_path / "e.csv", store, 2, 100)).numbers.tolist() == edges


def test_a_tree_of_numbered_rows_keeps_its_first_column(tmp_path):
    (tmp_path / "e.csv").write_text("id,parent,weight\n" + "".join(f"{n},{n // 2},{n / 7}\n" for n in range(1, 30)))
    edges = graphgpt.load_dataset(tmp_path / "e.csv", directed=True).graphs.edges
    assert edges.tolist() == [[n, n // 2] for n in range(1, 30)]


@pytest.mark.parametrize("header", [",member", "index,node", "rank,node", "id,node"])
def test_row_numbers_are_not_taken_for_nodes(header, tmp_path):
    nx.write_edgelist(CLUB, tmp_path / "e.txt", data=False)
    (tmp_path / "n.csv").write_text(
        f"{header},label\n" + "".join(f"{r},{n},{n * 10}\n" for r, n in enumerate(SHUFFLED))
    )
    store = graphgpt.load_dataset(tmp_path / "e.txt", node_table=tmp_path / "n.csv")
    assert store.records.text("label").to_pylist() == [str(node * 10) for node in range(34)]
    frame = pd.DataFrame({"node": SHUFFLED, "label": 0}).set_index("node")
    for source in tmp_path / "n.csv", frame:
        assert next(read_queries(source, store, 1, 100)).numbers[:, 0].tolist() == SHUFFLED


def test_a_model_reads_data_as_it_did_in_training(tmp_path):
    smiles, brief = nci_smiles(40, most_atoms=16), {"size": "micro", "steps": 2}
    pd.DataFrame({"smiles": "C", "parent": smiles, "y": range(40)}).to_csv(tmp_path / "a.csv", index=False)
    metrics = graphgpt.finetune(tmp_path / "a.csv", tmp_path / "run", target="y", smiles_column="parent", **brief)
    model = graphgpt.load(tmp_path / "run")
    assert graphgpt.evaluate(model, tmp_path / "a.csv")["mae"] == pytest.approx(metrics["test"]["mae"])
    np.testing.assert_allclose(model.predict(tmp_path / "a.csv"), model.predict(pd.DataFrame({"smiles": smiles})))
    assert model.predict(smiles[0]) == pytest.approx(model.predict(smiles[:1]))
    nx.write_edgelist(CLUB, tmp_path / "e.txt", data=False)
    metrics = graphgpt.finetune(tmp_path / "e.txt", tmp_path / "links", directed=True, **brief)
    assert graphgpt.evaluate(tmp_path / "links", tmp_path / "e.txt")["ap"] == pytest.approx(metrics["test"]["ap"])


def test_predictions_replace_only_predictions(trained, tmp_path):
    (tmp_path / "mine.csv").write_text("smiles,y\nCCO,1\n")
    with pytest.raises(InputError, match="--overwrite"):
        graphgpt.predict(trained, ["CC"], tmp_path / "mine.csv")
    graphgpt.predict(trained, ["CC"], tmp_path / "mine.csv", overwrite=True)
    graphgpt.predict(trained, ["CCN"], tmp_path / "mine.csv")
    assert pd.read_csv(tmp_path / "mine.csv").smiles.tolist() == ["CCN"]


def test_a_store_outlives_a_replacement_that_the_disk_refuses(tmp_path, monkeypatch):
    graphgpt.prepare(["CCO", "CCN"], tmp_path / "store")

    def refuse(descriptor):
        if Path(f"/proc/self/fd/{descriptor}").resolve().suffix == ".npy":
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", refuse)
        graphgpt.prepare(["CCC"], tmp_path / "store", overwrite=True)
    assert graphgpt.load_dataset(tmp_path / "store").smiles.to_pylist() == ["CCO", "CCN"]
    assert len(graphgpt.prepare(["CCC"], tmp_path / "store", overwrite=True)) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["store"]

"""The GNN baselines and their objectives, against dense formulas, PyG and NetworkX."""

import json
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from samples import nci_smiles, random_graph, read_csv
from torch.nn import functional as F
from torch_geometric.nn import GATConv, GCNConv

import graphgpt
from graphgpt.cli import main
from graphgpt.data.examples import WholeGraphs
from graphgpt.data.structure import hops_from_random_nodes
from graphgpt.models.gnn.layers import LAYERS
from graphgpt.objectives.similarity import subtree_similarities
from graphgpt.tokenization.vocabulary import MASK

SMILES = nci_smiles(150, most_atoms=24)
BRIEFLY = {"steps": 2, "width": 16, "layers": 2, "valid_fraction": 0.2}


def sample_of(source):
    store = graphgpt.load_dataset(source)
    return WholeGraphs(store.graphs, np.arange(len(store))).some()


@pytest.mark.parametrize("kind", LAYERS)
@torch.no_grad()
def test_layers_compute_their_formulas(kind):
    torch.manual_seed(0)
    adjacency = torch.tensor(nx.to_numpy_array(nx.gnp_random_graph(9, 0.3, seed=0)) + np.eye(9)).float()
    arcs, nodes, layer = adjacency.nonzero().T, torch.randn(9, 6), LAYERS[kind](6)
    embedded, degrees = torch.randn(arcs.shape[1], 6) * (kind != "gat"), adjacency.sum(1, keepdim=True)
    incoming = torch.zeros(9, 6).index_add(0, arcs[1], embedded)
    if kind == "gin":
        expected = layer.mlp(adjacency @ nodes + incoming)
    elif kind == "sage":
        expected = F.normalize((adjacency @ layer.linear(nodes) + incoming) / degrees)
    elif kind == "gcn":
        theirs = GCNConv(6, 6, bias=False)
        theirs.lin = layer.linear
        expected = theirs(nodes, arcs) + torch.zeros(9, 6).index_add(
            0, arcs[1], embedded / degrees[arcs].prod(0).sqrt()
        )
    else:
        theirs = GATConv(6, 6, heads=2, concat=False, bias=False)
        theirs.lin, (theirs.att_dst.data[0], theirs.att_src.data[0]) = layer.linear, layer.attention.chunk(2, dim=1)
        expected = theirs(nodes, arcs)
    torch.testing.assert_close(layer(nodes, arcs, embedded), expected)


@pytest.mark.parametrize(("kind", "attributes"), list(zip(LAYERS, ["mixed", "none", "real", "discrete"], strict=True)))
def test_a_graphs_state_depends_on_neither_its_numbering_nor_its_company(kind, attributes, tmp_path):
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, attributes) for _ in range(30)]
    graphgpt.pretrain(graphs, tmp_path / "run", model=kind, objective=["structure", "similarity"], **BRIEFLY)
    model = graphgpt.load(tmp_path / "run")
    shuffled = [graph.subgraph(torch.tensor(rng.permutation(graph.num_nodes))) for graph in graphs]
    distinct = [i for i, graph in enumerate(graphs) if 1 < graph.num_nodes != graph.num_edges]  # PyG would mix those up
    together = model.embed(graphs)
    assert model.embed([shuffled[i] for i in distinct]) == pytest.approx(together[distinct], abs=1e-4)
    assert model.embed(graphs[3:4])[0] == pytest.approx(together[3], abs=1e-5) and together.std(0).min() > 0


def test_directions_reach_the_model(tmp_path):
    stars = [nx.DiGraph([(0, 1), (0, 2)]), nx.DiGraph([(1, 0), (2, 0)])]
    graphgpt.pretrain(stars * 5, tmp_path / "run", model="gin", objective="structure", **BRIEFLY)
    assert not np.allclose(*graphgpt.load(tmp_path / "run").embed(stars), atol=1e-4)


def test_gin_learns_molecules_through_every_verb(molecules_csv, tmp_path):
    run, flags = tmp_path / "run", ["--model", "gin", "--width", "32", "--steps", "150", "--members", "1"]
    assert main(["finetune", str(molecules_csv), "--target", "has_nitrogen", "rings", "--out", str(run), *flags]) == 0
    test = json.loads((run / "metrics.json").read_text())["test"]
    assert test["accuracy"] > 0.75 and graphgpt.evaluate(run, molecules_csv)["accuracy"] == test["accuracy"]
    chances = graphgpt.predict(run, molecules_csv, tmp_path / "out.csv")[:, 0]
    has_nitrogen = np.array([row["has_nitrogen"] == "True" for row in read_csv(molecules_csv)])
    assert chances[has_nitrogen].mean() > chances[~has_nitrogen].mean() + 0.4
    assert graphgpt.embed(run, ["C" * 400], tmp_path / "out.npy").shape == (1, 32)  # past a transformer's scope


def test_gcn_learns_karate_on_the_tutorials_split(tmp_path):
    assert main(["finetune", "karate", "--task", "node", "--model", "gcn", "--out", str(tmp_path / "run")]) == 0
    test = json.loads((tmp_path / "run" / "metrics.json").read_text())["test"]
    model = graphgpt.load(tmp_path / "run")
    assert test["count"] == 11 and test["accuracy"] >= 7 / 11
    assert model.predict([32, 0]) == pytest.approx(model.predict("karate")[[32, 0]], abs=1e-6)


@pytest.mark.parametrize("options", [{"task": "edge"}, {"task": "node", "target": "side", "fan_out": 4}], ids=str)
def test_gnns_learn_from_subgraphs(options, tmp_path):
    graph = nx.planted_partition_graph(2, 40, 0.25, 0.01, seed=0)
    graph = nx.Graph(graph.edges)
    nx.set_node_attributes(graph, {node: "ab"[node // 40] for node in graph}, "side")
    nx.set_node_attributes(graph, {node: float(node // 40 + node % 3) + 0.5 for node in graph}, "hint")
    metrics = graphgpt.finetune(
        graph, tmp_path / "run", model="sage", width=32, steps=100, test_fraction=0.3, **options
    )
    assert metrics["test"]["roc_auc"] > 0.62


def test_masking_hides_its_share_of_nodes_and_their_edges_in_both_directions(tmp_path):
    graphgpt.pretrain(SMILES, tmp_path / "run", objective="masking", mask_edges=True, **BRIEFLY)
    model, sample = graphgpt.load(tmp_path / "run"), sample_of(SMILES)
    batch = model.network.objective.collate(model.collator(), sample)
    is_masked, arcs = (batch["tokens"] == MASK).all(1), batch["arcs"]
    assert np.bincount(batch["graph"][is_masked]).tolist() == [int(0.15 * n) + 1 for n in sample.graphs.node_counts]
    hidden = (batch["arc_kinds"][batch["arc_kind"]] == MASK).all(1)
    assert torch.equal(hidden, is_masked[arcs].any(0) & (arcs[0] != arcs[1]))
    elements = [model.tokenizer.vocabulary.names[token] for token in batch["node_targets"][:, 0]]
    assert elements == [
        sample.graphs.schema.columns[0].categories[c] for c in sample.graphs.discrete["node"][is_masked, 0]
    ]
    assert batch.counts == (is_masked.sum(), hidden.sum() / 2)


def test_context_and_neighbourhood_are_those_of_networkx(tmp_path):
    graphgpt.pretrain(SMILES, tmp_path / "run", objective="context", radii=[3, 2, 4], **BRIEFLY)
    model, sample = graphgpt.load(tmp_path / "run"), sample_of(["CCO", *SMILES[:29]])
    batch = model.network.objective.collate(model.collator(), sample)
    centres = hops_from_random_nodes(sample.graphs, sample.keys)[0] - sample.graphs.node_ptr[:-1]
    rings = [Counter(nx.shortest_path_length(sample.graphs.to_networkx(i), c).values()) for i, c in enumerate(centres)]
    near, context = (np.bincount(batch[name], minlength=30).tolist() for name in ("graph", "context/graph"))
    assert near == [sum(ring[hop] for hop in range(4)) if ring[3] else 0 for ring in rings] and 0 in near
    assert context == [ring[3] + ring[4] for ring in rings]
    assert np.bincount(batch["anchor_owners"]).tolist() == [ring[3] for ring in rings if ring[3]]
    none = model.network.objective.collate(model.collator(), sample_of(["CC", "CO"]))
    assert none.counts == (0,) and model.network.train()(none) == 0


def test_similarity_is_the_cosine_of_subtree_counts():
    graphs = [nx.gnm_random_graph(8, 9, seed=seed) for seed in range(5)]
    counts = []
    for graph in graphs:
        nx.set_node_attributes(graph, "a", "start")
        hashes = nx.weisfeiler_lehman_subgraph_hashes(
            graph, node_attr="start", iterations=3, include_initial_labels=True
        )
        counts.append(Counter(label for labels in hashes.values() for label in enumerate(labels)))
    products = np.array([[sum(a[label] * b[label] for label in a) for b in counts] for a in counts])
    expected = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    assert subtree_similarities(graphgpt.load_dataset(graphs).graphs) == pytest.approx(expected)


@pytest.mark.parametrize("objective", ["masking", "context", "similarity"])
def test_objectives_lower_their_loss(objective, tmp_path):
    options = BRIEFLY | {"model": "gin", "objective": objective, "radii": [2, 1, 3], "width": 32, "batch_size": 32}
    first, last = (graphgpt.pretrain(SMILES, tmp_path / str(n), **options | {"steps": n})["valid"] for n in (1, 100))
    assert last["loss"] < 0.92 * first["loss"]


def test_stages_chain_and_only_the_encoder_passes(molecules_csv, tmp_path):
    graphgpt.pretrain(SMILES, tmp_path / "nodes", model="gat", **BRIEFLY)
    unchanged = {"steps": 1, "lr": 1e-12}
    options = {"objective": "supervised", "target": ["has_nitrogen", "rings"], "init": tmp_path / "nodes"}
    assert graphgpt.pretrain(molecules_csv, tmp_path / "graphs", **options, **unchanged)["test"] == {}
    graphgpt.finetune(molecules_csv, tmp_path / "last", target="atoms", init=tmp_path / "graphs", **unchanged)
    first, last = (
        dict(graphgpt.load(tmp_path / name).network.encoder.named_parameters()) for name in ("nodes", "last")
    )
    torch.testing.assert_close(first, last)


def test_frozen_layers_keep_their_batch_statistics(molecules_csv, tmp_path):
    graphgpt.pretrain(SMILES, tmp_path / "a", model="gin", **BRIEFLY)
    graphgpt.finetune(molecules_csv, tmp_path / "b", target="atoms", init=tmp_path / "a", freeze=2, steps=2)
    torch.testing.assert_close(*(graphgpt.load(tmp_path / name).network.encoder.state_dict() for name in "ab"))


def test_recomputing_changes_neither_weights_nor_batch_statistics(tmp_path):
    for name, recompute in ("a", False), ("b", True):
        graphgpt.pretrain(SMILES, tmp_path / name, model="gin", recompute=recompute, **BRIEFLY)
    torch.testing.assert_close(*(graphgpt.load(tmp_path / name).network.state_dict() for name in "ab"))


def test_labels_seen_in_a_combined_or_earlier_stage_are_not_tested(molecules_csv, tmp_path):
    options = BRIEFLY | {"model": "gin", "objective": "supervised"}
    graphgpt.pretrain([Path("graphons:60"), Path("graphons:40")], tmp_path / "combined", **options)
    graphgpt.pretrain(molecules_csv, tmp_path / "first", target="atoms", **options | {"split_seed": 1})
    graphgpt.pretrain(SMILES, tmp_path / "second", init=tmp_path / "first", steps=1)
    for data, init, target in ("graphons:60", "combined", "label"), (molecules_csv, "second", "atoms"):
        with pytest.raises(graphgpt.InputError, match="labels that are tested here"):
            graphgpt.finetune(data, tmp_path / "last", target=target, init=tmp_path / init)


def test_supervised_pretraining_takes_each_sources_labels(tmp_path):
    (tmp_path / "a.csv").write_text("smiles,size,odd\nC,1.5,yes\nCC,2.5,no\nCCC,3.5,yes\n")
    (tmp_path / "b.csv").write_text("smiles,Size\nCCCCO,4.5\n")
    options = BRIEFLY | {"model": "gin", "objective": "supervised", "target": ["size", "odd"], "valid_fraction": 0}
    graphgpt.pretrain([tmp_path / "a.csv", tmp_path / "b.csv"], tmp_path / "run", **options)
    size, odd = graphgpt.load(tmp_path / "run").targets
    assert size.mean == 3 and odd.kind == "binary"


def test_exclude_removes_held_out_molecules_however_they_are_written(tmp_path):
    (tmp_path / "assay.csv").write_text("smiles,split\nOCC,test\nC[C@H](N)O,valid\nCCCC,train\n")
    (tmp_path / "plain.smi").write_text("c1ccccc1\n")
    corpus, sources = ["CCO", "CC(O)N", "CCCC", "C1=CC=CC=C1", "COC", "C1CCCCC1"], ["assay.csv", "plain.smi"]
    options = BRIEFLY | {"model": "gin", "valid_fraction": 0, "exclude": [tmp_path / name for name in sources]}
    graphgpt.pretrain(corpus, tmp_path / "run", **options)
    assert np.load(tmp_path / "run" / "split.npy").tolist() == [-1, -1, 0, -1, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gin", "objective": "ntp"}, "is for the transformer"),
        ({"model": "graphgpt", "objective": "masking"}, "is for GNNs"),
        ({"model": "gin", "layout": "long"}, "Only the transformer takes --layout"),
        ({"dropout": 0.2}, "Only a GNN takes --dropout"),
        ({"objective": "context", "radii": [9, 8, 12]}, "Lower --radii"),
        ({"objective": "context", "radii": [2, 2, 5]}, "must be the smallest"),
        ({"model": "gin", "strategy": "zero2", "norm": "batch"}, "batch norm's statistics"),
        ({"model": "gin", "objective": "similarity", "freeze": 9}, "nothing to train"),
        ({"model": "gin", "sampler": "whole"}, "fine-tuning on nodes"),
    ],
)
def test_options_that_do_not_fit_the_model_are_refused(options, message, tmp_path):
    with pytest.raises(graphgpt.InputError, match=message):
        graphgpt.pretrain(["CCO", "CCCCN"], tmp_path / "run", **options)


def test_a_transformer_cannot_start_a_gnn(trained, molecules_csv, tmp_path):
    with pytest.raises(graphgpt.InputError, match="of another kind"):
        graphgpt.finetune(molecules_csv, tmp_path / "run", target="atoms", model="gin", init=trained)

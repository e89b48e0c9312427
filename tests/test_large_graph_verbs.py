"""Edge and node tasks as users call them."""

import json

import miniatures
import networkx as nx
import numpy as np
import pytest
import torch
from samples import read_csv
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

import graphgpt
from graphgpt import InputError
from graphgpt.cli import main
from graphgpt.evaluation.ranking import hits, rank_metrics, ranks
from graphgpt.objectives.losses import focal, pairwise_auc

QUICK = {"size": "tiny", "steps": 2, "batch_size": 8}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Four communities with ids such as n007, and a feature that hints at each node's community."""
    folder, rng = tmp_path_factory.mktemp("communities"), np.random.default_rng(0)
    graph = nx.planted_partition_graph(4, 20, 0.5, 0.005, seed=0)
    (folder / "edges.txt").write_text("".join(f"n{u:03} n{v:03}\n" for u, v in graph.edges))
    rows = (f"n{node:03},{node // 20 + rng.normal(0, 0.2):.3f},{'abcd'[node // 20]}\n" for node in graph)
    (folder / "nodes.csv").write_text("id,hint,community\n" + "".join(rows))
    return folder


@pytest.fixture(scope="module")
def link_run(files):
    assert (
        main(
            [
                "finetune",
                str(files / "edges.txt"),
                "--task",
                "edge",
                "--out",
                str(files / "run"),
                "--size",
                "tiny",
                "--steps",
                "60",
            ]
        )
        == 0
    )
    return files / "run"


def test_link_prediction_learns_and_evaluate_repeats_it(link_run, files):
    metrics = json.loads((link_run / "metrics.json").read_text())
    edges = len((files / "edges.txt").read_text().splitlines())
    assert metrics["test"]["roc_auc"] > 0.8 and "hits@20" in metrics["test"]
    assert (metrics["valid"]["count"], metrics["test"]["count"]) == (2 * round(0.05 * edges), 2 * round(0.1 * edges))
    assert graphgpt.evaluate(link_run, files / "edges.txt") == metrics["test"] | {"part": "test"}


def test_pairs_are_scored_in_the_users_ids(link_run, tmp_path):
    (tmp_path / "pairs.csv").write_text("from,to,note\nn001,n002,x\nn001,nobody,y\nn001,n070,z\nn002,n001,w\n")
    graphgpt.predict(link_run, tmp_path / "pairs.csv", tmp_path / "out.csv")
    near, unknown, far, reverse = read_csv(tmp_path / "out.csv")
    assert float(near["pred_link"]) == pytest.approx(float(reverse["pred_link"]), abs=1e-5)
    assert float(near["pred_link"]) > float(far["pred_link"]) and far["note"] == "z"
    assert unknown["pred_link"] == "" and "nobody" in unknown["error"]
    assert graphgpt.load(link_run).predict([("n001", "n070")])[0, 0] == pytest.approx(float(far["pred_link"]), abs=1e-5)


def test_embed_gives_node_vectors(link_run, files, tmp_path):
    everything = graphgpt.embed(link_run, files / "edges.txt", tmp_path / "nodes.npy")
    assert everything.shape == (80, 128)
    np.testing.assert_allclose(graphgpt.load(link_run).embed(["n070", "n003"]), everything[[70, 3]], atol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"all_nodes": True}, {"all_nodes": True, "sampler": "metis", "subgraph_size": 10}]
)
def test_node_classification_learns_without_seeing_its_labels(files, tmp_path, options):
    data, table = files / "edges.txt", {"node_table": files / "nodes.csv"}
    metrics = graphgpt.finetune(data, tmp_path, target="community", size="tiny", steps=60, **table, **options)
    model = graphgpt.load(tmp_path)
    assert "community" not in [column.name for column in model.tokenizer.schema.columns]
    assert graphgpt.evaluate(tmp_path, data, **table) == metrics["test"] | {"part": "test"}
    order = np.random.default_rng(0).permutation(80)
    assert (model.predict([f"n{node:03}" for node in order]).argmax(1) == order // 20).mean() > 0.85


def test_a_knowledge_graph_is_ranked_with_known_triples_filtered(tmp_path):
    triples = [
        (f"e{i}", f"plus{step}", f"e{(i + step + j) % 12}") for i in range(12) for step in (1, 5) for j in (0, 1)
    ]
    for name, part in {"train": triples[6:], "valid": triples[:2], "test": triples[2:6]}.items():
        (tmp_path / f"{name}.txt").write_text("".join("\t".join(triple) + "\n" for triple in part))
    run = tmp_path.with_name(tmp_path.name + "-run")
    metrics = graphgpt.finetune(tmp_path, run, balance=True, **QUICK)
    model, expected = graphgpt.load(run), []
    for head, relation, tail in triples[2:6]:
        for others in [(f"e{i}", relation, tail) for i in range(12)], [(head, relation, f"e{i}") for i in range(12)]:
            scores = model.predict([(head, relation, tail), *(other for other in others if other not in triples)])
            expected.append(1 / (1 + (scores[1:] > scores[0]).sum()))
    assert metrics["test"]["mrr"] == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("options", [{"objective": "ntp"}, {"layout": "long", "focal": 2}, {"preset": "paper"}])
def test_pretraining_holds_out_the_edges_that_finetuning_tests(files, tmp_path, options):
    data = files / "edges.txt"
    assert graphgpt.pretrain(data, tmp_path / "first", **QUICK, **options)["valid"]["loss"] > 0
    graphgpt.finetune(data, tmp_path / "second", init=tmp_path / "first", loss="auc", **QUICK)
    with pytest.raises(InputError, match="edges that are held out here"):
        graphgpt.finetune(data, tmp_path / "third", init=tmp_path / "first", split_seed=1, **QUICK)


def test_a_model_that_saw_the_labels_as_inputs_is_refused(files, tmp_path):
    data, options = files / "edges.txt", QUICK | {"node_table": files / "nodes.csv", "task": "node"}
    graphgpt.pretrain(data, tmp_path / "saw", **options)
    with pytest.raises(InputError, match="--ignore community"):
        graphgpt.finetune(data, tmp_path / "run", init=tmp_path / "saw", target="community", **options)
    graphgpt.pretrain(data, tmp_path / "blind", ignore="community", **options)
    graphgpt.finetune(data, tmp_path / "run", init=tmp_path / "blind", target="community", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "metis"}, "give them away"),
        ({"smooth": 1}, "node tasks only"),
        ({"task": "edge", "target": "y"}, "takes no --target"),
        ({"task": "graph"}, "one large graph"),
        ({"split": "scaffold"}, "at random"),
        ({"scope": 3}, "--scope"),
        ({"ignore": "nothing"}, "--ignore names"),
    ],
)
def test_options_that_do_not_fit_links_are_refused(files, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        graphgpt.finetune(files / "edges.txt", tmp_path / "run", **QUICK, **options)


def test_tokenize_shows_sampled_subgraphs(files, tmp_path, capsys):
    graphgpt.tokenize(files / "edges.txt", limit=2, plot=tmp_path / "walk.png")
    assert capsys.readouterr().out.count("@role") == 2


def test_link_metrics_are_ogbs():
    from ogb.linkproppred import Evaluator

    scores = torch.randint(300, (50, 201), generator=torch.Generator().manual_seed(0)).double()  # with ties
    positives, negatives = scores[:, 0], scores[:, 1:]
    shared = Evaluator("ogbl-ddi").eval({"y_pred_pos": positives, "y_pred_neg": negatives[0]})
    assert hits(positives.numpy(), negatives[0].numpy())["hits@20"] == shared["hits@20"]
    own = Evaluator("ogbl-citation2").eval({"y_pred_pos": positives, "y_pred_neg": negatives})
    ours = rank_metrics(ranks(positives.numpy(), negatives.numpy()))
    assert ours == pytest.approx({name: float(own[f"{name}_list"].mean()) for name in ours})


def test_losses_match_their_definitions():
    torch.manual_seed(0)
    scores, labels = torch.rand(30, 1), (torch.rand(30, 1) < 0.3).float()
    pairs = (1 - scores[labels == 1][:, None] + scores[labels == 0]).square().mean()
    torch.testing.assert_close(pairwise_auc(scores, labels, torch.ones(30, 1))[0], pairs)
    torch.testing.assert_close(focal(-scores.log(), 2), -((1 - scores) ** 2) * scores.log())


def test_balancing_makes_classes_count_equally(molecules_csv, tmp_path):
    graphgpt.finetune(molecules_csv, tmp_path, target=["atoms", "rings"], balance=True, **QUICK)
    for_quantity, for_classes = graphgpt.load(tmp_path).network.objective.class_weights
    training = np.array([row["rings"] for row in read_csv(molecules_csv)])[np.load(tmp_path / "split.npy") == 0]
    assert not for_quantity
    np.testing.assert_allclose(np.unique(training, return_counts=True)[1] * for_classes, len(training) / 3)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("ogbl-ppa", "roc_auc"),
        ("ogbl-ddi", "roc_auc"),
        ("ogbl-citation2", "mrr"),
        ("ogbl-wikikg2", "mrr"),
        ("ogbn-proteins", "roc_auc"),
        ("ogbn-products", "accuracy"),
        ("ogbn-arxiv", "accuracy"),
    ],
)
def test_ogbs_large_graphs_train_and_score_their_whole_split(name, metric, tmp_path):
    write = miniatures.write_ogb_links if name.startswith("ogbl") else miniatures.write_ogb_nodes
    store = graphgpt.load_dataset(write(tmp_path / "data", name))
    scores = graphgpt.finetune(store, tmp_path / "run", walks=1, **QUICK)["test"]
    edges = sum(len(store.links.get(part, ())) for part in ("test", "test_negatives"))
    assert 0 <= scores[metric] <= 1 and scores["count"] == (edges or (store.parts == 2).sum())


def test_predict_writes_the_pcqm4m_submission(tmp_path):
    data = miniatures.write_pcqm4m(tmp_path / "data")
    assert graphgpt.finetune(data, tmp_path / "run", **QUICK)["test"] == {}
    graphgpt.predict(tmp_path / "run", data, tmp_path / "y_pred_pcqm4m-v2_test-dev.npz")
    rows = torch.load(data / "split_dict.pt", weights_only=False)["test-dev"]
    expected = graphgpt.load(tmp_path / "run").predict(data)[rows, 0]
    np.testing.assert_allclose(np.load(tmp_path / "y_pred_pcqm4m-v2_test-dev.npz")["y_pred"], expected, atol=1e-4)


def test_a_teacher_labels_nodes_from_training_labels_alone(tmp_path):
    graph, rng = from_networkx(nx.planted_partition_graph(2, 100, 0.08, 0.004, seed=0)), np.random.default_rng(0)
    y, part = torch.arange(200) // 100, torch.arange(200) % 10
    x = torch.tensor(rng.normal(size=(200, 4)), dtype=torch.float32) + y[:, None]
    masks = {"train_mask": part == 0, "val_mask": part == 1, "test_mask": part > 1}
    for name, labels in {"true": y, "flipped": torch.where(part > 1, 1 - y, y)}.items():
        graphgpt.finetune(Data(x, graph.edge_index, y=labels, **masks), tmp_path / name, **QUICK | {"steps": 40})
    true, flipped = (graphgpt.load(tmp_path / name) for name in ("true", "flipped"))
    assert true.sampler.options.smooth and ((true.predict(range(200))[:, 0] > 0.5) == y.numpy()).mean() > 0.93
    assert np.array_equal(true.predict(range(200)), flipped.predict(range(200)))


def test_several_sources_pretrain_together(molecules_csv, tmp_path, capsys):
    (tmp_path / "more.smi").write_text("CCO\nCCN\n")
    assert (
        main(["pretrain", str(molecules_csv), str(tmp_path / "more.smi"), f"--out={tmp_path / 'run'}", "--steps=2"])
        == 0
    )
    assert "302 molecules" in capsys.readouterr().err

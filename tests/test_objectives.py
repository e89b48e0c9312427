from collections import defaultdict
from dataclasses import asdict

import numpy as np
import pytest
import torch
from samples import nci_smiles
from torch.nn import functional as F

import graphgpt
from graphgpt.data.examples import Sample
from graphgpt.data.targets import Target
from graphgpt.evaluation.metrics import score_predictions
from graphgpt.hashing import derive_keys
from graphgpt.models.config import TransformerConfig
from graphgpt.models.transformer import Transformer
from graphgpt.options import MaskOptions, ModelOptions
from graphgpt.tokenization.masking import choose_cells, mask_ratios
from graphgpt.tokenization.vocabulary import EOS, MASK, NEW, PAD, SPECIALS
from graphgpt.workflows.model import Model
from graphgpt.workflows.networks import build_network


@pytest.fixture(scope="module")
def sample():
    graphs = graphgpt.load_dataset(nci_smiles(40)).graphs
    return Sample(graphs, derive_keys(0, np.arange(len(graphs))), None)


def prepare(sample, objective, settings=None, **tokenizing):
    torch.manual_seed(0)
    tokenizer = graphgpt.GraphTokenizer.fit(["C"], **tokenizing)
    config = TransformerConfig.create(tokenizer, ModelOptions(size="tiny"), causal=objective == "ntp")
    model = Model(build_network(Transformer(config), tokenizer, objective, **settings or {}), tokenizer)
    return model, model.network.objective.collate(model.collator(), sample)


@pytest.mark.parametrize("layout", ["short", "long", "prolonged"])
@pytest.mark.parametrize("whole_nodes", [False, True])
def test_a_hidden_value_is_hidden_at_every_visit(sample, layout, whole_nodes):
    tokenizer = graphgpt.GraphTokenizer.fit(["C"], layout=layout)
    vocabulary, sequences = tokenizer.vocabulary, tokenizer.encode_graphs(sample.graphs, sample.keys)
    hidden = choose_cells(sequences, vocabulary, sample.keys, np.full(len(sequences), 0.3), whole_nodes)
    fates = defaultdict(set)
    for row, column in np.argwhere(sequences.tokens >= len(SPECIALS)):
        slot = vocabulary.slots[vocabulary.slot_of[sequences.tokens[row, column]]]
        kind, item = ("node", sequences.node[row]) if slot.role in ("index", "node") else ("edge", sequences.edge[row])
        if item >= 0:
            fates[kind, item, None if whole_nodes else slot.name].add(hidden[row, column])
    assert all(len(fate) == 1 for fate in fates.values())
    assert hidden[sequences.tokens != PAD].mean() == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(
    ("options", "mean"),
    [({}, 1 / 2), ({"mask_power": 2}, 2 / 3), ({"mask_schedule": "cosine"}, 1 / 2), ({"mask_schedule": "fixed"}, 0.7)],
)
def test_schedules_have_their_means_and_diffusion_weights_undo_them(options, mean):
    ratios, weights = mask_ratios(derive_keys(0, np.arange(50_000)), MaskOptions(**options))
    assert ratios.mean() == pytest.approx(mean, abs=0.01)
    assert (ratios * weights).mean() == pytest.approx(1, abs=0.03)  # the integral of the schedule's slope


def test_smtp_scores_exactly_the_masked_cells(sample):
    _, batch = prepare(sample, "smtp")
    masked = batch["tokens"] == MASK
    assert torch.equal(batch["cell_weights"] > 0, masked) and batch.counts[0] == masked.sum()
    assert torch.equal(batch["tokens"][~masked], batch["targets"][~masked])


@pytest.mark.parametrize("layout", ["short", "long", "prolonged"])
def test_ntp_predicts_the_next_row_of_the_same_graph(sample, layout):
    _, batch = prepare(sample, "ntp", layout=layout)
    scored = batch["cell_weights"] > 0
    assert torch.equal(batch["targets"][scored], batch["tokens"].roll(-1, 0)[scored])
    assert not scored[batch["outputs"]].any() and (batch["targets"][batch["outputs"] - 1] == EOS).all()


def test_ntp_asks_only_whether_a_random_index_is_new(sample):
    _, batch = prepare(sample, "ntp", reindex="random")
    assert (batch["targets"] == NEW).sum() == sample.graphs.node_ptr[-1] - len(sample.graphs)


@pytest.mark.parametrize(("objective", "head"), [("smtp", "slots"), ("ntp", "slots"), ("smtp", "paper")])
def test_a_slots_probabilities_add_up_to_one(sample, objective, head):
    model, batch = prepare(sample, objective, {"head": head})
    vocabulary, slot = model.tokenizer.vocabulary, 3
    own = range(len(SPECIALS), len(vocabulary)) if head == "paper" else range(*vocabulary.starts[slot : slot + 2])
    targets = batch["targets"][:1].repeat(len(SPECIALS) + len(own), 1)
    targets[:, slot] = torch.tensor([*range(len(SPECIALS)), *own])
    losses = model.network.objective.head(torch.randn(128).expand(len(targets), -1), targets).detach()
    assert float((-losses[:, slot]).exp().sum()) == pytest.approx(1, abs=1e-5)
    varies = losses.std(0) > 1e-5
    assert not varies[:slot].any() and varies[slot + 1 :].any() == (objective == "ntp")


def test_chunking_a_large_slot_changes_nothing(sample, monkeypatch):
    def loss_and_gradient():
        model, batch = prepare(sample, "smtp")
        loss = model.network(batch) / batch.counts[0]
        return loss, torch.autograd.grad(loss, model.network.objective.head.classes.weight)

    whole = loss_and_gradient()
    monkeypatch.setattr("graphgpt.models.token_heads._LARGE_SLOT", 100)
    monkeypatch.setattr("graphgpt.models.token_heads._LOGITS_AT_ONCE", 20_000)
    torch.testing.assert_close(loss_and_gradient(), whole)


def test_the_supervised_loss_skips_missing_labels(sample):
    targets = [Target("a", mean=10, scale=2), Target("b", ["x", "y", "z"]), Target("c", ["0", "1"])]
    rng = np.random.default_rng(0)
    labels = np.column_stack([rng.normal(10, 2, 40), rng.integers(3, size=40), rng.integers(2, size=40)])
    labels[rng.random(labels.shape) < 0.3] = np.nan
    model, batch = prepare(sample._replace(labels=labels), "supervised", {"targets": list(map(asdict, targets))})
    with torch.no_grad():
        loss, predicted = (
            model.network(batch),
            torch.tensor(model.network.objective.predict(model.network.encoder(batch))),
        )
    y, known = torch.tensor(labels), torch.tensor(~np.isnan(labels)).T
    expected = (
        F.l1_loss(predicted[known[0], 0], y[known[0], 0], reduction="sum") / 2
        + F.nll_loss(predicted[known[1], 1:4].log(), y[known[1], 1].long(), reduction="sum")
        + F.binary_cross_entropy(predicted[known[2], 4], y[known[2], 2], reduction="sum")
    )
    assert float(loss) == pytest.approx(float(expected), rel=1e-5) and batch.counts[0] == known.sum()


@pytest.mark.parametrize(
    ("dataset", "theirs", "ours"),
    [("ogbg-moltox21", "rocauc", "roc_auc"), ("ogbg-molpcba", "ap", "ap"), ("ogbg-molesol", "rmse", "rmse")],
)
def test_metrics_are_ogbs(dataset, theirs, ours):
    from ogb.graphproppred import Evaluator

    evaluator, rng = Evaluator(dataset), np.random.default_rng(0)
    predictions = rng.random((60, evaluator.num_tasks))
    labels = rng.integers(2, size=predictions.shape).astype(float)
    labels[:, 1:2] = 0  # a task with one class has no score
    labels[rng.random(labels.shape) < 0.2] = np.nan
    targets = [Target(str(i), () if ours == "rmse" else ("0", "1")) for i in range(evaluator.num_tasks)]
    expected = evaluator.eval({"y_true": labels, "y_pred": predictions})[theirs]
    assert score_predictions(targets, labels, predictions)[ours] == pytest.approx(expected)

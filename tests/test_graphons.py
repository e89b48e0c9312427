"""The graphon study's parts, against closed forms and dense linear algebra."""

import numpy as np
import pytest
import torch
from scipy.stats import wasserstein_distance

import graphgpt
from graphgpt.data.examples import Sample
from graphgpt.data.graphons import FourierGraphon, StepGraphon, fourier_family
from graphgpt.data.graphs import Graphs
from graphgpt.data.splits import TEST, TRAIN
from graphgpt.graphons.distances import pool_tokens, sliced_wasserstein, spectral_distance
from graphgpt.graphons.encodings import eigengaps, encode, encode_eigenpairs
from graphgpt.graphons.estimation import estimate_graphon
from graphgpt.graphons.models import StudyConfig, StudyEncoder, model_inputs
from graphgpt.graphons.populations import Design, allocate, drawn
from graphgpt.options import DatasetOptions, EncodingOptions, TokenizerOptions

GRID = (np.arange(512) + 0.5) / 512


def family(kind="controlled_fourier", scale=0.1):
    return fourier_family(kind, 2, 5, 0.5, scale, np.random.default_rng(0))


def graph_of(graphon, nodes, sampling="uniform_value", seed=0):
    latents = np.random.default_rng(seed).random(nodes, np.float32)
    return drawn([graphon], np.zeros(1, int), np.array([nodes]), TRAIN, latents, sampling).graph(0)


def dense(graph):
    return graph @ np.eye(len(graph))


def test_the_controlled_family_has_its_coefficients_as_eigenvalues_and_distances():
    a, b = family()
    (density, *rest), waves = a.eigenvalues, 2 * np.pi * np.arange(1, 6)[:, None] * GRID
    basis = np.vstack([np.cos(waves), np.sin(waves)])
    formula = density + 2 * np.einsum("m,mx,my->xy", rest, basis, basis)
    assert a.weights(GRID) == pytest.approx(formula) and 0 < formula.min() < formula.max() < 1
    spectrum = np.linalg.eigvalsh(formula / 512)
    assert spectrum[np.abs(spectrum) > 1e-9] == pytest.approx(np.sort(a.eigenvalues)) and np.abs(
        rest
    ).sum() == pytest.approx(0.2)
    assert np.sqrt(np.square(formula - b.weights(GRID)).mean()) == pytest.approx(
        np.linalg.norm(a.eigenvalues - b.eigenvalues)
    )


@pytest.mark.parametrize(("amplitudes", "error"), [([0.2, -0.1], 1e-12), ([0.2, -0.2, 0.2, 0.2, -0.2], 0.02)])
def test_the_fourier_family_is_exact_unless_it_clips(amplitudes, error):
    waves = np.cos(2 * np.pi * np.arange(1, len(amplitudes) + 1) * (GRID[:, None] - GRID)[..., None])
    difference = FourierGraphon.of_distance(0.5, np.array(amplitudes)).weights(GRID) - (0.5 + waves @ amplitudes).clip(
        0, 1
    )
    assert np.abs(difference).max() < error and np.sqrt(np.square(difference).mean()) < error / 10


def test_the_budget_is_split_as_published():
    assert np.unique(allocate(10_000, [64, 128, 256, 512], 0.3), return_counts=True)[1].tolist() == [37, 36, 4, 3]
    few, many = (Design(DatasetOptions(), share, seed=0).population() for share in (0.0, 1.0))
    assert set(many.sizes[many.parts != TEST]) == {256, 512} and (few.parts == TEST).sum() == 48
    assert np.array_equal(dense(few.graph(len(few) - 12)), dense(many.graph(len(many) - 12)))


@pytest.mark.parametrize("ordering", ["smallest", "magnitude", "largest"])
@pytest.mark.parametrize("nodes", [20, 700])
@pytest.mark.parametrize("kind", ["controlled_fourier", "fourier"])
def test_low_rank_eigenpairs_are_those_of_the_dense_matrix(kind, nodes, ordering):
    graph = graph_of(family(kind)[0], nodes)
    matrix, (values, vectors) = dense(graph) / nodes, graph.eigenpairs(16, ordering)
    exact = np.linalg.eigvalsh(matrix)
    expected = {"smallest": exact, "largest": exact[::-1], "magnitude": exact[np.argsort(-np.abs(exact))]}[ordering]
    assert np.abs(matrix.diagonal()).max() < 1e-15 and values == pytest.approx(expected[:16], abs=1e-7)
    assert vectors.T @ vectors == pytest.approx(np.eye(16), abs=1e-9)
    assert np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() < 1e-5


def test_bernoulli_edges_have_the_graphons_chances():
    graphon = StepGraphon.of_blocks(np.array([[0.8, 0.1], [0.1, 0.4]]))
    graph, side = graph_of(graphon, 1100, "uniform_bernoulli"), np.random.default_rng(0).random(1100, np.float32) < 0.5
    assert [dense(graph)[a][:, b].mean() for a, b in [(side, side), (side, ~side)]] == pytest.approx(
        [0.8, 0.1], abs=0.01
    )
    assert graph.eigenpairs(2, "magnitude")[0] == pytest.approx(graphon.eigenvalues[::-1], abs=0.03)


@pytest.mark.parametrize("kind", ["proj", "spe"])
def test_projector_encodings_ignore_the_eigenvectors_signs(kind):
    graph, options = graph_of(family()[0], 50), EncodingOptions(pe=kind, k=6, m=3)
    values, vectors = graph.eigenpairs(6, "smallest")
    assert encode_eigenpairs(values, vectors * [1, -1, -1, 1, -1, 1], options) == pytest.approx(encode(graph, options))
    assert np.square(encode(graph, EncodingOptions(k=60))).mean(0) == pytest.approx([1] * 50 + [0] * 10)
    gaps = np.diff(np.linalg.eigvalsh(dense(graph) / 50))[:6]
    assert eigengaps(graph, options) == pytest.approx((gaps.min(), gaps[-1]), abs=1e-9)


def test_sliced_wasserstein_of_a_shift():
    rng = np.random.default_rng(0)
    points, others = rng.normal(size=(2, 500, 3))
    # In three dimensions, a unit vector's component along any axis is uniform on [-1, 1].
    assert np.mean([sliced_wasserstein(points, points + np.array([0, 4, 0]), rng) for _ in range(40)]) == pytest.approx(
        2, rel=0.04
    )
    assert sliced_wasserstein(points[:, :1], others[:, :1], rng) == pytest.approx(
        wasserstein_distance(points[:, 0], others[:, 0])
    )
    assert spectral_distance(np.array([0.5, -0.2]), np.array([0.4, 0.05])) == pytest.approx(0.2)


@pytest.mark.parametrize(("mode", "counts"), [("uniform", [64, 128]), ("proportional", [32, 224]), ("all", [64, 448])])
def test_pooling_modes(mode, counts):
    sizes = np.array([64, 448])
    pool = pool_tokens(lambda i: np.full((sizes[i], 1), i), np.arange(2), sizes, mode, np.random.default_rng(0))
    assert np.bincount(pool[:, 0]).tolist() == counts


@pytest.mark.parametrize("method", ["degree", "spectral"])
@pytest.mark.parametrize("sampling", ["uniform_value", "uniform_bernoulli"])
def test_an_estimated_graphons_error_falls_with_the_size(method, sampling):
    x = (np.arange(16) + 0.5) / 16
    blocks = np.outer(x, x) if method == "degree" else 0.9 * np.exp(-3 * np.abs(x[:, None] - x)) * np.outer(x, x) ** 0.1
    truth, errors = StepGraphon.of_blocks(blocks), []
    for nodes in 32, 128, 512:
        estimate = estimate_graphon((graph_of(truth, nodes, sampling, seed) for seed in range(4)), method).weights(x)
        errors.append(min(np.linalg.norm(own - blocks) / 16 for own in (estimate, estimate[::-1, ::-1])))
    assert errors[0] > errors[1] > errors[2] < 0.03


@pytest.mark.parametrize("sampling", ["uniform_value", "uniform_bernoulli"])
@torch.no_grad()
def test_the_gin_passes_messages_as_the_dense_normalised_matrix_would(sampling):
    graphs, options = [graph_of(family()[0], nodes, sampling) for nodes in (9, 30)], EncodingOptions(k=4)
    encoder = StudyEncoder(StudyConfig(8, "gin", 4, rank=14 if sampling == "uniform_value" else 0))
    inputs = Graphs.concatenate([model_inputs(graph, encode(graph, options), encoder.config) for graph in graphs])
    collator = encoder.collator(graphgpt.GraphTokenizer.from_graphs(inputs, TokenizerOptions()))
    states, matrix = torch.tensor(encode(graphs[1], options)), torch.tensor(dense(graphs[1])).float()
    scale = matrix.sum(1).clamp(min=1).rsqrt()
    for layer in encoder.layers:
        states = layer(states + (scale[:, None] * matrix * scale) @ states).relu()
    torch.testing.assert_close(encoder(collator(Sample(inputs, np.zeros(2, np.uint64)))).rows[9:], states)


@torch.no_grad()
def test_deepsets_is_the_mean_of_an_mlp_of_each_node():
    graphs, options = [graph_of(family()[0], nodes) for nodes in (9, 30)], EncodingOptions(k=4)
    encoder, encodings = StudyEncoder(StudyConfig(8, "deepsets", 4, rank=11)), [encode(g, options) for g in graphs]
    inputs = Graphs.concatenate([model_inputs(*pair, encoder.config) for pair in zip(graphs, encodings, strict=True)])
    collator = encoder.collator(graphgpt.GraphTokenizer.from_graphs(inputs, TokenizerOptions()))
    means = torch.stack([encoder.layers[0](torch.tensor(encoding)).mean(0) for encoding in encodings])
    outputs = encoder(collator(Sample(inputs, np.zeros(2, np.uint64)))).outputs
    torch.testing.assert_close(outputs, encoder.readout(means).relu())


def test_perturbed_graphons_move_as_far_as_reported_and_stay_in_range():
    design = Design(DatasetOptions(), 0.2, seed=0)
    (test, distances), originals = design.perturbed_test(1.0, 0.1), design.graphons()
    for number, label in enumerate(test.labels):
        moved = test.graphon(number).weights(GRID)
        distance = np.sqrt(np.square(moved - originals[label].weights(GRID)).mean())
        assert distance == pytest.approx(np.nan_to_num(distances[number])) and 0 <= moved.min() < moved.max() <= 1
    assert np.isnan(distances).mean() == 0.5


def test_graphons_are_a_labelled_source():
    few, many = graphgpt.load_dataset("graphons:40"), graphgpt.load_dataset("graphons:2100")
    assert np.array_equal(few.content_hashes, many.content_hashes[:40]) and len(few.records.distinct("label")[0]) == 16

"""Local expansion: its invariants on random graphs, dense formulas, and a denoiser that knows the answer."""

import networkx as nx
import numpy as np
import pytest
import torch
from samples import random_graph

import graphgpt
from graphgpt.cli import main
from graphgpt.data.examples import Sample
from graphgpt.data.structure import largest_components
from graphgpt.generation.expansion.candidates import ADJACENT, PERTURBED, SIBLINGS, triangle_index
from graphgpt.generation.expansion.coarsening import coarsen, local_variations, preserved_basis
from graphgpt.generation.expansion.growth import denoise, grow, noise_levels
from graphgpt.generation.expansion.network import Denoiser, ExpansionConfig
from graphgpt.generation.expansion.objective import Refinement, expand_levels
from graphgpt.generation.expansion.spectra import lowest_eigenpairs
from graphgpt.models.batch import Batch
from graphgpt.options import GenerateOptions
from graphgpt.workflows.generators import draw_samples

GRAPHS = [
    nx.empty_graph(1),
    nx.path_graph(2),
    nx.star_graph(12),
    nx.complete_graph(7),
    nx.random_labeled_tree(40, seed=0),
    nx.connected_watts_strogatz_graph(150, 4, 0.2, seed=0),
]
TREES = [nx.random_labeled_tree(10 + seed % 3, seed=seed) for seed in range(40)]


def config(**changes):
    usual = {"hidden_size": 16, "layers": 2, "dropout": 0.0, "most_nodes": 50, "most_edges_a_node": 9.0}
    usual |= {"eigenvectors": 2, "perturbation": 0.5, "denoiser": "edm", "noise_mean": -1.2, "noise_spread": 1.2}
    return ExpansionConfig(**usual | {"residual": False} | changes)


def edges_of(graph):
    return np.sort(np.array(graph.edges, int).reshape(-1, 2))


def levels_of(graph, key=0):
    return list(coarsen(edges_of(graph), preserved_basis(len(graph), edges_of(graph)), key))


def as_networkx(nodes, edges):
    graph = nx.empty_graph(nodes)
    graph.add_edges_from(edges.tolist())
    return graph


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expansion") / "run"
    graphgpt.pretrain(TREES, folder, objective="expansion", steps=250, batch_size=4, width=24, layers=2, eval_every=250)
    return folder


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("graph", GRAPHS[4:], ids=["dense", "sparse"])
def test_eigenpairs_are_those_of_networkx(graph, normalised):
    laplacian = (nx.normalized_laplacian_matrix if normalised else nx.laplacian_matrix)(graph, sorted(graph)).toarray()
    values, vectors = lowest_eigenpairs(len(graph), edges_of(graph), 5, normalised)
    assert values == pytest.approx(np.linalg.eigvalsh(laplacian)[:5], abs=1e-6)
    assert laplacian @ vectors == pytest.approx(vectors * values, abs=1e-4)


def test_local_variation_is_its_matrix_formula():
    rng, edges = np.random.default_rng(0), edges_of(nx.petersen_graph())
    weights, basis = rng.random(15), rng.normal(size=(10, 4))
    degrees = np.bincount(edges.ravel(), weights.repeat(2))
    expected = [
        np.linalg.norm(basis[ends].T @ (np.diag(2 * degrees[ends]) - weight) @ basis[ends])
        for ends, weight in zip(edges, weights, strict=True)
    ]
    assert local_variations(edges, weights, basis) == pytest.approx(expected)


@pytest.mark.parametrize("graph", GRAPHS, ids=str)
@pytest.mark.parametrize("key", range(3))
def test_each_level_is_a_quotient_whose_expansion_contains_the_finer_one(graph, key):
    levels = levels_of(graph, key)
    assert len(levels[-1].parent) == 1
    for level, coarser in zip(levels, [*levels[1:], levels[-1]], strict=True):
        fine, parent = as_networkx(len(level.parent), level.edges), level.parent
        coarse = as_networkx(len(coarser.parent), coarser.edges)
        blocks = [set(np.flatnonzero(parent == node)) for node in coarse]
        assert all(len(block) == 1 or fine.has_edge(*block) for block in blocks)
        assert nx.is_isomorphic(nx.quotient_graph(fine, blocks), coarse) if len(fine) < 50 else nx.is_connected(coarse)
        assert len(fine) - len(coarse) <= np.ceil(0.3 * len(fine))

    for perturbation in 0, 1:
        expansion, clean = expand_levels([levels], np.array([key], np.uint64), perturbation)
        hops = dict(nx.all_pairs_shortest_path_length(as_networkx(0, expansion.coarse.union_edges()), 2))
        for (u, v), relation in zip(expansion.parent[expansion.edges], expansion.relations, strict=True):
            assert relation == (SIBLINGS if u == v else {1: ADJACENT, 2: PERTURBED}[hops[u][v]])
        sizes = np.bincount(expansion.parent)
        pairs = sum(sizes[u] * sizes[v] for u in hops for v in hops[u] if u < v and hops[u][v] <= 1 + perturbation)
        assert len(expansion.edges) == pairs + (sizes == 2).sum()
        assert (clean[len(expansion.parent) :] > 0).sum() == sum(len(level.edges) for level in levels)


def test_triangle_index_multiplies_matrices_where_they_have_entries():
    edges, rng = edges_of(nx.gnp_random_graph(12, 0.4, seed=0)), np.random.default_rng(0)
    ends = tuple(np.vstack([np.column_stack([np.arange(12)] * 2), edges, edges[:, ::-1]]).T)
    a, b = np.zeros((2, 12, 12))
    a[ends], b[ends] = rng.random((2, len(ends[0])))
    ij, ik, kj = triangle_index(12, edges)
    assert np.bincount(ij, a[ends][ik] * b[ends][kj]) == pytest.approx((a @ b)[ends])


@pytest.mark.parametrize("changes", [{}, {"eigenvectors": 0, "denoiser": "binary", "residual": True}], ids=str)
@torch.no_grad()
def test_the_network_is_equivariant_to_renumbering_and_blind_to_signs(changes):
    sample = Sample(largest_components(graphgpt.load_dataset(GRAPHS[2:5]).graphs), np.arange(3, dtype=np.uint64))
    network, batch = Denoiser(config(**changes)).eval(), Refinement(config(**changes), None).collate(None, sample)
    nodes, edges = len(batch["parent"]), len(batch["edges"])
    node_order, edge_order = torch.randperm(nodes), torch.randperm(edges)
    order, ends = (
        torch.cat([node_order, nodes + edge_order]),
        node_order.argsort()[batch["edges"][edge_order]].sort().values,
    )
    moved = {"parent": batch["parent"][node_order], "edges": ends, "relations": batch["relations"][edge_order]}
    moved |= {name: batch[name][order] for name in ("owner", "noisy")}
    moved["triangles"] = torch.from_numpy(triangle_index(nodes, ends.numpy()))
    if "spectra" in batch.tensors:
        moved["spectra"] = batch["spectra"] * torch.tensor([[1, -1], [1, 1]])
    expected = network(batch).outputs[order]
    torch.testing.assert_close(network(Batch(batch.tensors | moved)).outputs, expected, atol=1e-4, rtol=1e-4)


def test_the_sampler_draws_from_the_distribution_whose_posterior_it_is_given():
    assert noise_levels(config(), 256)[::255] == pytest.approx([80, 0.002], rel=1e-3)
    torch.manual_seed(0)

    def posterior(noisy, sigma):  # of values that are +1 four times in five
        return (noisy / sigma**2 + np.log(4) / 2).tanh()

    values = denoise(posterior, lambda _: torch.randn(20_000), noise_levels(config(), 64))
    assert (values.abs() - 1).abs().max() < 1e-3 and (values > 0).float().mean() == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize("graph", GRAPHS, ids=str)
def test_a_denoiser_that_knows_the_answer_rebuilds_the_graph(graph):
    levels, depth, names = levels_of(graph)[::-1], -1, np.zeros(1, int)

    def refine(expansion, reductions, sizes):
        nonlocal depth, names
        depth += 1
        level, finer = levels[depth], levels[depth + 1 : depth + 2]
        names = np.concatenate([np.flatnonzero(level.parent == name) for name in names])
        truth = as_networkx(len(names), level.edges)
        splits = np.bincount(finer[0].parent)[names] == 2 if finer else np.zeros(len(names), bool)
        clean = torch.tensor([*splits.tolist(), *(truth.has_edge(*ends) for ends in names[expansion.edges])]) * 2.0 - 1
        return denoise(lambda *_: clean, lambda i: torch.tensor(expansion.noise(i)), noise_levels(config(), 4)).numpy()

    *_, (_, grown) = grow([[len(level.parent) for level in levels]], np.zeros(1, np.uint64), refine, config())
    assert nx.utils.edges_equal(names[grown.edges].tolist(), graph.edges) and grown.node_counts == [len(graph)]


def test_a_trained_model_grows_trees_of_exactly_the_requested_size(run):
    model = graphgpt.load(run)
    assert [len(model.generate(nodes=nodes, steps=2)[0]) for nodes in (1, 2, 3, 17, 200)] == [1, 2, 3, 17, 200]
    samples = model.generate(30)
    assert {len(sample) for sample in samples} == {10, 11, 12} and sum(map(nx.is_tree, samples)) >= 8
    assert nx.utils.graphs_equal(model.generate(1)[0], samples[0])


def test_the_growth_that_is_drawn_ends_in_the_first_sample(run):
    samples = draw_samples(graphgpt.load(run), GenerateOptions(num=3, steps=2))
    sizes = [int(level.node_ptr[1]) for level in samples.growth]
    assert sizes == sorted(set(sizes)) and sizes[0] == 1
    assert nx.utils.graphs_equal(samples.growth[-1].to_networkx(0), samples.objects()[0])


def test_generate_and_evaluate_from_the_command_line(run, tmp_path, capsys):
    out, plot = tmp_path / "graphs.g6", tmp_path / "growth.png"
    assert main(["generate", str(run), "--num", "3", "--nodes", "14", "--out", str(out), "--plot", str(plot)]) == 0
    assert list(map(len, nx.read_graph6(out))) == [14] * 3 and plot.exists()
    assert graphgpt.evaluate(run, TREES)["family"] == "tree"
    for flags, message in (["--nodes", "1000000"], "the limit is 20,000"), (["--top-k", "3"], "takes no --top-k"):
        assert main(["generate", str(run), "--out", str(out), "--overwrite", *flags]) == 2
        assert message in capsys.readouterr().err
    with pytest.raises(graphgpt.InputError, match="no states"):
        graphgpt.load(run).embed(TREES)


def test_only_the_largest_components_structure_is_used_and_the_run_says_so(tmp_path, capsys):
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng) for _ in range(30)]
    plain = largest_components(graphgpt.load_dataset(graphs).graphs)
    for number, data in enumerate(graphs):
        simple = as_networkx(data.num_nodes, data.edge_index.T[data.edge_index[0] != data.edge_index[1]])
        assert nx.is_isomorphic(
            plain.to_networkx(number), simple.subgraph(max(nx.connected_components(simple), key=len))
        )
    graphgpt.pretrain(graphs, tmp_path / "run", config="expansion-sbm", steps=2, width=8, layers=1)
    message = capsys.readouterr().err
    assert all(
        what in message for what in ("the attributes", "directions", "loops and repeated", "outside the largest")
    )
    assert graphgpt.evaluate(tmp_path / "run", graphs, steps=2)["samples"] == 2


def test_hubs_are_refused_and_empty_graphs_reported(run, tmp_path, capsys):
    with pytest.raises(graphgpt.InputError, match="item 1: the graph hangs on a hub"):
        graphgpt.pretrain([nx.complete_graph(70), nx.star_graph(500)], tmp_path / "a", objective="expansion")
    (tmp_path / "some.g6").write_text("Bw\nCh\n?\n")
    graphgpt.pretrain(tmp_path / "some.g6", tmp_path / "b", init=run, steps=1)
    assert "line 3: graph without nodes" in capsys.readouterr().err

"""The scores of generated graphs and molecules, against enumeration, NetworkX and published figures."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import graphgpt
from graphgpt.data.colours import isomorphism_keys
from graphgpt.data.graphs import Graphs
from graphgpt.data.splits import members
from graphgpt.data.structure import skeleton
from graphgpt.evaluation.families import belong, narrowest_family
from graphgpt.evaluation.generated_graphs import score_graphs
from graphgpt.evaluation.generated_molecules import score_molecules
from graphgpt.evaluation.graph_statistics import graph_statistics, orbit_counts, squared_mmds

# A connected graph of up to four nodes is known by its degrees, and a node's orbit in it by its own.
ORBITS = {
    (1, 1): {1: 0},
    (1, 1, 2): {1: 1, 2: 2},
    (2, 2, 2): {2: 3},
    (1, 1, 2, 2): {1: 4, 2: 5},
    (1, 1, 1, 3): {1: 6, 3: 7},
    (2, 2, 2, 2): {2: 8},
    (1, 2, 2, 3): {1: 9, 2: 10, 3: 11},
    (2, 2, 3, 3): {2: 12, 3: 13},
    (3, 3, 3, 3): {3: 14},
}


def flat(*graphs):
    return graphgpt.load_dataset([nx.convert_node_labels_to_integers(nx.Graph(g.edges)) for g in graphs]).graphs


@pytest.mark.parametrize("density", [0.2, 0.5, 0.9])
def test_orbit_counts_equal_an_enumeration(density):
    graph, expected = nx.gnp_random_graph(11, density, seed=1), np.zeros(15)
    for nodes in (nodes for size in (2, 3, 4) for nodes in combinations(graph, size)):
        degrees = [degree for _, degree in graph.subgraph(nodes).degree]
        for degree in degrees if tuple(sorted(degrees)) in ORBITS else ():
            expected[ORBITS[tuple(sorted(degrees))][degree]] += 1
    assert orbit_counts(skeleton(flat(graph))) == pytest.approx(expected)


def test_histograms_equal_those_of_networkx():
    graph = nx.powerlaw_cluster_graph(40, 2, 0.5, seed=0)
    ours = {name: values[0] * 40 for name, values in graph_statistics(flat(graph)).items()}
    assert ours["degree"] == pytest.approx(nx.degree_histogram(graph))
    assert ours["clustering"] == pytest.approx(np.histogram(list(nx.clustering(graph).values()), 100, (0, 1))[0])
    assert ours["spectral"] == pytest.approx(np.histogram(nx.normalized_laplacian_spectrum(graph), 200, (-1e-5, 2))[0])


def test_mmd_of_two_single_graphs_is_its_closed_form():
    cycle, star = (graph_statistics(flat(graph)) for graph in (nx.cycle_graph(5), nx.star_graph(4)))
    assert squared_mmds(cycle, star)["degree"] == pytest.approx(2 - 2 * np.exp(-0.5))
    assert squared_mmds(star, star) == pytest.approx(dict.fromkeys(star, 0))


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("planar", [0.0002, 0.0310, 0.0005, 0.0038, 0.0012]),
        ("tree", [0.0001, 0, 0, 0.0075, 0.0030]),
        ("sbm", [0.0008, 0.0332, 0.0255, 0.0027, 0.0007]),
    ],
)
def test_training_against_test_graphs_gives_the_published_row(name, published, public_data):
    store = graphgpt.load_dataset(public_data / "generation" / name)
    training, test = (store.graphs.take(members(store.parts, part)) for part in ("train", "test"))
    assert list(squared_mmds(*map(graph_statistics, (training, test))).values()) == pytest.approx(published, abs=3e-4)
    assert narrowest_family(training) == name


def test_families():
    blocks = nx.stochastic_block_model([35] * 4, np.where(np.eye(4), 0.3, 0.005).tolist(), seed=0)
    two_paths = nx.disjoint_union(nx.path_graph(3), nx.path_graph(3))
    graphs = flat(
        nx.path_graph(5), nx.wheel_graph(6), nx.petersen_graph(), two_paths, blocks, nx.gnp_random_graph(90, 0.1, 0)
    )
    members_of = {family: np.flatnonzero(belong(graphs, family)).tolist() for family in ("tree", "planar", "sbm")}
    assert members_of == {"tree": [0], "planar": [0, 1], "sbm": [4]}


def test_vun_counts_copies_and_undecodable_samples_against_the_generator():
    # Colours cannot tell the prism from K3,3, so this takes a real test of isomorphism.
    prism, bipartite = nx.circular_ladder_graph(3), nx.complete_bipartite_graph(3, 3)
    data = flat(prism, nx.cycle_graph(4))
    drawn = flat(nx.relabel_nodes(prism, {0: 4, 4: 0}), bipartite, bipartite, nx.path_graph(3))
    assert len(set(isomorphism_keys(drawn)[:3])) == 1
    samples = Graphs.concatenate([drawn, drawn.take(np.arange(1)).with_nodes(np.zeros(drawn.node_counts[0], bool))])
    scores = score_graphs(samples, data, np.array([0]), np.array([1]), "connected")
    assert [scores[name] for name in ("validity", "uniqueness", "novelty", "vun")] == [0.8, 0.6, 0.6, 0.4]


def test_molecules_are_compared_by_constitution():
    data = graphgpt.load_dataset(["C[C@H](N)O", "C1CCC2CCCCC2C1", "CCC"])
    scores = score_molecules(["CC(N)O", "C1CCC(C2CCCC2)C1", "CCC", "CCC", None], data, np.array([0, 1]))
    assert [scores[name] for name in ("validity", "uniqueness", "novelty", "vun")] == [0.8, 0.75, 2 / 3, 0.4]
    assert scores["properties"]["atoms"]["mean"] == 5 and scores["properties"]["rings"]["training_mean"] == 1

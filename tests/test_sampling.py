"""Subgraphs of a large graph, against NetworkX, and what must never reach them."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest

from graphgpt import GraphStore, GraphTokenizer, InputError
from graphgpt.data.graphs import Graphs, owners
from graphgpt.data.links import all_links, hold_out_links
from graphgpt.data.records import Records
from graphgpt.data.sampling.examples import Links, Nodes, TrainingLinks
from graphgpt.data.sampling.features import smooth
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.schema import Column, Schema
from graphgpt.hashing import derive_keys
from graphgpt.options import SamplerOptions, SplitOptions, TokenizerOptions
from graphgpt.tokenization.vocabulary import EOS

KINDS = ["undirected", "directed", "typed"]
SPLIT = SplitOptions(split="random", valid_fraction=0.1, test_fraction=0.2)


def store_of(links, nodes, kind="undirected"):
    is_typed = kind == "typed"
    graph = Graphs.build(
        Schema((Column("edge", "relation", categories=("a", "b", "c")),) if is_typed else ()),
        [nodes],
        [len(links)],
        links[:, :2],
        directed=np.full(len(links), kind != "undirected"),
        discrete={"edge": links[:, 2:]} if is_typed else None,
    )
    return GraphStore.of_large_graph(graph, Records.from_dicts("g", [{"id": i} for i in range(nodes)], "row", 0))


def random_store(kind, nodes=40, edges=150):
    """With self-loops and, if it is directed, opposite arcs."""
    links = np.random.default_rng(0).integers([nodes, nodes, 3], size=(edges, 3))[:, : 3 if kind == "typed" else 2]
    return store_of(np.unique(np.sort(links) if kind == "undirected" else links, axis=0), nodes, kind)


def sampler_of(store, **options):
    return SubgraphSampler(store, SamplerOptions.parse({"task": "edge", "depth": 2, "fan_out": 3} | options))


def keys_for(items, seed=0):
    return derive_keys(seed, np.arange(len(items)))


def links_in(sampler, subgraphs):
    """For each subgraph, its edges in the large graph's numbers."""
    graphs = subgraphs.graphs
    links = np.hstack(
        [subgraphs.nodes[graphs.edges + graphs.node_ptr[owners(graphs.edge_ptr), None]], graphs.discrete["edge"]]
    )
    links = links if sampler.is_directed else np.sort(links)
    return [sorted(map(tuple, piece.tolist())) for piece in np.split(links, graphs.edge_ptr[1:-1])]


def nodes_in(subgraphs):
    return [set(piece.tolist()) for piece in np.split(subgraphs.nodes, subgraphs.graphs.node_ptr[1:-1])]


def attribute(subgraphs, name):
    return subgraphs.graphs.discrete["node"][:, subgraphs.graphs.schema.span(Column("node", name)).start]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["ego", "metis", "random-nodes", "random-edges", ["ego", "random-nodes"]])
def test_subgraphs_are_induced(kind, method):
    store = random_store(kind)
    sampler, links = sampler_of(store, sampler=method, subgraph_size=8), all_links(store.graphs)
    subgraphs = sampler.sample(links, keys_for(links), hide=False)
    for link, nodes, found in zip(links, nodes_in(subgraphs), links_in(sampler, subgraphs), strict=True):
        assert set(link[:2]) <= nodes and len(nodes) <= sampler.most_nodes
        assert found == [tuple(other) for other in links.tolist() if set(other[:2]) <= nodes]
    assert np.array_equal(subgraphs.nodes[subgraphs.anchors], links[:, :2])


def test_a_hub_is_searched_and_a_clique_outgrows_the_first_buffer():
    links = np.array([*nx.complete_graph(60).edges, *((0, leaf) for leaf in range(60, 3000))])
    sampler = sampler_of(store_of(links, 3000), task="node", depth=1, fan_out=100)
    assert links_in(sampler, sampler.sample(np.array([[5]]), keys_for([0])))[0] == sorted(nx.complete_graph(60).edges)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_wide_ego_net_is_networkxs(depth):
    store = random_store("undirected", 60, 80)
    graph = nx.Graph(store.graphs.edges.tolist())
    nodes = np.array(graph)[:, None]
    subgraphs = sampler_of(store, task="node", depth=depth, fan_out=50).sample(nodes, keys_for(nodes))
    assert nodes_in(subgraphs) == [set(nx.ego_graph(graph, node, depth)) for node in graph]


def test_neighbours_are_drawn_uniformly_without_replacement():
    sampler = sampler_of(store_of(np.array(nx.star_graph(10).edges), 11), task="node", depth=1, fan_out=4)
    subgraphs = sampler.sample(np.zeros((5000, 1), int), keys_for(range(5000)))
    assert (subgraphs.graphs.node_counts == 5).all()
    np.testing.assert_allclose(np.bincount(subgraphs.nodes)[1:] / 5000, 0.4, atol=0.03)


def test_shared_neighbours_come_first_and_are_counted():
    links = np.array([*((end, 2 + i) for end in (0, 1) for i in range(3)), *((i % 2, i) for i in range(5, 200))])
    subgraphs = sampler_of(store_of(links, 200), depth=1, fan_out=4).sample(
        np.array([[0, 1]] * 20), keys_for(range(20))
    )
    assert all(nodes >= {2, 3, 4} for nodes in nodes_in(subgraphs))
    assert (attribute(subgraphs, "@shared")[subgraphs.anchors] == 2 * np.log2(1 + 3)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_training_edge_is_sampled_exactly_as_if_it_were_held_out(kind):
    """This covers the edge itself, its reverse, the choice of neighbours, degrees and shared neighbours."""
    store = random_store(kind)
    links, sampler = all_links(store.graphs), sampler_of(store)
    for seed, link in enumerate(links):
        is_target = (links == link if kind == "typed" else np.sort(links) == np.sort(link)).all(axis=1)
        without = sampler_of(store_of(links[~is_target], 40, kind))
        ours, held_out = (s.sample(link[None], keys_for([0], seed)) for s in (sampler, without))
        assert np.array_equal(ours.nodes, held_out.nodes)
        assert ours.graphs.content_hashes() == held_out.graphs.content_hashes()
        assert tuple(link) not in links_in(sampler, ours)[0]


@pytest.mark.parametrize("kind", KINDS)
def test_held_out_edges_reach_no_sample_and_no_degree(kind):
    store = random_store(kind)
    training = hold_out_links(store, SPLIT)
    held_out = np.vstack([training.links["valid"], training.links["test"]])
    forbidden = {tuple(link) for link in held_out.tolist()}
    forbidden |= set() if kind == "typed" else {(v, u) for u, v in forbidden}
    kept = [tuple(link) for link in all_links(store.graphs).tolist() if tuple(link) not in forbidden]
    assert sorted(map(tuple, all_links(training.graphs).tolist())) == kept and 0.25 < len(held_out) / 150 < 0.32

    sampler = sampler_of(training, fan_out=50)
    subgraphs = sampler.sample(held_out, keys_for(held_out))
    assert not forbidden & {link for found in links_in(sampler, subgraphs) for link in found}
    degrees = Counter(node for link in kept for node in set(link[:2]))
    assert attribute(subgraphs, "@degree").tolist() == [round(2 * np.log2(1 + degrees[n])) for n in subgraphs.nodes]


@pytest.mark.parametrize("edges", [150, 1500])
def test_held_out_negatives_are_distinct_non_edges(edges):
    store = random_store("undirected", edges=edges)
    links, graph = hold_out_links(store, SPLIT).links, nx.Graph(store.graphs.edges.tolist())
    negatives = np.vstack([links["valid_negatives"], links["test_negatives"]]).tolist()
    assert len({frozenset(pair) for pair in negatives}) == len(negatives)
    assert len(negatives) == min(len(links["valid"]) + len(links["test"]), len(list(nx.non_edges(graph))))
    assert not any(graph.has_edge(u, v) or u == v for u, v in negatives)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("negatives", ["global", "local", "tail"])
def test_sampled_negatives_are_not_training_edges(kind, negatives):
    store = random_store(kind, nodes=20)
    sampler, links = sampler_of(store, identity=True, hints=False), all_links(store.graphs)
    examples = TrainingLinks(sampler, np.arange(len(links)), negatives, ratio=3)
    sample = examples.draw(np.arange(len(examples)), keys_for(examples))
    drawn, originals = attribute(sample, "@id")[sample.anchors], links.repeat(4, axis=0)
    known = {tuple(link) for link in links.tolist()}
    known |= set() if kind == "typed" else {(v, u) for u, v in known}
    is_known = [tuple(link) in known for link in np.hstack([drawn, originals[:, 2:]]).tolist()]
    assert is_known == sample.labels[:, 0].tolist() == [1, 0, 0, 0] * len(links)
    if kind != "undirected":
        kept_ends = (drawn == originals[:, :2])[sample.labels[:, 0] == 0].mean(axis=0)
        np.testing.assert_allclose(
            kept_ends, {"global": [0, 0], "local": [0.5, 0.5], "tail": [1, 0]}[negatives], atol=0.1
        )


def test_a_complete_graph_has_no_negatives():
    sampler = sampler_of(store_of(np.array(nx.complete_graph(5).edges), 5))
    with pytest.raises(InputError, match="no negative"):
        TrainingLinks(sampler, np.arange(10), "global", 1).some()


def test_a_subgraph_does_not_depend_on_its_batch_or_on_the_order_of_its_ends():
    store = random_store("undirected")
    links = all_links(store.graphs)[:30]
    forward, backward = (Links(sampler_of(store), pairs) for pairs in (links, links[:, ::-1]))
    together = forward.draw(np.arange(30), forward.content_keys(np.arange(30)))
    alone = backward.draw(np.array([17]), backward.content_keys(np.array([17])))
    assert alone.graphs.content_hashes()[0] == together.graphs.content_hashes()[17]


def test_metis_keeps_communities_together():
    graph = nx.connected_caveman_graph(8, 10)
    sampler = sampler_of(store_of(np.array(graph.edges), 80), task="node", sampler="metis", subgraph_size=10)
    subgraphs = sampler.sample(np.arange(80)[:, None], keys_for(graph))
    assert nodes_in(subgraphs) == [set(range(node - node % 10, node - node % 10 + 10)) for node in range(80)]


def test_many_nodes_take_two_id_tokens():
    sampler = sampler_of(store_of(np.array([[5, 49_999]]), 50_000), task="node", identity=True)
    subgraphs = sampler.sample(np.array([[5]]), keys_for([0]))
    assert (attribute(subgraphs, "@id_high") * 224 + attribute(subgraphs, "@id")).tolist() == [5, 49_999]


@pytest.mark.parametrize("layout", ["short", "long", "prolonged"])
def test_anchor_rows_follow_eos_and_the_rest_decodes(layout):
    store = random_store("typed")
    sampler, links = sampler_of(store, identity=True), all_links(store.graphs)[:20]
    tokenizer = GraphTokenizer.from_graphs(sampler.vocabulary_source(), TokenizerOptions(layout=layout))
    subgraphs = sampler.sample(links, keys_for(links))
    sequences = tokenizer.encode_graphs(subgraphs.graphs, keys_for(links), subgraphs.anchors)
    assert np.array_equal(sequences.node[sequences.ptr[1:, None] - [2, 1]], subgraphs.anchors)
    for rows, expected in zip(sequences, links_in(sampler, subgraphs), strict=True):
        assert rows[-3, 0] == EOS and {*rows[-2:, 0]} <= {*rows[:-3, 0]}
        graph = tokenizer.decode(rows[:-2])
        assert sorted(map(tuple, np.hstack([graph.x[graph.edge_index.T, -1], graph.edge_attr]).tolist())) == expected


def test_every_labelled_node_of_a_subgraph_can_be_a_target():
    labels = np.where(np.arange(40) % 3, np.nan, np.arange(40))[:, None]
    sampler = sampler_of(random_store("undirected"), task="node", all_nodes=True, identity=True)
    sample = Nodes(sampler, np.arange(0, 40, 3), labels, neighbours_too=True).some()
    nodes = attribute(sample, "@id")
    assert nodes[sample.asked].tolist() == sample.labels[:, 0].tolist() == nodes[nodes % 3 == 0].tolist()


def test_smoothing_averages_over_neighbours_and_skips_gaps():
    adjacency = store_of(np.array([[0, 1], [1, 2]]), 4).adjacency
    features = np.float32([[1, 1], [2, np.nan], [6, 5], [7, np.nan]])
    np.testing.assert_array_equal(smooth(features, adjacency, 1), [[1.5, 1], [3, 3], [4, 5], [7, np.nan]])


def test_impossible_requests_are_refused():
    store = random_store("undirected")
    with pytest.raises(InputError, match="paired"):
        sampler_of(store, depth=[1, 2], fan_out=[1, 2, 3])
    with pytest.raises(InputError, match="outside the graph"):
        sampler_of(store).sample(np.array([[0, 40]]), keys_for([0]))

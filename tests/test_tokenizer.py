import itertools

import networkx as nx
import numpy as np
import pytest
import torch
from samples import AWKWARD_SMILES, isomorphic, nci_smiles, random_graph
from torch_geometric.data import Data

import graphgpt
from graphgpt import GraphTokenizer, InputError
from graphgpt.hashing import derive_keys, shuffled_positions
from graphgpt.tokenization import digits
from graphgpt.tokenization.packing import pack
from graphgpt.tokenization.vocabulary import EOS
from graphgpt.tokenization.walk import walk_graphs

LAYOUTS = ["short", "long", "prolonged"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("reindex", ["normal", "cyclic", "random"])
@pytest.mark.parametrize("scope", [9, 1000], ids=["one-token", "two-token"])
@pytest.mark.parametrize("attributes", ["none", "discrete", "real", "mixed"])
def test_decoding_gives_the_graph_back(layout, reindex, scope, attributes):
    rng = np.random.default_rng(len(layout + reindex + attributes) + scope)
    graphs = [random_graph(rng, attributes) for _ in range(30)]
    walk = "circuit" if reindex == "normal" else "path"
    tokenizer = GraphTokenizer.fit(graphs, layout=layout, reindex=reindex, scope=scope, walk=walk)
    for graph, rows in zip(graphs, tokenizer.encode_batch(graphs, seed=1), strict=True):
        assert isomorphic(graph, tokenizer.decode(rows))
        assert isomorphic(graph, tokenizer.decode(tokenizer.encode(graph, seed=2)))
        assert len(rows) <= tokenizer.most_rows(graph.num_nodes, graph.num_edges)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_digit_tokens_need_no_dense_array(layout):
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, "real") for _ in range(30)]
    tokenizer = GraphTokenizer.fit(graphs, layout=layout, continuous=["x", "edge_attr", "graph_attr"])
    for graph in graphs:
        assert isomorphic(graph, tokenizer.decode(tokenizer.encode(graph).tolist()))


@pytest.mark.parametrize("count", [1, 4, 9])
def test_digits_round_as_printf_does(count):
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, size=500)
    values = np.float32([*values, 0, 9.9996, 1000, 1e-45, np.nan, np.inf, -np.inf])[:, None]
    printed = np.float32([[float(f"{value:.{count - 1}e}")] for value in values[:, 0].tolist()])
    np.testing.assert_allclose(digits.read(digits.spell(values, count), count), printed, rtol=2e-7)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("walk", ["path", "circuit"])
def test_molecules_survive(layout, walk):
    store = graphgpt.load_dataset(AWKWARD_SMILES + nci_smiles(60))
    tokenizer = GraphTokenizer.fit(store, layout=layout, walk=walk)
    for seed, graph in enumerate(store):
        rows = tokenizer.encode(graph, seed)
        assert rows.shape[1] == (1 if layout == "prolonged" else 13)
        assert isomorphic(graph, tokenizer.decode(rows))


def test_a_single_atom_decodes_to_empty_tensors():
    tokenizer = GraphTokenizer.fit(["C"])
    graph = tokenizer.decode(tokenizer.encode("C"))
    assert (graph.x.shape, graph.edge_index.shape, graph.edge_attr.shape) == ((1, 9), (2, 0), (0, 3))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_graph_without_nodes_is_one_row(layout):
    tokenizer = GraphTokenizer.fit([nx.path_graph(3)], layout=layout)
    rows = tokenizer.encode(nx.Graph())
    assert (rows == EOS).all() and len(rows) == 1 and tokenizer.decode(rows).num_nodes == 0


def test_a_large_graph_takes_two_index_tokens():
    graph = nx.gnm_random_graph(5000, 9000, seed=0)
    nx.set_node_attributes(graph, {node: node for node in graph}, "name")
    tokenizer = GraphTokenizer.fit([graph])
    decoded = tokenizer.decode(tokenizer.encode(graph))
    assert len(tokenizer.vocabulary.of_role("index")) == 2
    assert set(map(tuple, decoded.x[decoded.edge_index.T, 0].tolist())) == set(graph.to_directed().edges)


def fewest_steps(graph):
    """Of an open walk, from the best matching of all odd nodes but two."""
    odd = [node for node, degree in graph.degree if degree % 2]
    distance = dict(nx.all_pairs_shortest_path_length(graph))
    pairs = nx.Graph([(u, v, {"weight": distance[u][v]}) for u, v in itertools.combinations(odd, 2)])
    pairs.add_edges_from(itertools.product(odd, ["start", "end"]), weight=0)
    return graph.number_of_edges() + sum(pairs.edges[pair]["weight"] for pair in nx.min_weight_matching(pairs))


def test_walks_are_nearly_as_short_as_possible():
    store = graphgpt.load_dataset([smiles for smiles in nci_smiles(150) if "." not in smiles])
    fewest = np.array([fewest_steps(nx.Graph(graph.edge_index.T.tolist())) for graph in store])
    steps = GraphTokenizer.fit(store).encode_batch(store).lengths - 2
    assert (steps >= fewest).all() and steps.sum() < 1.08 * fewest.sum()


def test_the_circuit_walks_a_five_node_chain_in_four_to_seven_steps():
    graphs = graphgpt.load_dataset([nx.path_graph(5)] * 300).graphs
    walks = walk_graphs(graphs, derive_keys(0, np.arange(300)), circuit=True)
    assert set(np.diff(walks.ptr) - 1) == {4, 5, 6, 7}


def test_a_walk_depends_on_its_seed_and_not_on_its_batch():
    store = graphgpt.load_dataset(nci_smiles(20))
    tokenizer = GraphTokenizer.fit(store, reindex="random")
    assert np.array_equal(tokenizer.encode_batch(store, [7], 3)[0], tokenizer.encode_batch(store, [2, 9, 7], 3)[2])
    plain = GraphTokenizer.fit(store, reindex="normal")
    assert len({plain.encode(store[1], seed).tobytes() for seed in range(50)}) > 10


def labelled_path(*colours):
    graph = nx.path_graph(len(colours))
    nx.set_node_attributes(graph, dict(enumerate(colours)), "colour")
    return graph


def test_values_are_matched_by_name_and_unknown_ones_reported(capsys, tmp_path):
    GraphTokenizer.fit([labelled_path("red", "green", "blue")]).save(tmp_path)
    tokenizer = GraphTokenizer.load(tmp_path)
    rows = tokenizer.encode(labelled_path("red", "mauve"))
    assert {tokenizer.vocabulary.names[token] for token in rows[:-1, 1]} == {"red", "<unk>"}
    assert "1 in node.colour" in capsys.readouterr().err


def test_what_cannot_be_encoded_whole_is_refused():
    with pytest.raises(InputError, match="300 nodes"):
        GraphTokenizer.fit([nx.path_graph(3)]).encode(nx.path_graph(300))
    with pytest.raises(InputError, match="Unexpected: node colour"):
        GraphTokenizer.fit([nx.path_graph(3)]).encode(labelled_path("red"))
    ethane = graphgpt.load_dataset(["CC"])[0]
    one_way = Data(x=ethane.x, edge_index=ethane.edge_index[:, :1], edge_attr=ethane.edge_attr[:1])
    with pytest.raises(InputError, match="attributes"):
        GraphTokenizer.fit(["CC"]).encode(one_way)


def test_rows_that_are_not_whole_are_refused():
    graph = Data(x=torch.rand(2, 3), edge_index=torch.tensor([[0], [1]]))
    tokenizer = GraphTokenizer.fit([graph])
    rows = tokenizer.encode(graph)
    with pytest.raises(InputError, match="dense"):
        tokenizer.decode(rows.tolist())
    with pytest.raises(InputError, match="<eos>"):
        tokenizer.decode(rows[:-1], rows.dense[:-1])
    with pytest.raises(InputError, match="cannot stand"):
        tokenizer.decode(rows[:, ::-1], rows.dense)


@pytest.mark.parametrize("static", [False, True])
def test_packing_keeps_each_sequence_whole_in_one_line(static):
    lengths = np.append(np.random.default_rng(0).integers(1, 50, size=700), 300)
    ptr = np.append(0, lengths.cumsum())
    packing = pack(ptr, [128], static)
    line = np.concatenate([np.arange(n * width) // width + 1000 * width for n, width in packing.blocks])
    assert len(set(packing.place)) == ptr[-1]
    for places in np.split(packing.place, ptr[1:-1]):
        assert (np.diff(places) == 1).all() and line[places[0]] == line[places[-1]]
        assert np.array_equal(packing.position[places], np.arange(len(places)))
    assert packing.blocks[0] == (1, 512) and packing.blocks[1][1] == 128
    assert ptr[-1] / len(packing.position) > (0.87 if static else 0.98)


@pytest.mark.parametrize("count", [1, 2, 5, 64, 1000])
def test_each_epoch_is_a_permutation(count):
    first, second = shuffled_positions(np.arange(2 * count), count, 7).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(count))
    assert count < 64 or (first != second).mean() > 0.9

"""Sampling: what the grammar promises holds even for untrained models, and trained ones give back their data."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem
from samples import isomorphic, nci_smiles, random_graph

import graphgpt
from graphgpt.cli import main
from graphgpt.data.examples import WholeGraphs
from graphgpt.data.molecules.writing import write_smiles
from graphgpt.evaluation.galleries import draw_gallery, layout
from graphgpt.generation import token_sampler
from graphgpt.generation.canvas import Canvas, Drafts, noisy_scores
from graphgpt.generation.grammar import rules_of
from graphgpt.generation.outlines import Outlines
from graphgpt.generation.samples import Samples
from graphgpt.generation.token_sampler import TokenSampler
from graphgpt.generation.writers import writing
from graphgpt.models.prefixes import CachedReader, PrefixReader
from graphgpt.options import DecodingOptions
from graphgpt.tokenization.vocabulary import PAD, SPECIALS

SMILES = nci_smiles(300, most_atoms=12)
BRIEFLY = {"size": "tiny", "steps": 2, "valid_fraction": 0.1}
FEW_STEPS = {"ntp": {}, "smtp": {"steps": 4}}


def coloured_tree(nodes, seed):
    graph = nx.random_labeled_tree(nodes, seed=seed)
    nx.set_node_attributes(graph, {node: "leaf" if d == 1 else "inner" for node, d in graph.degree}, "kind")
    return graph


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, trees = tmp_path_factory.mktemp("generators"), [coloured_tree(5 + i % 6, i) for i in range(60)]
    graphgpt.pretrain(SMILES, folder / "ntp", objective="ntp", **BRIEFLY | {"steps": 150, "batch_size": 24})
    graphgpt.pretrain(SMILES, folder / "smtp", **BRIEFLY | {"steps": 30})
    for objective in "ntp", "smtp":
        graphgpt.pretrain(trees, folder / f"{objective} trees", objective=objective, **BRIEFLY)
    return folder


def without_stereo(smiles):
    return Chem.MolToSmiles(Chem.MolFromSmiles(smiles), isomericSmiles=False)


def test_molecules_are_written_back_as_they_were_read():
    smiles = [s for s in nci_smiles(400) if "." not in s and ">" not in s and "<" not in s]
    written, problems = write_smiles(graphgpt.load_dataset(smiles).graphs)
    assert not problems and written == list(map(without_stereo, smiles))


@pytest.mark.parametrize("kind", ["molecules", "graphs", "wide scope"])
def test_the_grammar_leaves_every_real_walk_as_it_is(kind):
    rng = np.random.default_rng(0)
    organic = [s for s in nci_smiles(300) if not set(s) & set(".<>") and set(s) <= set("CNOSFclnos()=#[]H+-12345")]
    store = graphgpt.load_dataset(organic if kind == "molecules" else [random_graph(rng) for _ in range(200)])
    tokenizer = graphgpt.GraphTokenizer.fit(store, scope=1000 if kind == "wide scope" else None)
    sample = WholeGraphs(store.graphs, np.arange(len(store))).some()
    walks, rules = tokenizer.encode_graphs(*sample[:2]), rules_of(tokenizer, Outlines.of(store, sample, tokenizer))
    tokens = np.full((len(walks), 2 * walks.lengths.max(), walks.tokens.shape[1]), PAD, np.int64)
    samples, rows = np.nonzero(np.arange(tokens.shape[1]) < walks.lengths[:, None])
    tokens[samples, rows] = walks.tokens
    none = np.zeros(len(walks), int)
    canvas = Canvas(Drafts(tokens, none, none + tokens.shape[1], none), rules, constrained=True)
    width = int((len(SPECIALS) + np.diff(rules.starts)[: rules.graph_slot]).sum())
    canvas.fill(samples, rows, 0, torch.zeros(len(rows), width))
    filled = (tokenizer.decode(canvas.tokens[i, :length]) for i, length in enumerate(walks.lengths))
    assert canvas.has_ended.all() and all(map(isomorphic, filled, map(tokenizer.decode, walks)))


@pytest.mark.parametrize("options", [{}, {"neighbourhood": False}, {"preset": "paper"}], ids=str)
def test_cached_decoding_equals_uncached(options, tmp_path):
    graphgpt.pretrain(SMILES, tmp_path / "run", objective="ntp", **BRIEFLY | options | {"steps": 20})
    model = graphgpt.load(tmp_path / "run")
    network = model.network.double().eval()
    sampler = TokenSampler(network.encoder, network.objective.head, model.tokenizer, model.outlines, DecodingOptions())
    walk = torch.tensor(model.tokenizer.encode("CC(C)(C)c1ccc2C(=O)OCCc2c1C#N.CCO"))[None].long()
    with torch.no_grad():
        cached, plain = (
            next(replace(sampler, reader=r).batches(np.zeros(30, int), 0)) for r in (CachedReader, PrefixReader)
        )
        readers = CachedReader(network.encoder), PrefixReader(network.encoder)
        for rows in range(1, walk.shape[1] + 1):
            torch.testing.assert_close(*(read(walk[:, :rows]) for read in readers))
    assert np.array_equal(cached.graphs.content_hashes(), plain.graphs.content_hashes()) and any(cached.smiles)


def test_scores_draw_from_the_softmax_within_top_k_and_top_p():
    logits, generator = torch.tensor([0.5, 0.3, 0.15, 0.05]).log().expand(20_000, -1), torch.Generator().manual_seed(0)
    cases = [
        ({}, [0.5, 0.3, 0.15, 0.05]),
        ({"top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"top_p": 0.9}, np.array([0.5, 0.3, 0.15, 0]) / 0.95),
        ({"temperature": 0.5}, np.square([0.5, 0.3, 0.15, 0.05]) / 0.365),
        ({"temperature": 0}, [1, 0, 0, 0]),
    ]
    for options, expected in cases:
        drawn = noisy_scores(logits, DecodingOptions(**options), generator).argmax(1)
        assert np.bincount(drawn, minlength=4) / len(drawn) == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("objective", ["ntp", "smtp"])
def test_a_model_of_one_molecule_generates_it(objective, tmp_path):
    order = {"order": "maskgit"} if objective == "smtp" else {}
    graphgpt.pretrain(["OCC#N"] * 16, tmp_path / "run", objective=objective, steps=250, valid_fraction=0, size="tiny")
    assert graphgpt.load(tmp_path / "run").generate(20, temperature=0.5, **order).count("N#CCO") >= 14


def test_constraints_keep_valences_and_the_seed_fixes_the_samples(runs):
    model = graphgpt.load(runs / "ntp")
    samples, free = model.generate(100), model.generate(100, constraints=False)
    assert samples == model.generate(100) != model.generate(100, seed=1)
    assert samples.count(None) < free.count(None) / 2
    assert all(len(Chem.GetMolFrags(Chem.MolFromSmiles(smiles))) == 1 for smiles in filter(None, samples + free))


@pytest.mark.parametrize("objective", ["ntp", "smtp"])
@pytest.mark.parametrize("scaffold", ["c1ccncc1", "*C(=O)N*"])
def test_molecules_have_the_scaffold_and_size(runs, objective, scaffold):
    samples = graphgpt.load(runs / objective).generate(30, nodes=10, scaffold=scaffold, **FEW_STEPS[objective])
    molecules = [Chem.MolFromSmiles(smiles) for smiles in samples if smiles]
    pattern = Chem.MolFromSmarts("[#7]1~[#6]~[#6]~[#6]~[#6]~[#6]~1" if "*" not in scaffold else "[#6D3](=[#8])[#7D2]")
    assert len(molecules) >= 12 and all(m.GetNumAtoms() == 10 and m.HasSubstructMatch(pattern) for m in molecules)


@pytest.mark.parametrize("objective", ["ntp", "smtp"])
def test_graphs_are_simple_and_connected_as_in_training_and_hold_the_scaffold(runs, objective):
    star = nx.star_graph(3)
    nx.set_node_attributes(star, {0: "inner", 1: "leaf", 2: "leaf", 3: "leaf"}, "kind")
    for graph in graphgpt.load(runs / f"{objective} trees").generate(
        20, nodes=9, scaffold=star, **FEW_STEPS[objective]
    ):
        assert (
            type(graph) is nx.Graph and len(graph) == 9 and nx.is_connected(graph) and not nx.number_of_selfloops(graph)
        )
        assert nx.isomorphism.GraphMatcher(graph, star, node_match=dict.__eq__).subgraph_is_monomorphic()


@pytest.mark.parametrize("order", ["random", "maskgit", "margin", "entropy"])
def test_every_order_fills_all_cells(runs, order):
    graphs = graphgpt.load(runs / "smtp trees").generate(10, order=order, steps=5, top_k=5)
    assert all(5 <= len(graph) <= 10 for graph in graphs)


def test_graph_attributes_arcs_and_loops_are_generated(tmp_path):
    rng = np.random.default_rng(0)
    graphgpt.pretrain([random_graph(rng) for _ in range(50)], tmp_path / "run", objective="ntp", **BRIEFLY)
    graphs = graphgpt.generate(tmp_path / "run", tmp_path / "out.jsonl", num=20, nodes=3)
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    pairs = [(graph, nx.node_link_graph(line)) for graph, line in zip(graphs, lines, strict=True) if graph is not None]
    assert all(nx.utils.graphs_equal(*pair) and pair[0].graph for pair in pairs) and any(
        g.is_directed() for g, _ in pairs
    )
    with pytest.raises(graphgpt.InputError, match=r"ends in: \.jsonl"):
        graphgpt.generate(tmp_path / "run", tmp_path / "out.g6")


def test_an_invalid_sample_keeps_its_line_or_record(runs, tmp_path, capsys):
    for name in "out.smi", "out.sdf":
        samples = graphgpt.generate(runs / "ntp", tmp_path / name, num=40, constraints=False, plot=tmp_path / "out.png")
    lines = (tmp_path / "out.smi").read_text().splitlines()
    records = list(Chem.SDMolSupplier(str(tmp_path / "out.sdf")))
    assert [None if line.startswith("invalid: ") else line for line in lines] == samples and None in samples
    assert [
        None if record.HasProp("error") else without_stereo(Chem.MolToSmiles(record)) for record in records
    ] == samples
    assert f"{samples.count(None)} marked as invalid" in capsys.readouterr().err and (tmp_path / "out.png").exists()


def test_batches_are_written_in_order_and_graphs_returned_as_a_sequence(runs, tmp_path, monkeypatch):
    monkeypatch.setitem(token_sampler._CACHED_NUMBERS, "cpu", 100_000)  # a few samples a batch
    smiles = graphgpt.generate(runs / "ntp", tmp_path / "out.sdf", num=12)
    names = [record.GetProp("_Name") for record in Chem.SDMolSupplier(str(tmp_path / "out.sdf"))]
    assert names == [f"sample {number}" if text else "invalid" for number, text in enumerate(smiles, 1)]
    graphs = graphgpt.generate(runs / "ntp trees", tmp_path / "out.g6", num=12, nodes=6)
    assert [set(graph.edges) for graph in graphs] == [set(graph.edges) for graph in nx.read_graph6(tmp_path / "out.g6")]
    assert graphs[-1] is graphs[11] and graphs[10:] == [graphs[10], graphs[11]]


@pytest.mark.parametrize("suffix", [".g6", ".s6"])
def test_graph6_is_what_networkx_reads(suffix, tmp_path):
    graphs = [nx.gnp_random_graph(nodes, 0.3, seed=nodes) for nodes in (1, 2, 5, 13, 62, 63, 90)]
    batches = [Samples(graphgpt.load_dataset(part).graphs, {}) for part in (graphs[:3], graphs[3:])]
    path = tmp_path / f"out{suffix}"
    assert list(writing(path, batches)) == batches
    read = (nx.read_graph6 if suffix == ".g6" else nx.read_sparse6)(path)
    assert len(read) == len(graphs) and all(map(nx.utils.graphs_equal, read, graphs))


def test_graph6_that_looks_like_another_encoding_is_read(tmp_path):
    graphs = [nx.gnm_random_graph(64, 180, seed=seed) for seed in range(20)]
    (tmp_path / "sparse.g6").write_bytes(b"".join(nx.to_graph6_bytes(graph, header=False) for graph in graphs))
    assert graphgpt.load_dataset(tmp_path / "sparse.g6").graphs.edge_counts.tolist() == [180] * 20


@pytest.mark.parametrize(
    ("run", "flags", "message"),
    [
        ("ntp", ["--scaffold", "C1CC"], "--scaffold cannot be read"),
        ("ntp", ["--scaffold", "absent.smi"], "no file of that name"),
        ("ntp", ["--scaffold", "CC.O"], "one connected molecule"),
        ("ntp", ["--scaffold", "C*C"], "must hang on one atom"),
        ("ntp", ["--scaffold", "O=C=O"], "no hydrogen to replace"),
        ("ntp", ["--scaffold", "c1ccccc1", "--nodes", "4"], "may have only 4"),
        ("ntp", ["--scaffold", "*CC*", "--nodes", "3"], "takes 4 nodes"),
        ("ntp", ["--scaffold", "[Pu]*"], "Pu, which no molecule"),
        ("ntp", ["--order", "margin"], "for SMTP models"),
        ("ntp", ["--nodes", "5000"], "too many"),
        ("ntp", ["--nodes", "5", "--no-constraints"], "is a constraint"),
        ("ntp", ["--plot", "a.doc"], "Cannot draw"),
        ("ntp trees", [], "ends in: .g6, .s6, .jsonl"),
    ],
)
def test_impossible_requests_are_refused(runs, run, flags, message, tmp_path, capsys):
    assert main(["generate", str(runs / run), "--out", str(tmp_path / "new/out.smi"), *flags]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_scaffold_outside_the_vocabulary_is_refused(runs):
    scaffold = nx.path_graph(2)
    nx.set_node_attributes(scaffold, "root", "kind")
    with pytest.raises(graphgpt.InputError, match=r"node\.kind that the model never saw"):
        graphgpt.load(runs / "ntp trees").generate(scaffold=scaffold)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "long"}, "--layout long"),
        ({"reindex": "random"}, "no order"),
        ({"objective": "structure"}, "never learned"),
    ],
)
def test_models_that_cannot_generate_say_why(options, message, trained, tmp_path):
    graphgpt.pretrain(SMILES[:40], tmp_path / "run", **BRIEFLY | options)
    for run, reason in (tmp_path / "run", message), (trained, "fine-tuned"):
        with pytest.raises(graphgpt.InputError, match=f"cannot generate graphs.*{reason}"):
            graphgpt.load(run).generate()
    assert set(graphgpt.evaluate(tmp_path / "run", SMILES[:40])) <= {"loss", "count", "part", "recovery"}


def test_evaluate_scores_a_generator(runs, tmp_path):
    scores = graphgpt.evaluate(runs / "smtp", SMILES, num=20, steps=2, plot=tmp_path / "both.png")
    assert scores["samples"] == 20 and scores["vun"] <= scores["validity"] and (tmp_path / "both.png").exists()
    assert len(scores["recovery"]) == 10 and scores["recovery"]["0.15"] > scores["recovery"]["0.95"] > 0.3
    scores = graphgpt.evaluate(
        runs / "ntp trees", [coloured_tree(5 + i % 6, i) for i in range(60)], plot=tmp_path / "t.png"
    )
    assert scores["family"] == "tree" and scores["samples"] == 6 and scores["mmd"]["degree"] > 0


def test_novelty_is_not_judged_against_other_data(runs, capsys):
    scores = graphgpt.evaluate(runs / "ntp trees", [coloured_tree(7, seed) for seed in range(5)])
    assert "uniqueness" in scores and not {"novelty", "vun", "ratio"} & set(scores)
    assert "did not train the model" in capsys.readouterr().err


def test_pictures_spread_out_large_disconnected_and_weighted_graphs(tmp_path):
    graph = nx.disjoint_union(nx.grid_2d_graph(20, 20), nx.path_graph(30))
    nx.set_edge_attributes(graph, -1, "weight")
    assert len(np.unique(np.round(list(layout(graph).values()), 2), axis=0)) > 200
    draw_gallery(tmp_path / "both.png", {"": [graph, graph.subgraph(range(9))]})

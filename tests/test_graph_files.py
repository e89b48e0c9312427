"""Users' own graph files and objects, checked against NetworkX and SciPy."""

import gzip
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import torch
from torch_geometric.data import Data, InMemoryDataset

from graphgpt import GraphTokenizer, InputError, load_dataset
from graphgpt.data.readers.networks import queries
from graphgpt.data.sources import read_source
from graphgpt.data.splits import TEST, TRAIN, UNUSED, VALID, own_split


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def ids(store):
    return store.records.text("id").to_pylist()


def pairs(store, edges=None):
    names = ids(store)
    return [(names[u], names[v]) for u, v, *_ in (store.graphs.edges if edges is None else edges)]


def same_edges(store, graph):
    ours = sorted(map(sorted, pairs(store)))
    return ours == sorted(sorted([str(u), str(v)]) for u, v in graph.edges())


def attribute(store, level, name):
    graphs = store.graphs
    column = next(c for c in graphs.schema.columns if (c.level, c.name) == (level, name))
    values = (graphs.real if column.real else graphs.discrete)[level][:, graphs.schema.span(column)].ravel().tolist()
    return [column.categories[code] for code in values] if column.categories else values


def columns(store):
    return [f"{column.level} {column.name}" for column in store.graphs.schema.columns]


BODY = "10,007,0.5\n7,10,1.25\n2,2,3\n2,7,4\n"
CLEAN = "source,target,weight\n" + BODY
VARIANTS = {
    "a.csv": CLEAN,
    "no-header.csv": BODY,
    "any-header.csv": "gene,partner,score\n" + BODY,
    "semicolons.csv": CLEAN.replace(",", ";").replace(".", ","),
    "spaces.txt": "".join(f"  {line.replace(',', '   ')} \r\n" for line in BODY.splitlines()),
    "quoted-spaces.txt": "".join('"' + line.replace(",", '" "') + '" \n' for line in CLEAN.splitlines()),
    "a.tsv.gz": gzip.compress(CLEAN.replace(",", "\t").encode()),
    "comments.edges": "% a, b\n# source target weight\n" + BODY.replace(",", " ").replace("\n2", "\n# more\n\n2"),
    "empty-column.csv": CLEAN.replace(",", ",,"),
    "title.csv": "My network\n\n" + CLEAN,
    "utf-16.csv": CLEAN.encode("utf-16"),
    "reordered.csv": "weight,Target ID,Source ID\n4,7,2\n3,2,2\n1.25,10,7\n0.5,007,10\n",
    "pandas.csv": ",a,b,weight\n" + "".join(f"{i},{line}\n" for i, line in enumerate(BODY.splitlines())),
    "dictionaries.edgelist": "10 007 {'w': 0.5, 'c': 'x'}\n7 10 {'w': 1.25, 'c': 'x'}\n2 2 {'w': 3, 'c': 'x'}\n"
    "2 7 {'w': 4, 'c': 'x'}\n",
    "numpy.edgelist": "".join(
        f"{u} {v} {{'w': np.float64({w})}}\n" for u, v, w in (line.split(",") for line in BODY.splitlines())
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_edge_list(name, write):
    store = load_dataset(write(name, VARIANTS[name]))
    assert store.is_large_graph and ids(store) == ["2", "007", "7", "10"]
    assert pairs(store) == [("2", "2"), ("2", "7"), ("007", "10"), ("7", "10")]
    assert store.graphs.real["edge"].ravel().tolist() == [3, 4, 0.5, 1.25] and len(columns(store)) == 1


def read_queries(source, store, width):
    [only] = queries.read_queries(source, store, width, rows=100)
    return only


def test_every_container_gives_the_graph_of_networkx(tmp_path, monkeypatch):
    monkeypatch.setattr("graphgpt.data.readers.text._BLOCK", 100)
    graph = nx.gnm_random_graph(60, 200, seed=0)
    frame = nx.to_pandas_edgelist(graph).sample(frac=1, random_state=0)
    nx.write_edgelist(graph, tmp_path / "a.edgelist")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    stores = [load_dataset(source) for source in [*tmp_path.iterdir(), frame]]
    assert same_edges(stores[0], graph) and len({store.fingerprint for store in stores}) == 1


def test_duplicates_are_merged_and_counted_on_every_read(write, capsys):
    path = write("a.txt", "a b 1 x\nb a 2 x\na b 1 x\nb c 3 x\n")
    for _ in range(2):
        assert attribute(load_dataset(path), "edge", "column3") == [1, 3]
        message = capsys.readouterr().err
        assert "merged 2 duplicate edges" in message and "differ" in message and "'column4' (the same" in message
    arcs = load_dataset(path, directed=True)
    assert pairs(arcs) == [("a", "b"), ("b", "a"), ("b", "c")] and arcs.graphs.directed.all()


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("protein1,protein2\nTP53,MDM2\nMDM2,ATM\n", ["ATM", "MDM2", "TP53"]),
        ("node1,node2\nnode3,node4\nnode4,node3\n", ["node1", "node2", "node3", "node4"]),
        ("New York,Los Angeles\nLos Angeles,Rome\n", ["Los Angeles", "New York", "Rome"]),
        ("Zo\u00eb A,Bo\nBo,Zoe\u0308\u00a0A\n", ["Bo", "Zo\u00eb A"]),
        ("B,C\nC,N\nN,B\n", ["B", "C", "N"]),
        ("u v\nv w\nw u\n", ["u", "v", "w"]),
        ("from,to\nto,fro\n", ["fro", "to"]),
        ("from,to\na,b\nfrom,to\nb,c\n", ["a", "b", "c"]),
    ],
)
def test_headers_are_told_from_edges(text, nodes, write):
    assert ids(load_dataset(write("a.csv", text))) == nodes


def test_a_molecule_table_is_not_an_edge_list(write):
    assert len(load_dataset(write("a.csv", "source,target,structure\n1,2,CCO\n2,1,C#N\n"))) == 2
    path = write("b.csv", "drug,disease\naspirin,pain\nstatin,stroke\n")
    with pytest.raises(InputError, match=r"no column of SMILES.*--task edge"):
        load_dataset(path)
    assert ("aspirin", "pain") in pairs(read_source(path, large=True))


def test_an_edge_list_needs_no_rdkit(write):
    code = (
        "import sys; sys.modules['rdkit'] = None; from graphgpt.data.sources import read_source; "
        "print(read_source(sys.argv[1], large=True))"
    )
    result = subprocess.run([sys.executable, "-c", code, write("a.csv", CLEAN)], capture_output=True, text=True)
    assert "4 nodes, 4 edges" in result.stdout, result.stderr


def test_a_node_table_gives_attributes_labels_and_isolated_nodes(write):
    rows = [f"{i},p{i}x,{'NA' if i == 1 else i / 2},{['TRUE', 'false'][i % 2]},{i % 3},train" for i in range(8)]
    nodes = write("nodes.csv", "\n".join(["user,nick,age,paid,Label,split", *reversed(rows)]))
    edges = write("a.txt", "0 1\n1 2\n")
    store = load_dataset(edges, node_table=nodes)
    assert ids(store) == list("01234567") and store.labels == ("Label",) and (own_split(store) == TRAIN).all()
    assert columns(store) == ["node age", "node paid"] and store.records.place(0) == "nodes.csv row 9"
    np.testing.assert_array_equal(attribute(store, "node", "age")[:3], [0, np.nan, 1])
    assert attribute(store, "node", "paid")[:2] == ["true", "false"]
    nodes.write_text("2 b\n0 a\n1 a\n")
    assert attribute(load_dataset(edges, node_table=nodes), "node", "column2") == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ("# c\n0 1\n1 9\n", "id\n0\n1\n", r"a.edges has nodes that are not in n.csv: row 3 \('9'\)"),
        ("0 1\n", "id,y\n0,1\n1,1\n0,2\n", "n.csv: row 2 and row 4 are both node '0'"),
        ("0 1\n2\n1 2\n", None, "a.edges: no node in row 2"),
        ("0\n1\n", None, "two nodes"),
        ("0 1 0.5\n1 2 O.7\n2 3 1.5\n", None, "no number in row 2"),
        ("source,target\n0,1\n1,2,3\n", None, "row 3: 3 cells"),
        ("# nothing\n", None, "empty"),
        ("0 1\n1 NA\n1 2\n", None, r"no node in row 2 \('NA'\)"),
        ("0,1.0\n1,2.0\n2,0.0\n", None, r"row 1 \('1.0'\).* without decimals"),
        ("% sizes\n3 3 2\n1 2\n2 3\n", None, "row 2 seems to give the size of a matrix"),
        ("0 1 1e39\n1 2 1\n", None, r"row 1 \('1e39'\) exceed"),
    ],
)
def test_bad_edge_lists_are_named(edges, nodes, message, write):
    with pytest.raises(InputError, match=message):
        load_dataset(write("a.edges", edges), node_table=nodes and write("n.csv", nodes))


def test_blanks_with_decimal_commas_are_never_misread(write):
    path = write("a.txt", "0 1 1,5\n1 2 2,75\n2 3 4,0\n3 0 1,25\n")
    with pytest.raises(InputError, match="blanks between its cells and commas in its numbers"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("0,1\n1,2\n2,Total\n", "read as nodes too: 'Total'"),
        ("from,to\nAnn,bob\nbob,ann\n", "'Ann', 'ann' look alike"),
        ("head,relation,tail\na,knows,b\nb,Knows.,c\n", "'Knows.', 'knows' look alike"),
    ],
)
def test_likely_slips_are_told(text, told, write, capsys):
    load_dataset(write("a.csv", text))
    assert told in capsys.readouterr().err


def test_a_node_tables_ids_may_come_last(write):
    nodes = write("n.csv", "label,paid,gone,id\n0,TRUE,NA,2\n1,NA,NA,0\n0,false,NA,1\n")
    store = load_dataset(write("a.txt", "0 1\n1 2\n"), node_table=nodes)
    assert ids(store) == list("012") and store.records.text("label").to_pylist() == list("100")
    assert columns(store) == ["node paid"] and attribute(store, "node", "paid") == ["", "false", "true"]


def test_a_split_column_holds_edges_out(write):
    store = load_dataset(write("a.csv", "from,to,split\n0,1,train\n1,2,Train\n2,1,test\n2,3,val\n"))
    assert pairs(store) == [("0", "1")] and not columns(store)
    assert {part: links.tolist() for part, links in store.links.items()} == {"valid": [[2, 3]], "test": [[1, 2]]}


@pytest.fixture
def knowledge(write):
    write("kg/valid.txt", "ann\tlikes\tcy\n")
    write("kg/test.txt", "bob\tlikes\tann\ndee\tmeets\tann\n")
    return write("kg/train.txt", "ann\tlikes\tbob\nbob\tlikes\tann\nann\tknows\tbob\nbob\tknows\tcy\n").parent


def test_only_training_triples_are_in_the_graph(knowledge, capsys):
    store = load_dataset(knowledge)
    assert pairs(store) == [("ann", "bob"), ("ann", "bob"), ("bob", "cy")] and store.graphs.directed.all()
    assert attribute(store, "edge", "relation") == ["knows", "likes", "knows"]
    assert store.links["test"].tolist() == [[1, 0, 1], [3, 0, 2]]
    assert "1 test edges are among the training edges" in capsys.readouterr().err
    alone = load_dataset(knowledge / "train.txt")
    (knowledge / "a.txt").write_text((knowledge / "train.txt").read_text().replace("\n", "\t\n"))
    assert len(alone.graphs.edges) == 4 and load_dataset(knowledge / "a.txt").fingerprint == alone.fingerprint


@pytest.mark.parametrize("text", ["ann bob pal\nbob cy foe\ncy ann pal\n", "1 pen 5\n2 pen 1\n5 ink 1\n5 mug 5\n"])
def test_a_third_column_of_attributes_is_no_tail(text, write):
    assert columns(read_source(write("a.txt", text), large=True)) == ["edge column3"]


def test_queries_keep_their_places(write, knowledge):
    store = load_dataset(write("a.csv", CLEAN))
    rows = [("7", "007"), ("8", "2"), ("2", "10")]
    sources = [
        rows,
        np.array(rows),
        pd.DataFrame({"note": list("abc"), "source": [7, 8, 2], "target": ["007", "2", "10"]}),
        write("q.txt", "7 007\n8 2\n2 10\n"),
        write("q.csv", "left,right,note\n7,007,a\n8,2,b\n2,10,c\n"),
    ]
    for source in sources:
        records, numbers, problems = read_queries(source, store, 2)
        assert numbers.tolist() == [[2, 1], [-1, -1], [0, 3]] and problems == {1: "unknown node '8'"}
    assert records.text("note").to_pylist() == ["a", "b", "c"]
    for source in [9, 10], torch.tensor([9, 10]), write("n.txt", "9\n10\n"), write("m.txt", "node y\n9 0\n10 1\n"):
        assert read_queries(source, store, 1)[1].tolist() == [[-1], [3]]
    cities = load_dataset(write("c.csv", "from,to\nNew York,Los Angeles\n"))
    assert read_queries(write("c.txt", "New York\nLos Angeles\n"), cities, 1)[1].tolist() == [[1], [0]]
    triples = write("t.tsv", "head\trelation\ttail\ncy\tlikes\tann\ncy\thates\tann\n")
    _, numbers, problems = read_queries(triples, load_dataset(knowledge), 3)
    assert numbers.tolist() == [[2, 0, 1], [-1, -1, -1]] and problems == {1: "unknown relation 'hates'"}
    with pytest.raises(InputError, match="Item 1 must hold source, target"):
        read_queries([(7, 2), (7,)], store, 2)


@pytest.mark.parametrize("symmetric", [True, False])
def test_a_matrix_is_read_as_scipy_holds_it(symmetric, tmp_path):
    matrix = scipy.sparse.random(30, 30, 0.03, random_state=0).toarray()
    matrix = matrix + matrix.T if symmetric else matrix
    scipy.io.savemat(tmp_path / "a.mat", {"net": scipy.sparse.csc_matrix(matrix), "other": np.eye(2)})
    store = load_dataset(tmp_path / "a.mat")
    graph, found = store[0], np.zeros((30, 30))
    found[tuple(graph.edge_index)] = graph.edge_attr.ravel()
    np.testing.assert_allclose(found, matrix, rtol=1e-6)
    assert ids(store) == list(map(str, range(30))) and store.graphs.directed.any() != symmetric


@pytest.mark.parametrize("kind", ["graphml", "gml", "gexf"])
def test_graph_files_are_one_graph_or_a_collection(kind, tmp_path):
    save, graph = getattr(nx, f"write_{kind}"), nx.relabel_nodes(nx.karate_club_graph(), "n{}".format)
    save(graph, tmp_path / f"a.{kind}")
    store = load_dataset(tmp_path / f"a.{kind}")
    assert same_edges(store, graph) and columns(store) == ["node club", "edge weight"]
    assert attribute(store, "node", "club") == [graph.nodes[node]["club"] for node in ids(store)]
    for name, make in ("path", nx.path_graph), ("ring", nx.cycle_graph):
        (tmp_path / "set" / name).mkdir(parents=True)
        for size in 4, 5:
            save(make(size), tmp_path / "set" / name / f"{size}.{kind}")
    store = load_dataset(tmp_path / "set")
    assert store.graphs.edge_counts.tolist() == [3, 4, 4, 5] and not columns(store)
    assert store.records.text(*store.labels).to_pylist() == ["path", "path", "ring", "ring"]
    assert not read_source(tmp_path / "set" / "ring" / f"4.{kind}", like=store.graphs.schema).is_large_graph


@pytest.mark.parametrize("name", ["a.graphml", "a.gml", "a.gexf", "a.mat", "a.g6", "a.cir", "a.zip"])
@pytest.mark.parametrize("text", ["", "graph [ not <really>\nat all\n"])
def test_broken_graph_files_are_named(name, text, write):
    with pytest.raises(InputError, match=name):
        load_dataset(write(name, text))


def test_graph6_keeps_the_split_and_the_place_of_bad_lines(write):
    graphs = [nx.gnm_random_graph(9, 12 + seed, seed) for seed in range(4)]
    write("set/train.g6", nx.to_graph6_bytes(graphs[0]) + b"1 2\n" + nx.to_sparse6_bytes(graphs[1]))
    write("set/val.g6", nx.to_graph6_bytes(graphs[2], header=False))
    store = load_dataset(write("set/test.g6", nx.to_graph6_bytes(graphs[3])).parent)
    assert store.parts.tolist() == [TRAIN, TRAIN, VALID, TEST] and list(store.errors) == [1]
    for ours, graph in zip(store, graphs, strict=True):
        assert set(map(tuple, ours.edge_index.T.tolist())) == set(graph.to_directed().edges)


def test_graph6_and_sparse6_are_decoded_as_by_networkx(write):
    rng, lines = np.random.default_rng(0), []
    for nodes in *range(1, 18), 32, 62, 63, 64, 130:
        lines.append(nx.to_graph6_bytes(nx.gnp_random_graph(nodes, 0.3, seed=nodes), header=False))
    for nodes in *range(1, 18), 32, 62, 63, 64, 5000:
        graph = nx.empty_graph(nodes, nx.MultiGraph)
        graph.add_edges_from(rng.integers(nodes, size=(rng.integers(12), 2)).tolist())
        lines.append(nx.to_sparse6_bytes(graph, header=False))
    graphs = [(nx.from_sparse6_bytes if line[:1] == b":" else nx.from_graph6_bytes)(line.strip()) for line in lines]
    assert load_dataset(write("a.g6", b"".join(lines))).fingerprint == load_dataset(graphs).fingerprint


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<node id="a"/></graph><graph><node id="b"/>', "lists 2 nodes, and only 1 .* one flat <graph>"),
        ('<node id="a"><graph><node id="b"/></graph></node>', "lists 2 nodes, and only 1 .* one flat <graph>"),
        ('<node id="a"/><node id="a"/>', "Give each node an id of its own"),
        ('<node id="a"/>\n<edge source="a"/>', "line 2: this <edge> has no target"),
        ('<node id="R&D"/>', "a bare &"),
    ],
)
def test_no_part_of_a_graphml_file_is_passed_over(body, message, write):
    with pytest.raises(InputError, match=message):
        load_dataset(write("a.graphml", f"<graphml><graph>{body}</graph></graphml>"))


SPICE = """Two inverters in a row
.model nm NMOS (level=1)
.model pm PMOS
.subckt inv a q vdd params: w=1
M1 q a vdd vdd pm W = 2u
M2 mid a
* the rest of the line
+ 0 0 nm  ; a comment
R1 q mid 1k
.ends
X1 in Half VDD inv w=2
X2 half out vdd INV
.tran 1n 1u
.end
"""
SPECTRE = """// the same circuit
simulator lang=spectre
M0 (h i vdd vdd) pmos4 w=2u
M1 (m1 i 0 0) \\
   nmos4
R0 (h m1) resistor r=1k
M2 (o h vdd vdd) pmos4
M3 (m2 h 0 0) nmos4
R1 (o m2) resistor
run tran stop=1u
"""


def test_spice_and_spectre_give_one_circuit(write):
    spice, spectre = load_dataset(write("a.sp", SPICE)), load_dataset(write("a.cir", SPECTRE))
    assert spice.fingerprint == spectre.fingerprint and spice.graphs.schema == spectre.graphs.schema
    kinds = attribute(spice, "node", "kind")
    assert sorted(kinds) == ["ground", *["net"] * 5, *["nmos", "nmos", "pmos", "pmos"], *["resistor"] * 2, "supply"]
    assert attribute(spice, "edge", "pin")[:4] == ["drain", "gate", "source", "bulk"]
    assert [kinds[net] for _, net in spice.graphs.edges[:4]] == ["net", "net", "supply", "supply"]


def test_an_include_is_told_and_not_followed(write, capsys):
    write("more.cir", "C1 a b 1p\n")
    store = load_dataset(write("a.cir", "* title\n.include more.cir\nR1 a b 1k\n"))
    assert attribute(store, "node", "kind") == ["resistor", "net", "net"]
    assert "a.cir: includes are not followed" in capsys.readouterr().err


def test_netlists_take_labels_from_a_table(write):
    write("set/x/a.sp", SPICE)
    write("set/b.cir", "* loop\n.subckt s a\nX1 a s\n.ends\nX1 n s\n")
    write("set/c.cir", "R1 a b 1k\nC1 a b 1p\n")
    labels = write("set/labels.csv", "circuit,gain\nc.cir,2\na,1\n")
    store = load_dataset(labels.parent)
    assert store.records.text("gain").to_pylist() == ["", "2", "1"] and store.graphs.node_counts.tolist() == [4, 13]
    assert store.errors == {0: "b.cir, line 3: the subcircuit s contains itself"}
    labels.write_text("circuit,gain\nc,2\nd,1\n")
    with pytest.raises(InputError, match="row 3: 'd' names no graph file"):
        load_dataset(labels.parent)


def test_random_graphs_are_seeded_and_simple():
    store = load_dataset("random-graphs:3000")
    nodes, edges = store.graphs.node_counts, store.graphs.edge_counts
    assert (len(store), nodes.min(), nodes.max()) == (3000, 4, 100)
    assert edges.sum() / (nodes * (nodes - 1) / 2).sum() == pytest.approx(0.08, abs=0.004)
    assert (store.graphs.edges.max(axis=1) < np.repeat(nodes, edges)).all() and not store[7].has_self_loops()
    assert np.array_equal(load_dataset("random-graphs:50").content_hashes, store.content_hashes[:50])
    with pytest.raises(InputError, match="needs a count"):
        load_dataset("random-graphs:many")


def test_a_lone_pyg_graph_is_large():
    masks = {f"{name}_mask": torch.arange(4) == i for i, name in enumerate(["train", "val", "test"])}
    arcs = torch.tensor([[0, 1, 1, 2, 0, 1], [1, 0, 2, 1, 1, 0]])
    graph = Data(x=torch.rand(4, 3), edge_index=arcs, y=torch.tensor([0, 1, 1, 0]), **masks)
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = InMemoryDataset.collate([graph])
    for store in load_dataset(graph), load_dataset(dataset), read_source([graph], large=True):
        assert store.parts.tolist() == [TRAIN, VALID, TEST, UNUSED] and pairs(store) == [("0", "1"), ("1", "2")]
        assert store.records.text(*store.labels).to_pylist() == list("0110")
    assert not load_dataset([graph]).is_large_graph
    labelled = read_source(Data(x=graph.x, edge_index=arcs, y=torch.tensor([2.5])), like=store.graphs.schema)
    assert not labelled.is_large_graph and labelled.records.text("y").to_pylist() == ["2.5"]


def test_a_lone_networkx_graph_is_large_and_can_still_be_encoded():
    graph = nx.relabel_nodes(nx.karate_club_graph(), "n{}".format)
    for number, (node, values) in enumerate(graph.nodes.items()):
        values.update(y=number % 2, nick=node * 2, place=[0.5, number])
    store = load_dataset(graph)
    assert ids(store) == list(graph) and same_edges(store, graph) and store.labels == ("y",)
    assert columns(store) == ["node club", "node place", "edge weight"]
    tokenizer = GraphTokenizer.fit(graph)
    assert tokenizer.decode(tokenizer.encode(graph)).num_edges == 2 * len(graph.edges)


def test_combined_sources_keep_their_attributes_and_splits(write):
    first = write("a.csv", "smiles,split\nCCO,train\nbad,train\nCCN,test\nCC,valid\n")
    second = write("b.smi", "NCC\nCCCC\n")
    molecules = load_dataset([first, second])
    assert molecules.graphs.schema.is_molecules and molecules.source_rows.tolist() == [0, 2, 3, 4, 5]
    assert molecules.parts.tolist() == [TRAIN, TEST, VALID, UNUSED, TRAIN] and "a.csv" in molecules.errors[1]
    circuits = write("c.cir", "R1 a b 1k\n"), write("d.cir", "C1 a b 1p\n")
    mixed = load_dataset([second, *circuits])
    assert attribute(mixed, "node", "kind") == [""] * 7 + ["resistor", "net", "net", "capacitor", "net", "net"]
    assert attribute(mixed, "node", "element")[3:] == ["C"] * 4 + [""] * 6 and mixed.parts is None
    with pytest.raises(InputError, match=r"e\.csv is one large graph"):
        load_dataset([first, write("e.csv", CLEAN)])


def test_public_edge_lists(public_data):
    airports = public_data / "airports"
    edges = airports / "brazil-airports.edgelist"
    store = load_dataset(edges, node_table=airports / "labels-brazil-airports.txt")
    assert same_edges(store, nx.read_edgelist(edges)) and store.labels == ("label",)
    for path in *(public_data / "seal" / "raw_data").iterdir(), public_data / "formats" / "as20graph.txt":
        assert same_edges(load_dataset(path), nx.read_edgelist(path, data=False)), path


@pytest.mark.parametrize(
    ("name", "graphs", "nodes", "edges", "held_out"),
    [
        ("seal/NS.mat", 1, 1589, 2742, []),
        ("kg/umls", 1, 135, 5216, [652, 661]),
        ("kg/WN18RR", 1, 40943, 86835, [3034, 3134]),
        ("formats/football.gml", 1, 115, 613, []),
        ("formats/LesMiserables.gexf", 1, 77, 254, []),
        ("generation/tree", 200, 200 * 64, 200 * 63, []),
        ("analoggenie/69", 1, 10, 12, []),
    ],
)
def test_public_files_have_their_published_sizes(public_data, name, graphs, nodes, edges, held_out):
    store = load_dataset(public_data / name)
    assert (len(store), store.graphs.node_ptr[-1], store.graphs.edge_ptr[-1]) == (graphs, nodes, edges)
    assert [len(links) for links in store.links.values()] == held_out

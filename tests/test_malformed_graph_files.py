"""Damaged and oversized graph files give a sound store or a message that names them, and nothing else."""

import gzip
import io
import json
import pickle
import random
import re
import struct
import subprocess
import sys
import zipfile
import zlib
from functools import partial

import miniatures
import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from damage import mutated
from torch_geometric.data import Data

from graphgpt import InputError, load_dataset
from graphgpt.data.schema import LEVELS


def assert_below(indices, limits):
    assert indices.dtype.kind in "iu" and ((indices >= 0) & (indices < limits)).all()


def assert_sound(store):
    """Whatever a kernel takes on trust."""
    graphs, rows = store.graphs, len(store.records)
    for ptr in graphs.node_ptr, graphs.edge_ptr:
        assert len(ptr) == len(store) + 1 > 1 and ptr[0] == 0 and (np.diff(ptr) >= 0).all()
    assert graphs.edges.shape == (graphs.edge_ptr[-1], 2) and len(graphs.directed) == len(graphs.edges)
    assert len(graphs.positions) == graphs.node_ptr[-1]
    assert_below(graphs.edges, np.repeat(graphs.node_counts, graphs.edge_counts)[:, None])
    for level in LEVELS:
        count, discrete = graphs.ptr(level)[-1], graphs.schema.discrete(level)
        assert graphs.discrete[level].shape == (count, len(discrete))
        assert graphs.real[level].shape == (count, sum(column.width for column in graphs.schema.real(level)))
        for column, codes in zip(discrete, graphs.discrete[level].T, strict=True):
            if column.categories is not None:
                assert_below(codes, len(column.categories))
    assert_below(store.source_rows, rows)
    assert len(store.source_rows) == (rows if store.is_large_graph else len(store)) == rows - len(store.errors)
    assert store.parts is None or len(store.parts) == len(store.source_rows)
    if store.is_large_graph:
        assert rows == graphs.node_ptr[1] == len(store.adjacency.ptr) - 1
        assert_below(store.adjacency.neighbour, rows)
        assert_below(store.adjacency.edge, len(graphs.edges))
    for name, links in store.links.items():
        is_triples = name in ("valid", "test") and links.shape[1] == 3
        assert_below(links, [rows, rows, len(graphs.schema.discrete("edge")[0].categories)] if is_triples else rows)


def attributed_graph():
    graph = nx.relabel_nodes(nx.bull_graph(), "n{}".format)
    for number, values in enumerate(graph.nodes.values()):
        values.update(kind="ab"[number % 2], size=number, mass=number / 2)
    nx.set_edge_attributes(graph, {edge: number + 0.5 for number, edge in enumerate(graph.edges)}, "weight")
    return graph


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def markup(kind):
    content = saved(partial(getattr(nx, f"write_{kind}"), attributed_graph()))
    return re.sub(rb"(?s)<meta.*</meta>", b"", content)  # which holds today's date


def matlab(variables, **options):
    content = saved(lambda stream: scipy.io.savemat(stream, variables, **options))
    return content if options.get("format") else b"MATLAB 5.0".ljust(116) + content[116:]


def files(contents, source=""):
    def write(folder):
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        return folder / source

    return write


def one_file(name, content):
    return files({name: content}, name)


def tu_zip(folder):
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in {"A": "1, 2\n2, 1\n", "graph_indicator": "1\n1\n", "graph_labels": "1\n"}.items():
            archive.writestr(zipfile.ZipInfo(f"T/T_{name}.txt"), text)
    return folder / "a.zip"


SPARSE = scipy.sparse.csc_array(nx.to_numpy_array(attributed_graph()))
TRIPLES = b"a\tlikes\tb\nb\tlikes\tc\nc\tknows\ta\nd\tknows\tb\n"
NETLIST = b"""* title
.model nm NMOS (level=1)
.subckt inv a q vdd
M1 q a vdd vdd nm W = 2u
Q1 q a 0 npn 2 off
R1 q 0
+ 1k
.ends
X1 in out vdd inv
M0 (out in 0 0) \\
 nmos4
E1 a 0 in out 2
.end
"""
SAMPLES = {
    "spaces": one_file("a.edges", b"# from to weight\n0 1 0.5\n1 2 1.5\n2 0 2\n2 3 4\n"),
    "commas": one_file("a.csv", b'source,target,kind,split\n0,1,"a",train\n1,2,b,train\n2,0,a,test\n2,3,b,val\n'),
    "dictionaries": one_file("a.edgelist", saved(partial(nx.write_edgelist, attributed_graph()))),
    "node table": files({"a.edges": b"0 1\n1 2\n", "nodes.csv": b"id,x,k,y\n0,1.5,a,0\n1,2,b,1\n2,3,a,1\n"}, "a.edges"),
    "triples": files({"train.txt": TRIPLES, "valid.txt": b"a\tknows\td\n", "test.txt": b"d\tlikes\tc\n"}),
    "graph6": one_file("a.g6", nx.to_graph6_bytes(nx.petersen_graph()) + nx.to_sparse6_bytes(nx.path_graph(70))),
    **{kind: one_file(f"a.{kind}", markup(kind)) for kind in ("graphml", "gml", "gexf")},
    **{f"{kind} folder": files({f"{n}.{kind}": markup(kind) for n in "ab"}) for kind in ("gml", "gexf")},
    "netlist": one_file("a.cir", NETLIST),
    "labels": files({"a.cir": NETLIST, "b.cir": b"R1 a b 1\n", "labels.csv": b"file,y\na,1\nb.cir,2\n"}),
    "matlab": one_file("a.mat", matlab({"Problem": {"A": SPARSE, "name": "bull"}, "dense": np.eye(2, 3)})),
    "matlab 4": one_file("a.mat", matlab({"net": SPARSE}, format="4")),
    "matlab packed": one_file("a.mat", matlab({"net": SPARSE}, do_compression=True)),
    "tu": partial(miniatures.write_tu, count=3),
    "tu zip": tu_zip,
    "planetoid": partial(miniatures.write_planetoid, nodes=90),
    "ogb molecules": partial(miniatures.write_ogb_molecules, count=5),
    "pcqm4m": partial(miniatures.write_pcqm4m, smiles=["C" * length for length in range(1, 11)]),
    "ogb nodes": partial(miniatures.write_ogb_nodes, name="ogbn-proteins", nodes=10),
    "ogb pairs": partial(miniatures.write_ogb_links, name="ogbl-ddi", nodes=20, old_format=True),
    "ogb triples": partial(miniatures.write_ogb_links, name="ogbl-wikikg2", nodes=12),
}


def damaged_sources(sample, folder, rounds):
    """Each time, one of the sample's files is damaged."""
    folder.mkdir()
    source, rng = SAMPLES[sample](folder), random.Random(sample)
    originals = {file: file.read_bytes() for file in sorted(folder.rglob("*")) if file.is_file()}
    yield source, None
    for _ in range(rounds):
        file, content = rng.choice(list(originals.items()))
        is_packed = file.suffix == ".gz" and rng.random() < 0.9
        file.write_bytes(gzip.compress(mutated(gzip.decompress(content), rng)) if is_packed else mutated(content, rng))
        yield source, file
        file.write_bytes(content)


def check_source(source, damaged):
    table = source.with_name("nodes.csv")
    try:
        assert_sound(load_dataset(source, node_table=table if table.exists() else None))
    except InputError as error:
        assert damaged and (damaged.name in str(error) or source.name in str(error))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_damaged_file_is_sound_or_named(sample, tmp_path):
    for source, damaged in damaged_sources(sample, tmp_path / "sample", rounds=30):
        check_source(source, damaged)


ODD_VALUES = [
    *(None, -1, 2.5, 10**30, 10**400, "text", [], [[1], [2, 3]], ["a", "b", "c"], [["a", "b"]] * 3, {"a": 1}, 1j),
    *(np.zeros((3, 0)), np.zeros((3, 2, 2)), np.full(3, None), np.ones(3, complex), torch.tensor(1)),
    *(torch.tensor([[0, 3], [1, -1]]), torch.ones(2, 2), torch.ones(3, dtype=bool), torch.eye(3).to_sparse()),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("field", ["x", "edge_index", "edge_attr", "pos", "y", "graph_attr", "num_nodes", "train_mask"])
def test_an_odd_object_is_sound_or_refused(field):
    for value in ODD_VALUES:
        good = Data(x=torch.ones(3, 1), edge_index=torch.tensor([[0, 1], [1, 2]]), y=torch.ones(1))
        odd, path = good.clone(), nx.path_graph(3)
        odd[field] = path.nodes[0][field] = path.edges[0, 1][field] = path.graph[field] = value
        for source in odd, [odd], [good, odd], path, [path, path]:
            try:
                assert_sound(load_dataset(source))
            except InputError as error:
                assert field in str(error) or "Graph " in str(error)


def sparse6_header(nodes):
    return b":~~" + bytes(63 + (nodes >> shift & 63) for shift in range(30, -1, -6)) + b"\n"


def subcircuits(levels, copies, innermost):
    """Each level holds copies of the one below."""
    bodies = [innermost, *(f"X a s{level}\n" * copies for level in range(levels))]
    text = "".join(f".subckt s{level} a\n{body}.ends\n" for level, body in enumerate(bodies))
    return one_file("a.cir", f"* title\n{text}X1 n s{levels}\n".encode())


def graphml(doctype="", body=""):
    text = f'{doctype}<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph>{body}</graph></graphml>'
    return one_file("a.graphml", text.encode())


def replaced(sample, name, content):
    def write(folder):
        SAMPLES[sample](folder)
        (folder / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)
        return folder

    return write


def huge_zip(folder):
    with zipfile.ZipFile(tu_zip(folder), "a") as archive:
        archive.writestr("T/T_node_labels.txt", "1\n")
        archive.filelist[-1].file_size = 10**12
    return folder / "a.zip"


def reshaped(variable, old, new):
    return one_file("a.mat", matlab({"net": variable}).replace(struct.pack("<ii", *old), struct.pack("<ii", *new)))


def packed_matlab(*declared):
    bodies = (zlib.compress(struct.pack("<II", 14, size) + bytes(1000)) for size in declared)
    return one_file("a.mat", matlab({})[:128] + b"".join(struct.pack("<II", 15, len(body)) + body for body in bodies))


def oversized_files():
    """For each, how it is written and what the message must say."""
    laughs = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    outside = '<!DOCTYPE g [<!ENTITY e SYSTEM "other.txt">]>'
    lone_edge = scipy.sparse.coo_array(([1.0], ([0], [1])), (10**9, 10**9))
    wide = scipy.sparse.csr_matrix((30, 10**9), dtype=np.float32)
    keys = "".join(f"{i} {i + 1} {{'k{i}': 1}}\n" for i in range(20_000))
    return [
        (one_file("a.s6", sparse6_header(10**9)), "a.s6, line 1 has 1,000,000,000 nodes, and the limit is 50,000,000"),
        (one_file("a.s6", sparse6_header(10**7) * 100), "a.s6 has 1,000,000,000 nodes, and the limit is 250,000,000"),
        (one_file("a.g6", sparse6_header(10**9)[1:]), "a.g6 is not graph6"),
        (one_file("a.mat", matlab({"net": lone_edge}, format="4")), "a.mat has 1,000,000,000 nodes"),
        (reshaped(SPARSE, (5, 5), (10**9, 10**9)), "a.mat is not a whole MATLAB file"),
        (reshaped(np.full((3, 7), "a", object), (3, 7), (30_000, 70_000)), "a.mat .* has only"),
        (packed_matlab(3 * 10**9, 3 * 10**9), "a.mat has 6,000,000,000 bytes unpacked"),
        (graphml(f'<!DOCTYPE g [<!ENTITY e0 "ha">{laughs}]>', '<node id="&e10;"/>'), "a.graphml declares .* entity"),
        (graphml(outside, '<node id="a">&e;</node>'), "a.graphml declares the XML entity 'e'"),
        (graphml("", '<node id="a" yfiles.foldertype="group"><graph>' * 5000 + "</graph></node>" * 5000), "nested"),
        (one_file("a.gml", b"graph [ " + b"a [ " * 100_000), "a.gml is nested"),
        (one_file("a.edges", b"0 1 {'a': " + b"[" * 10_000 + b"]" * 10_000 + b"}\n"), "a.edges, row 1: .* not a dict"),
        (one_file("a.edges", b"0 1 {'a': " + b"-" * 10_000 + b"1}\n"), "a.edges, row 1: .* not a dict"),
        (one_file("a.edges", b"0 1 {'a': print('ran')}\n"), "a.edges, row 1: .* not a dict"),
        (one_file("a.edges", keys.encode()), "a.edges has 20,000 differently named attributes"),
        (subcircuits(60, 2, "R1 a 0 1\n"), "a.cir, .* the limit of 5,000,000"),
        (subcircuits(60, 2, ""), "a.cir, .* the limit of 5,000,000"),
        (subcircuits(5000, 1, "R1 a 0 1\n"), "a.cir, .* deeper than the limit of 100"),
        (replaced("ogb pairs", "raw/num-node-list.csv.gz", b"4000000000\n"), "num-node-list.* 4,000,000,000 nodes"),
        (replaced("ogb pairs", "raw/num-edge-list.csv.gz", b"4000000000\n"), "num-edge-list.* 4,000,000,000 edges"),
        (replaced("ogb pairs", "raw/edge.csv.gz", b"0,1\n" * 10**6), "edge.csv.gz has .* rows or more"),
        (replaced("tu", "TOY_A.txt", b"1, 2000000000\n"), "TOY_A.txt, row 1: there is no node 2000000000"),
        (replaced("tu", "TOY_graph_indicator.txt", b"1\n2000000000\n"), "indicator.txt, row 2: .* count up"),
        (huge_zip, "a.zip has 1,000,000,000,0.* bytes unpacked"),
        (replaced("planetoid", "ind.cora.allx", pickle.dumps(wide, 2)), "allx.* 120,000,000,000 bytes"),
        (replaced("planetoid", "ind.cora.graph", pickle.dumps(dict.fromkeys(range(10**5), [0] * 10**4))), "limit"),
        (replaced("planetoid", "ind.cora.y", b"\x80\x02}r\xff\xff\xff\x7f."), "ind.cora.y: it is not a whole pickle"),
        (replaced("planetoid", "ind.cora.y", b"\x80\x02})" + b"\x85" * 10**6 + b"Ns."), "more than a few arrays"),
        (lambda _: "random-graphs:" + "9" * 100, "needs a count from 1 to 10,000,000"),
    ]


CAPPED = """
import json, resource, sys
import graphgpt, psutil

def outcome(source):
    try:
        return repr(graphgpt.load_dataset(source))
    except graphgpt.InputError as error:
        return str(error)

def forbid_network(event, _):
    assert not event.startswith(("socket.connect", "socket.getaddrinfo", "urllib.")), event

sys.addaudithook(forbid_network)
import networkx, scipy.io, pyarrow
pyarrow.set_memory_pool(pyarrow.system_memory_pool())  # the others reserve gigabytes of addresses
outcome(sys.argv[1])
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(json.dumps(list(map(outcome, sys.argv[1:]))))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the address space cannot be capped")
def test_small_files_that_declare_too_much_are_refused_in_little_memory(tmp_path):
    label = '<key id="k" for="node" attr.name="k" attr.type="string"/>'
    nodes = "".join(f'<node id="{i}"><data key="k">{"x" * (1 if i else 10**6)}</data></node>' for i in range(2000))
    cases = [
        (SAMPLES["spaces"], "4 nodes, 4 edges"),
        (graphml('<!DOCTYPE graphml SYSTEM "absent.dtd">', '<node id="a"/>'), "1 nodes"),
        (files({"a.graphml": f"<graphml>{label}<graph>{nodes}</graph></graphml>".encode()}), "2,000 nodes"),
        *oversized_files(),
    ]
    sources = []
    for number, (write, _) in enumerate(cases):
        (tmp_path / str(number)).mkdir()
        sources.append(write(tmp_path / str(number)))
    result = subprocess.run([sys.executable, "-c", CAPPED, *sources], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    for outcome, (_, expected) in zip(json.loads(result.stdout), cases, strict=True):
        assert re.search(expected, outcome)


def test_oversized_objects_are_refused():
    with pytest.raises(InputError, match="Graph 1 has 1,000,000,000,000 nodes"):
        load_dataset([Data(num_nodes=1), Data(num_nodes=10**12)])
    with pytest.raises(InputError, match="`x` has 4,000,000,000,000 bytes"):
        load_dataset(Data(x=torch.empty((10**6, 10**6), layout=torch.sparse_coo)))

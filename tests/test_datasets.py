import pickle
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import miniatures
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from miniatures import HYPERVALENT_SMILES, LINK_SPLITS, NODE_SPLITS, edit_lines, write_zip
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from samples import nci_smiles
from torch_geometric.io import read_planetoid_data, read_tu_data

from graphgpt import InputError, load_dataset
from graphgpt.data.molecules.stores import murcko_scaffolds
from graphgpt.data.readers.public.addresses import ADDRESSES
from graphgpt.data.readers.public.datasets import known_names, read_folder, read_named
from graphgpt.data.records import Records
from graphgpt.data.splits import PARTS, TEST, TRAIN, UNUSED, VALID, split_graphs
from graphgpt.data.targets import infer_target, read_labels
from graphgpt.evaluation.submission import write_pcqm4m_submission
from graphgpt.options import SplitOptions


def ogb_catalogue():
    import ogb

    files = Path(ogb.__file__).parent.glob("*proppred/master.csv")
    return {name: facts for file in files for name, facts in pd.read_csv(file, index_col=0, dtype=str).items()}


def ogb_graphs(folder, name):
    """As OGB's loader reads the raw files of that dataset."""
    from ogb.io.read_graph_raw import read_csv_graph_raw

    facts = ogb_catalogue()[name].fillna("")
    extras = [list(filter(None, [facts[f"additional {level} files"]])) for level in ("node", "edge")]
    return read_csv_graph_raw(str(folder / "raw"), facts["add_inverse_edge"] == "True", *extras)


def table(path):
    return pd.read_csv(path, header=None).to_numpy()


def labels_of(store):
    return read_labels(store.records, [infer_target(store.records, name) for name in store.labels])


def assert_split_is(store, folder):
    for name, part in PARTS.items():
        assert np.flatnonzero(store.parts == part).tolist() == sorted(table(folder / f"{name}.csv.gz")[:, 0])


def assert_same_molecule(graph, expected):
    assert np.array_equal(graph.x, expected["node_feat"])
    assert np.array_equal(graph.edge_index, expected["edge_index"])
    assert np.array_equal(graph.edge_attr, expected["edge_feat"])


def assert_molecules_are_ogbs(folder):
    store = read_folder(folder)
    assert store.graphs.schema.is_molecules and not store.graphs.directed.any()
    for graph, expected in zip(store, ogb_graphs(folder, "ogbg-molhiv"), strict=True):
        assert_same_molecule(graph, expected)
    assert np.allclose(labels_of(store), table(folder / "raw/graph-label.csv.gz"), equal_nan=True)
    assert_split_is(store, folder / "split/scaffold")
    assert store.smiles.to_pylist() == pd.read_csv(folder / "mapping/mol.csv.gz").smiles.str.strip().tolist()
    return store


@pytest.mark.parametrize("tasks", [("active",), ("toxic", "soluble")])
def test_ogb_molecules(tasks, tmp_path):
    store = assert_molecules_are_ogbs(miniatures.write_ogb_molecules(tmp_path, tasks=tasks))
    assert store.labels == tasks and read_folder(tmp_path / "raw").fingerprint == store.fingerprint
    shutil.rmtree(tmp_path / "mapping")
    bare = read_folder(tmp_path)
    assert bare.smiles is None and np.array_equal(labels_of(bare), labels_of(store), equal_nan=True)


@pytest.mark.parametrize(("name", "label"), [("moltox21", "NR-AR"), ("molfreesolv", "expt")])
def test_real_ogb_molecules(name, label, public_data):
    assert assert_molecules_are_ogbs(public_data / f"ogb/ogbg_{name}").labels[0] == label


def test_scaffolds_are_rdkits_and_allow_any_valence():
    smiles = [*nci_smiles(300), "C[C@H]1CC[C@@H](C2CCO2)N1", "O=C1CC/C(=C/c2ccccc2)C1"]
    assert murcko_scaffolds(smiles) == [MurckoScaffoldSmiles(text, includeChirality=True) for text in smiles]
    assert murcko_scaffolds(["CC1C[Al-3]12(OCCO2)1OCCO1"])[0].count("Al") == 1


def test_pcqm4m_keeps_ogbs_features_and_every_row(tmp_path):
    from ogb.utils import smiles2graph

    usual = ["OC(=O)[C@@H](N)C", r"F/C=C\F", *nci_smiles(30, most_atoms=16)]
    store = read_folder(miniatures.write_pcqm4m(tmp_path, ["C(", "CC O", *HYPERVALENT_SMILES, *usual]))
    assert list(store.errors) == [0, 1] and store.source_rows.tolist() == list(range(2, len(usual) + 4))
    assert store[0].x[:, [0, 2]].tolist() == [[8, 1], [14, 6], *[[8, 1]] * 5]
    for number, text in enumerate(usual, 2):
        assert_same_molecule(store[number], smiles2graph(text))
    gaps = pd.read_csv(tmp_path / "raw/data.csv.gz").homolumogap
    assert np.allclose(labels_of(store)[:, 0], gaps, equal_nan=True)
    for name, rows in torch.load(tmp_path / "split_dict.pt", weights_only=False).items():
        assert set(store.records.text("ogb_split").take(rows).to_pylist()) == {name}
        assert set(store.parts[np.isin(store.source_rows, rows)]) == {PARTS.get(name, UNUSED)}
    scaffolds = split_graphs(store, SplitOptions(split="scaffold", valid_fraction=0.2, test_fraction=0.2))
    assert set(scaffolds) == {TRAIN, VALID, TEST}
    assert list(load_dataset(HYPERVALENT_SMILES).errors) == [0, 1]


@pytest.mark.parametrize(("mode", "count"), [("test-dev", 147_037), ("test-challenge", 147_432)])
def test_a_submission_is_ogbs(mode, count, tmp_path):
    from ogb.lsc import PCQM4Mv2Evaluator

    rng = np.random.default_rng(0)
    order, predictions = rng.permutation(count + 9), rng.random((count + 9, 1))
    columns = pa.table({"ogb_split": np.where(order < count, mode, "train"), "ogb_order": order})
    records = Records("pcqm4m-v2", columns, np.arange(count + 9))
    write_pcqm4m_submission(tmp_path / "ours.npz", records, predictions, mode)
    PCQM4Mv2Evaluator().save_test_submission({"y_pred": predictions[order.argsort()[:count], 0]}, str(tmp_path), mode)
    ours, theirs = np.load(tmp_path / "ours.npz"), np.load(tmp_path / f"y_pred_pcqm4m-v2_{mode}.npz")
    assert ours.files == theirs.files and ours["y_pred"].dtype == theirs["y_pred"].dtype
    assert np.array_equal(ours["y_pred"], theirs["y_pred"])


def test_a_submission_follows_the_split_and_has_no_gaps(tmp_path, capsys):
    store = read_folder(miniatures.write_pcqm4m(tmp_path))
    rows = torch.load(tmp_path / "split_dict.pt", weights_only=False)["test-dev"]
    predictions = np.arange(len(store.records), dtype=float)
    predictions[rows[0]] = np.nan
    write_pcqm4m_submission(tmp_path / "a.npz", store.records, predictions)
    assert np.load(tmp_path / "a.npz")["y_pred"].tolist() == [np.median(rows[1:]), *rows[1:]]
    assert f"molecule {rows[0]}: no prediction" in capsys.readouterr().err
    with pytest.raises(InputError, match="needs the dataset pcqm4m-v2"):
        write_pcqm4m_submission(tmp_path / "b.npz", read_named("karate").records, np.zeros(34))


def assert_large_graph_is_ogbs(store, folder, name):
    (expected,) = ogb_graphs(folder, name)
    graph = store[0]
    assert store.is_large_graph and graph.num_nodes == expected["num_nodes"]
    assert np.array_equal(graph.edge_index, expected["edge_index"])
    if name == "ogbl-ppa":
        expected["node_feat"] = expected["node_feat"].argmax(axis=1)[:, None]
    for prefix, fields in ("node_", ("x", "x_real")), ("edge_", ("edge_attr",)):
        keys = sorted((key for key in expected if key.startswith(prefix) and key != "edge_index"), reverse=True)
        theirs = [expected[key] for key in keys if expected[key] is not None]
        for ours, matrix in zip((graph[field].numpy() for field in fields if field in graph), theirs, strict=True):
            assert ours.dtype == matrix.dtype and np.array_equal(ours, matrix)


@pytest.mark.parametrize("name", NODE_SPLITS)
def test_ogb_nodes(name, tmp_path):
    store = read_folder(miniatures.write_ogb_nodes(tmp_path, name))
    assert_large_graph_is_ogbs(store, tmp_path, name)
    assert all(infer_target(store.records, label).classes for label in store.labels)
    assert np.array_equal(labels_of(store), table(tmp_path / "raw/node-label.csv.gz"))
    assert_split_is(store, tmp_path / "split" / ogb_catalogue()[name]["split"])


def test_fractional_node_labels_stay_numbers(tmp_path):
    values = np.arange(90) / 8
    miniatures.write_table(miniatures.write_ogb_nodes(tmp_path, "ogbn-products") / "raw/node-label.csv.gz", values)
    assert np.array_equal(labels_of(read_folder(tmp_path))[:, 0], values)


@pytest.mark.parametrize("old_format", [False, True])
@pytest.mark.parametrize("name", LINK_SPLITS)
def test_ogb_links(name, old_format, tmp_path):
    store = read_folder(miniatures.write_ogb_links(tmp_path, name, old_format=old_format))
    assert_large_graph_is_ogbs(store, tmp_path, name)
    expected = {}
    for part in "valid", "test":
        arrays = torch.load(tmp_path / "split" / ogb_catalogue()[name]["split"] / f"{part}.pt", weights_only=False)
        ends = ("edge", "source_node", "target_node", "head", "tail", "relation")
        expected[part] = np.column_stack([arrays[key] for key in ends if key in arrays])
        negatives = {"edge_neg": "negatives", "target_node_neg": "tails", "tail_neg": "tails", "head_neg": "heads"}
        expected |= {f"{part}_{ours}": arrays[key] for key, ours in negatives.items() if key in arrays}
    np.testing.assert_equal(dict(store.links), expected)


def test_a_knowledge_graph_has_its_names(tmp_path):
    store = read_folder(miniatures.write_ogb_links(tmp_path, "ogbl-wikikg2"))
    (relation,) = store.graphs.schema.columns
    assert relation.name == "relation" and relation.categories == ("P31", "P17", "P5", "P279")
    assert store.records.table.slice(7, 1).to_pylist() == [{"node": 7, "entity id": "Q7"}]


def test_a_held_out_edge_is_never_in_the_graph(tmp_path, capsys):
    whole = read_folder(miniatures.write_ogb_links(tmp_path, "ogbl-citation2"))
    source, target = whole.links["test"][0]
    edit_lines(tmp_path / "raw/edge.csv.gz", lambda lines: [f"{target},{source}", *lines[1:]])
    assert np.array_equal(read_folder(tmp_path).graphs.edges, whole.graphs.edges[1:])
    assert "1 training edges are also held out" in capsys.readouterr().err


def test_real_ddi(public_data):
    store = read_folder(public_data / "ogb/ogbl_ddi")
    assert np.array_equal(store.graphs.edges, table(public_data / "ogb/ogbl_ddi/raw/edge.csv.gz"))
    sizes = {"valid": 133_489, "valid_negatives": 101_882, "test": 133_489, "test_negatives": 95_599}
    assert {name: len(links) for name, links in store.links.items()} == sizes
    assert len(store.records) == 4267 and store.records.text("drug id")[0].as_py() == "DB00001"


def assert_tu_is_pygs(folder, name):
    store, (expected, slices, sizes) = read_folder(folder), read_tu_data(str(folder), name)
    graphs = store.graphs
    assert not graphs.directed.any() and np.array_equal(labels_of(store)[:, 0], expected.y)
    assert np.array_equal(2 * graphs.edge_ptr, slices["edge_index"])
    whole = [store[number] for number in range(len(store))]
    orders = [np.lexsort(graph.edge_index.numpy()[::-1]) for graph in whole]
    arcs = [graph.edge_index[:, order] for graph, order in zip(whole, orders, strict=True)]
    assert torch.equal(torch.hstack(arcs), expected.edge_index)
    for level, field in ("node", "x"), ("edge", "edge_attr"):
        if expected.get(field) is None:
            assert not graphs.schema.discrete(level) and not graphs.schema.real(level)
            continue
        rows = orders if level == "edge" else [slice(None)] * len(whole)
        reals, one_hot = np.hsplit(expected[field].numpy(), [sizes[f"num_{level}_attributes"]])
        for name, theirs in (field, one_hot.argmax(axis=1)[:, None]), (f"{field}_real", reals):
            if theirs.size:
                assert np.allclose(np.vstack([g[name][row] for g, row in zip(whole, rows, strict=True)]), theirs)


@pytest.mark.parametrize("classes", [3, 12])
def test_tu(classes, tmp_path):
    assert_tu_is_pygs(miniatures.write_tu(tmp_path, classes=classes), "TOY")
    store = read_folder(tmp_path)
    assert len(infer_target(store.records, "label").classes) == classes and store.parts is None


@pytest.mark.parametrize("name", ["MUTAG", "PROTEINS", "IMDB-BINARY"])
def test_real_tu(name, public_data):
    assert_tu_is_pygs(public_data / "tu" / name / "raw", name)


def test_tu_zips_of_one_way_edges_make_one_split_dataset(tmp_path):
    (tmp_path / "zips").mkdir()
    for part, count in ("train", 20), ("val", 6), ("test", 8):
        folder = miniatures.write_tu(tmp_path / part, f"TRIANGLES_{part}", count, both_ways=False)
        (folder / f"TRIANGLES_{part}_graph_labels.txt").rename(folder / f"TRIANGLES_{part}_graph_attributes.txt")
        write_zip(folder, tmp_path / f"zips/{part}.zip")
    store = read_folder(tmp_path / "zips")
    assert store.parts.tolist() == [TRAIN] * 20 + [VALID] * 6 + [TEST] * 8 and store.labels == ("label",)
    assert not store.graphs.directed.any() and not store.graphs.schema.real("node")
    assert np.array_equal(store.graphs.edge_counts, store.graphs.node_counts)
    assert np.array_equal(read_folder(tmp_path / "zips/val.zip").content_hashes, store.content_hashes[20:26])


def test_real_triangles(public_data):
    store = read_folder(public_data / "tu/TRIANGLES")
    assert np.bincount(store.parts).tolist() == [30_000, 5_000, 10_000] and not store.graphs.schema.columns
    for number in range(0, len(store), 450):
        graph = nx.Graph(store[number].edge_index.T.tolist())
        assert sum(nx.triangles(graph).values()) == 3 * store.records.table["label"][number].as_py()


def assert_planetoid_is_pygs(folder, name, unlabelled):
    store, expected = read_folder(folder), read_planetoid_data(str(folder), name)
    graph, labels = store[0], labels_of(store)[:, 0]
    assert torch.equal(graph.x, expected.x) and [column.name for column in store.graphs.schema.columns] == ["features"]
    assert sorted(graph.edge_index.T.tolist()) == sorted(expected.edge_index.T.tolist())
    assert np.array_equal(np.nan_to_num(labels), expected.y) and np.isnan(labels).sum() == unlabelled
    for part, mask in (TRAIN, expected.train_mask), (VALID, expected.val_mask), (TEST, expected.test_mask):
        assert np.array_equal(store.parts == part, mask)


@pytest.mark.parametrize(("name", "unlabelled"), [("cora", 0), ("citeseer", 2)])
def test_planetoid(name, unlabelled, tmp_path):
    assert_planetoid_is_pygs(miniatures.write_planetoid(tmp_path / "raw", name), name, unlabelled)


@pytest.mark.filterwarnings("ignore:dtype")
@pytest.mark.parametrize(("name", "unlabelled"), [("Cora", 0), ("CiteSeer", 15)])
def test_real_planetoid(name, unlabelled, public_data):
    assert_planetoid_is_pygs(public_data / "planetoid" / name / "raw", name, unlabelled)


def test_karate():
    store, club = read_named("Karate"), nx.karate_club_graph()
    from sklearn.model_selection import train_test_split

    assert np.flatnonzero(store.parts).tolist() == sorted(
        train_test_split(list(club), test_size=0.3, random_state=42)[1]
    )
    assert store.graphs.real["node"][:, 0].tolist() == [degree for _, degree in club.degree]
    assert list(map(tuple, store.graphs.edges.tolist())) == list(club.edges) and store.labels == ("club",)
    assert store.records.text("club").to_pylist() == [club.nodes[node]["club"] for node in club]


def test_other_folders_are_not_datasets(tmp_path):
    (tmp_path / "plan_A.txt").write_text("1, 2\n")
    with zipfile.ZipFile(tmp_path / "notes.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    for path in tmp_path, tmp_path / "missing", *tmp_path.iterdir():
        assert read_folder(path) is None


def test_reading_needs_neither_torch_nor_ogb(tmp_path):
    script = """import sys, pathlib; from graphgpt.data.readers.public.datasets import read_folder
print(read_folder(pathlib.Path(sys.argv[1])).is_large_graph, {"torch", "ogb", "rdkit"} & set(sys.modules))"""
    folder = miniatures.write_ogb_links(tmp_path, "ogbl-ppa")
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "True set()\n"


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def third_line(text):
    return partial(edit_lines, edit=lambda lines: [*lines[:2], text, *lines[3:]])


def saved(**arrays):
    return lambda path: torch.save(arrays, path)


drop_a_line = partial(edit_lines, edit=lambda lines: lines[1:])
PAIRS = np.zeros((2, 2), int)
WRITERS = {
    "molecules": miniatures.write_ogb_molecules,
    "pcqm4m": miniatures.write_pcqm4m,
    "arxiv": partial(miniatures.write_ogb_nodes, name="ogbn-arxiv"),
    "ddi": partial(miniatures.write_ogb_links, name="ogbl-ddi"),
    "tu": miniatures.write_tu,
    "cora": miniatures.write_planetoid,
}


@pytest.mark.parametrize(
    ("dataset", "file", "damage", "message"),
    [
        ("molecules", "raw/edge.csv.gz", third_line("0,30"), "row 3: there is no node 30"),
        ("molecules", "raw/node-feat.csv.gz", third_line("5,0,4,5,3,0,2,0,7"), "row 3: there is no feature value 7"),
        ("molecules", "raw/graph-label.csv.gz", drop_a_line, "has 39 rows.* call for 40"),
        ("molecules", "raw/graph-label.csv.gz", Path.unlink, "missing"),
        ("molecules", "split/scaffold/test.csv.gz", third_line("40"), "row 3: there is no molecule 40"),
        ("pcqm4m", "raw/data.csv.gz", cut_short, "Truncated"),
        ("pcqm4m", "split_dict.pt", saved(train=np.arange(3)), "no array named 'valid'"),
        ("arxiv", "raw/edge.csv.gz", cut_short, "Truncated"),
        ("arxiv", "raw/edge.csv.gz", third_line("-1,2"), "row 3: there is no node -1"),
        ("arxiv", "raw/edge.csv.gz", third_line("1,x"), "Row #3"),
        ("arxiv", "raw/node-feat.csv.gz", third_line("0.5"), "Row #3"),
        ("arxiv", "raw/node-label.csv.gz", third_line("1\n2"), "has 91 rows"),
        ("arxiv", "split/time/test.csv.gz", partial(miniatures.write_table, content=range(90)), "also in .*train"),
        ("ddi", "split/target/test.pt", cut_short, "not a zip"),
        ("ddi", "split/target/valid.pt", Path.unlink, "missing"),
        ("ddi", "split/target/test.pt", saved(edge=PAIRS, edge_neg=PAIRS + 90), "edge_neg, row 1: there is no node 90"),
        ("ddi", "split/target/test.pt", saved(edge=PAIRS[0], edge_neg=PAIRS), "edge has the wrong shape"),
        ("ddi", "split/target/test.pt", saved(edge=PAIRS.astype(object)), "only numbers are read"),
        ("tu", "TOY_A.txt", third_line("1, 999"), "row 3: there is no node 999"),
        ("tu", "TOY_A.txt", third_line("1, 99"), "row 3: the edge joins two different graphs"),
        ("tu", "TOY_graph_indicator.txt", third_line("7"), "row 3: .* count up"),
        ("tu", "TOY_graph_labels.txt", drop_a_line, "has 35 rows"),
        ("cora", "ind.cora.allx", cut_short, "truncated"),
        ("cora", "ind.cora.ty", lambda path: path.write_bytes(pickle.dumps(np.eye(4), 2)), r"shape \(4, 4\)"),
        ("cora", "ind.cora.graph", lambda path: path.write_bytes(pickle.dumps({0: [5]})), "node 0 lists 5"),
        ("cora", "ind.cora.test.index", third_line("600"), "row 3: there is no test node 600"),
    ],
)
def test_damage_is_named(dataset, file, damage, message, tmp_path):
    damage(WRITERS[dataset](tmp_path) / file)
    with pytest.raises(InputError, match=f"{file}.*{message}"):
        read_folder(tmp_path)


@pytest.mark.parametrize(("dataset", "file"), [("cora", "ind.cora.graph"), ("ddi", "split/target/test.pt")])
def test_a_pickle_runs_nothing(dataset, file, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with (WRITERS[dataset](tmp_path) / file).open("wb") as stream:
        (torch.save if dataset == "ddi" else pickle.dump)(Trap(), stream)
    with pytest.raises(InputError, match=r"asks for .*open"):
        read_folder(tmp_path)
    assert not (tmp_path / "sprung").exists()


def test_ogb_addresses_are_ogbs():
    catalogue = ogb_catalogue()
    assert {name for name in catalogue if name.startswith("ogbg-mol")} | {*LINK_SPLITS, *NODE_SPLITS} == {
        name for name in known_names() if name.startswith("ogb")
    }
    for name in catalogue.keys() & ADDRESSES.keys():
        assert ADDRESSES[name] == [catalogue[name]["url"].replace("http:", "https:")]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server of the files in its `folder`, with an empty cache. It sends only `share` of each."""

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, stream):
            content = source.read()
            stream.write(content[: int(server.share * len(content))])

        def log_request(self, *_):
            server.requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        server.folder, server.share, server.requests = tmp_path / "served", 1, []
        server.folder.mkdir()
        monkeypatch.setenv("GRAPHGPT_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("GRAPHGPT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "dataset", "stem"),
    [
        ("OGBG-molhiv", "molecules", "hiv"),
        ("PCQM4M-v2", "pcqm4m", "pcqm4m-v2"),
        ("ogbl-ddi", "ddi", "ddi"),
        ("reddit_threads", "tu", "reddit_threads"),
    ],
)
def test_a_name_is_downloaded_once(name, dataset, stem, mirror, tmp_path):
    folder = WRITERS[dataset](tmp_path / stem)
    write_zip(folder, mirror.folder / f"{stem}.zip")
    assert read_named(name).fingerprint == read_named(name.lower()).fingerprint == read_folder(folder).fingerprint
    assert read_named("ogbg-molnothing") is None and mirror.requests == [f"/{stem}.zip"]


def escaping_zip(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("../escaped.txt", "")


def swelling_zip(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("large.txt", "")
        archive.filelist[-1].file_size = 10**12


@pytest.mark.parametrize(
    ("damage", "share", "message"),
    [
        (Path.touch, 0.5, r"MUTAG.zip: only [\d,]+ of"),
        (Path.unlink, 1, "MUTAG.zip: HTTP Error 404"),
        (cut_short, 1, "MUTAG.zip: File is not a zip"),
        (escaping_zip, 1, "MUTAG.zip: .* outside its folder"),
        (swelling_zip, 1, "MUTAG.zip has .* bytes unpacked, and the limit is"),
        (lambda path: zipfile.ZipFile(path, "w").close(), 1, "does not hold MUTAG.*MUTAG.zip"),
    ],
)
def test_a_failed_download_leaves_nothing(damage, share, message, mirror, tmp_path):
    folder, mirror.share = miniatures.write_tu(tmp_path / "MUTAG", "MUTAG"), share
    damage(write_zip(folder, mirror.folder / "MUTAG.zip"))
    with pytest.raises(InputError, match=message):
        read_named("MUTAG")
    assert not list((tmp_path / "cache/downloads").iterdir())
    write_zip(folder, mirror.folder / "MUTAG.zip")
    mirror.share = 1
    assert len(read_named("MUTAG")) == 36


def test_loose_files_are_kept_only_if_they_can_be_read(mirror, tmp_path):
    cut_short(miniatures.write_planetoid(mirror.folder, "pubmed") / "ind.pubmed.tx")
    with pytest.raises(InputError, match=r"ind\.pubmed\.tx"):
        read_named("PubMed")
    assert not list((tmp_path / "cache/downloads").iterdir())
    expected = read_folder(miniatures.write_planetoid(mirror.folder, "pubmed"))
    assert read_named("PubMed").fingerprint == expected.fingerprint

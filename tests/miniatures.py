"""Small datasets, laid out as the public ones are. Each writer takes the folder to fill and returns it."""

import collections
import gzip
import pickle
import shutil

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse
import torch
from samples import AWKWARD_SMILES, nci_smiles

HYPERVALENT_SMILES = ["F[P](F)(F)(F)(F)F", "C1CC[Si]1(C)(C)(C)C"]  # which RDKit rejects
PCQM4M_PARTS = ("train", "valid", "test-dev", "test-challenge")
LINK_SPLITS = {"ogbl-ppa": "throughput", "ogbl-ddi": "target", "ogbl-citation2": "time", "ogbl-wikikg2": "time"}
NODE_SPLITS = {"ogbn-proteins": "species", "ogbn-products": "sales_ranking", "ogbn-arxiv": "time"}


def write_table(path, content, header=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(content).to_csv(path, header=header, index=False)


def write_zip(folder, path):
    """The folder inside a zip, as datasets are published."""
    shutil.make_archive(str(path.with_suffix("")), "zip", folder.parent, folder.name)
    return path


def _write_raw(folder, files):
    for name, content in files.items():
        write_table(folder / "raw" / f"{name}.csv.gz", content)
    (folder / "RELEASE_v1.txt").write_text("A miniature.\n")


def _write_parts(folder, count, rng):
    parts = np.split(rng.permutation(count), [count * 6 // 10, count * 8 // 10])
    for name, indices in zip(("train", "valid", "test"), parts, strict=True):
        write_table(folder / f"{name}.csv.gz", indices)


def _random_edges(nodes, edges, rng):
    graph = nx.gnm_random_graph(nodes, edges, seed=int(rng.integers(1000)))
    return rng.permuted(rng.permutation(np.array(graph.edges)), axis=1)


def _one_graph(nodes, edges):
    return {"num-node-list": [nodes], "num-edge-list": [len(edges)], "edge": edges}


def write_ogb_molecules(folder, count=40, tasks=("toxic", "soluble")):
    from ogb.utils import smiles2graph

    rng, smiles = np.random.default_rng(0), (AWKWARD_SMILES + nci_smiles(count, most_atoms=16))[:count]
    graphs = [smiles2graph(text) for text in smiles]
    labels = rng.choice([0, 1, np.nan], (count, len(tasks)), p=[0.4, 0.4, 0.2])
    files = {
        "num-node-list": [graph["num_nodes"] for graph in graphs],
        "num-edge-list": [len(graph["edge_feat"]) // 2 for graph in graphs],
        "edge": np.vstack([graph["edge_index"].T[::2] for graph in graphs]),
        "node-feat": np.vstack([graph["node_feat"] for graph in graphs]),
        "edge-feat": np.vstack([graph["edge_feat"][::2] for graph in graphs]),
        "graph-label": labels,
    }
    _write_raw(folder, files)
    _write_parts(folder / "split/scaffold", count, rng)
    mapping = {**dict(zip(tasks, labels.T, strict=True)), "smiles": smiles, "mol_id": range(count)}
    write_table(folder / "mapping/mol.csv.gz", mapping, header=True)
    return folder


def write_pcqm4m(folder, smiles=None):
    rng, smiles = np.random.default_rng(0), smiles or HYPERVALENT_SMILES + nci_smiles(38, most_atoms=16)
    count = len(smiles)
    parts = np.split(rng.permutation(count), [count * 5 // 10, count * 7 // 10, count * 9 // 10])
    gaps = rng.uniform(2, 9, count)
    gaps[np.concatenate(parts[2:])] = np.nan
    write_table(folder / "raw/data.csv.gz", {"idx": range(count), "smiles": smiles, "homolumogap": gaps}, header=True)
    torch.save(dict(zip(PCQM4M_PARTS, parts, strict=True)), folder / "split_dict.pt")
    (folder / "RELEASE_v1.txt").write_text("A miniature.\n")
    return folder


def write_ogb_nodes(folder, name, nodes=90):
    rng = np.random.default_rng(0)
    edges = _random_edges(nodes, 4 * nodes, rng)
    files = _one_graph(nodes, edges)
    if name == "ogbn-proteins":
        files["edge-feat"] = rng.uniform(0.001, 1, (len(edges), 8)).round(3)
        files["node_species"] = rng.choice([3702, 9606, 511145], nodes)
        files["node-label"] = rng.integers(2, size=(nodes, 5))
    else:
        files["node-feat"] = rng.normal(size=(nodes, 100)).round(6)
        files["node-label"] = rng.permutation(nodes) % 12
    if name == "ogbn-arxiv":
        files["node_year"] = rng.integers(2015, 2020, nodes)
    _write_raw(folder, files)
    _write_parts(folder / "split" / NODE_SPLITS[name], nodes, rng)
    return folder


def _link_part(name, edges, relations, nodes, rng):
    heads, tails = rng.integers(nodes, size=(2, len(edges), 7))
    if name == "ogbl-citation2":
        return {"source_node": edges[:, 0], "target_node": edges[:, 1], "target_node_neg": tails}
    if name == "ogbl-wikikg2":
        return {"head": edges[:, 0], "relation": relations, "tail": edges[:, 1], "head_neg": heads, "tail_neg": tails}
    return {"edge": edges, "edge_neg": _random_edges(nodes, 150, rng)}


def write_ogb_links(folder, name, nodes=90, old_format=False):
    rng = np.random.default_rng(0)
    edges = np.split(_random_edges(nodes, 5 * nodes, rng), [4 * nodes, 4 * nodes + nodes // 2])
    relations = [rng.integers(4, size=len(part)) for part in edges]
    files = _one_graph(nodes, edges[0])
    if name == "ogbl-ppa":
        files["node-feat"] = np.eye(58, dtype=int)[rng.integers(58, size=nodes)]
    elif name == "ogbl-citation2":
        files |= {"node-feat": rng.normal(size=(nodes, 128)).round(6), "node_year": rng.integers(2015, 2020, nodes)}
    elif name == "ogbl-wikikg2":
        files["edge_reltype"] = relations[0]
        for stem, columns in {
            "reltype2relid": {"reltype": range(4), "rel id": ["P31", "P17", "P5", "P279"]},
            "nodeidx2entityid": {"node idx": range(nodes), "entity id": [f"Q{node}" for node in range(nodes)]},
        }.items():
            write_table(folder / f"mapping/{stem}.csv.gz", columns, header=True)
    _write_raw(folder, files)
    split = folder / "split" / LINK_SPLITS[name]
    split.mkdir(parents=True)
    for part, *content in zip(("train", "valid", "test"), edges, relations, strict=True):
        arrays = _link_part(name, *content, nodes, rng)
        arrays = {key: array for key, array in arrays.items() if part != "train" or not key.endswith("_neg")}
        torch.save(arrays, split / f"{part}.pt", _use_new_zipfile_serialization=not old_format)
    return folder


def write_tu(folder, name="TOY", count=36, classes=3, both_ways=True):
    """With labels and attributes on nodes and edges. The arcs are in no order."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(4, 9, count)
    starts = np.cumsum(sizes) - sizes + 1
    arcs = np.vstack([_random_edges(size, size, rng) + start for size, start in zip(sizes, starts, strict=True)])
    kinds, lengths = rng.integers(3, size=len(arcs)), rng.random(len(arcs)).round(3)
    if both_ways:
        arcs, kinds, lengths = np.vstack([arcs, arcs[:, ::-1]]), np.tile(kinds, 2), np.tile(lengths, 2)
    order = rng.permutation(len(arcs))
    files = {
        "A": arcs[order],
        "edge_labels": kinds[order],
        "edge_attributes": lengths[order],
        "graph_indicator": np.repeat(np.arange(count) + 1, sizes),
        "node_labels": rng.integers(4, size=sizes.sum()),
        "node_attributes": rng.normal(size=(sizes.sum(), 2)).round(3),
        "graph_labels": np.arange(count) % classes,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for kind, content in files.items():
        np.savetxt(folder / f"{name}_{kind}.txt", content, "%g", ", ")
    return folder


def write_planetoid(folder, name="cora", nodes=600):
    """Like the real one, "citeseer" has nodes among its test nodes that no matrix describes."""
    rng, early = np.random.default_rng(0), nodes - 60
    test = rng.permutation(np.delete(np.arange(early, nodes), [3, 17] if name == "citeseer" else []))
    words = scipy.sparse.csr_matrix(rng.random((early + len(test), 70)) < 0.1, dtype=np.float32)
    classes = np.eye(4, dtype=np.int32)[rng.integers(4, size=early + len(test))]
    lists = collections.defaultdict(list, nx.to_dict_of_lists(nx.gnm_random_graph(nodes, 2 * nodes, seed=0)))
    lists[0] += [0, *lists[0]]
    contents = {"graph": lists}
    for letter, matrix in ("x", words), ("y", classes):
        contents |= {letter: matrix[:20], f"all{letter}": matrix[:early], f"t{letter}": matrix[early:]}
    folder.mkdir(parents=True, exist_ok=True)
    for kind, content in contents.items():
        (folder / f"ind.{name}.{kind}").write_bytes(pickle.dumps(content, protocol=2))
    np.savetxt(folder / f"ind.{name}.test.index", test, "%d")
    return folder


def edit_lines(path, edit):
    """Replaces the lines of a text file, which may be gzipped, by what `edit` makes of them."""
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt") as stream:
        lines = stream.read().splitlines()
    with opener(path, "wt") as stream:
        stream.writelines(f"{line}\n" for line in edit(lines))

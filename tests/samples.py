"""Inputs for the tests, and independent ways to compare them."""

import csv
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from rdkit import Chem, RDConfig, rdBase
from torch_geometric.data import Data

AWKWARD_SMILES = [
    "C",
    "[Na+].[Cl-]",
    "CC.CC.O",
    "C#N",
    "C[C@H](N)C(=O)O",
    r"F/C=C\F",
    "C12C3C4C1C5C2C3C45",
    "c1ccc2ccccc2c1",
    "[2H]C([2H])([2H])O",
    "[CH3]",
    "*CC",
    "N->[Pt](Cl)(Cl)<-N",
]


def nci_smiles(count, most_atoms=1000):
    with rdBase.BlockLogs():
        lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
        molecules = filter(None, (Chem.MolFromSmiles(line.split()[0]) for line in lines[: 5 * count]))
        return [Chem.MolToSmiles(molecule) for molecule in molecules if molecule.GetNumAtoms() <= most_atoms][:count]


def write_molecules(path, count=300):
    """Real molecules, with labels that RDKit computes."""
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", "smiles", "atoms", "has_nitrogen", "rings"])
        for number, smiles in enumerate(nci_smiles(count, most_atoms=16)):
            molecule = Chem.MolFromSmiles(smiles)
            rings = ["none", "one", "several"][min(molecule.GetRingInfo().NumRings(), 2)]
            has_nitrogen = any(atom.GetSymbol() == "N" for atom in molecule.GetAtoms())
            writer.writerow([f"{number:03}", smiles, molecule.GetNumAtoms(), has_nitrogen, rings])
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def random_graph(rng, attributes="discrete", most_nodes=9):
    """With arcs and two-way edges, loops, parallel edges, isolated nodes and several components."""
    nodes = int(rng.integers(1, most_nodes + 1))
    pairs = rng.integers(nodes, size=(rng.integers(2 * nodes + 1), 2))
    values = rng.integers(3, size=(len(pairs), 2))
    mirrored = rng.random(len(pairs)) < rng.choice([0, 0.6, 1])
    order = rng.permutation(len(pairs) + mirrored.sum())
    pairs, values = np.vstack([pairs, pairs[mirrored, ::-1]])[order], np.vstack([values, values[mirrored]])[order]
    fields = {"x": rng.integers(-2, 3, size=(nodes, 2)) * 1000, "edge_attr": values, "graph_attr": values[:1, :1].sum()}
    fields["graph_attr"] = np.reshape(fields["graph_attr"], (1, 1))
    if attributes == "none":
        fields = {}
    elif attributes == "real":
        fields = {name: (array / 8).astype(np.float32) for name, array in fields.items()}
    elif attributes == "mixed":
        fields |= {f"{name}_real": (array[:, ::-1] / 8).astype(np.float32) for name, array in fields.items()}
    tensors = {name: torch.tensor(array) for name, array in fields.items()}
    return Data(edge_index=torch.tensor(pairs.T), num_nodes=nodes, **tensors)


def _values(data, field, item):
    return tuple(value for name in (field, field + "_real") if name in data for value in data[name][item].tolist())


def _as_networkx(data):
    graph = nx.MultiDiGraph()
    graph.add_nodes_from((node, {"values": _values(data, "x", node)}) for node in range(data.num_nodes))
    for arc, (u, v) in enumerate(data.edge_index.T.tolist()):
        graph.add_edge(u, v, values=_values(data, "edge_attr", arc))
    return graph


def isomorphic(a, b):
    """Attributes included, by NetworkX."""

    def same_arcs(ours, theirs):
        return sorted(arc["values"] for arc in ours.values()) == sorted(arc["values"] for arc in theirs.values())

    return _values(a, "graph_attr", 0) == _values(b, "graph_attr", 0) and nx.is_isomorphic(
        _as_networkx(a), _as_networkx(b), node_match=dict.__eq__, edge_match=same_arcs
    )

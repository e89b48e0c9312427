"""OGB's molecules with OGB's own features: the ogbg-mol* sets and PCQM4Mv2."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.numbered import number_columns, numbered_records
from graphgpt.data.readers.public.matrices import check_indices, parts_of, read_matrix
from graphgpt.data.readers.public.ogb_folder import (
    raw,
    read_columns,
    read_mapping,
    read_members,
    read_parts,
    read_structure,
)
from graphgpt.data.records import distinct_names
from graphgpt.data.schema import MOLECULES, Level
from graphgpt.data.splits import UNUSED, VALID
from graphgpt.data.store import GraphStore

_PCQM4M_PARTS = ("train", "valid", "test-dev", "test-challenge")
_NOT_LABELS = ("smiles", "mol_id")


def _features(root: Path, level: Level, rows: int) -> np.ndarray:
    sizes = np.array([len(column.categories or ()) for column in MOLECULES.discrete(level)])
    file = raw(root, f"{level}-feat")
    codes = read_matrix(file, np.uint8, rows, len(sizes))
    check_indices(file, codes, sizes, "feature value")
    return codes


def read_molecules(root: Path, origin: str) -> GraphStore:
    node_counts, edge_counts, edges = read_structure(root)
    discrete: dict[Level, np.ndarray] = {
        "node": _features(root, "node", int(node_counts.sum())),
        "edge": _features(root, "edge", len(edges)),
    }
    graphs = Graphs.build(MOLECULES, node_counts, edge_counts, edges, discrete=discrete)
    labels = number_columns(read_matrix(raw(root, "graph-label"), np.float32, len(graphs), blanks=True))
    described = {}
    if (mapping := read_mapping(root, "mol", len(graphs))) is not None:
        described = {
            name: pc.utf8_trim_whitespace(mapping[name]) for name in _NOT_LABELS if name in mapping.schema.names
        }
        names = distinct_names((name for name in mapping.schema.names if name not in _NOT_LABELS), taken=["molecule"])
        labels = dict(zip(names, labels.values(), strict=True)) if len(names) == len(labels) else labels
    return GraphStore(
        graphs,
        numbered_records(origin, "molecule", len(graphs), described | labels),
        np.arange(len(graphs)),
        labels=tuple(labels),
        parts=read_parts(root, len(graphs), "molecule"),
        smiles=described.get("smiles"),
    )


def read_pcqm4m(root: Path, origin: str) -> GraphStore:
    """`ogb_split` names each molecule's part, and `ogb_order` is its place there, which a submission follows."""
    from graphgpt.data.molecules.parsing import parse_smiles_leniently
    from graphgpt.data.molecules.stores import molecule_store

    table = read_columns(raw(root, "data"), {"smiles": pa.string(), "homolumogap": pa.float64()})
    members = read_members(root / "split_dict.pt", *_PCQM4M_PARTS)
    parts, order = parts_of(members, len(table), "molecule"), np.zeros(len(table), np.int32)
    for indices in members.values():
        order[indices] = np.arange(len(indices))
    columns = {
        "smiles": table["smiles"],
        "homolumogap": table["homolumogap"],
        "ogb_split": pa.array(_PCQM4M_PARTS).take(pa.array(parts, mask=parts == UNUSED)),
        "ogb_order": pa.array(order, mask=parts == UNUSED),
    }
    records = numbered_records(origin, "molecule", len(table), columns)
    store = molecule_store(table["smiles"].to_pylist(), parse_smiles_leniently, records, as_written=True)
    parts[parts > VALID] = UNUSED
    return replace(store, labels=("homolumogap",), parts=parts[store.source_rows])

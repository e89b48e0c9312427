"""The TU collection's text format, from a folder or from zips.

Sets named `NAME_train`, `NAME_val` and `NAME_test` side by side are one dataset with its split.
"""

import zipfile
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa

from graphgpt.console import say, warn
from graphgpt.data.graphs import Graphs, offsets, pair_arcs
from graphgpt.data.readers.attributes import assemble
from graphgpt.data.readers.limits import MAX_EDGES, MAX_TOTAL_NODES, check_archive, check_graphs
from graphgpt.data.readers.numbered import class_columns, number_columns, numbered_records
from graphgpt.data.readers.public.matrices import RESTORE, File, check_indices, read_matrix, read_rows, reading
from graphgpt.data.schema import Level
from graphgpt.data.splits import TEST, TRAIN, VALID
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, some
from graphgpt.hashing import row_keys

_ARCS = "_A.txt"
_KINDS = {"labels": np.int64, "attributes": np.float32}
_PART_NAMES = {"train": TRAIN, "val": VALID, "valid": VALID, "test": TEST}
_TRIANGLES_SPLIT = (30_000, 5_000, 10_000)

Field = tuple[Level, str, np.ndarray]


def _arc_files(root: Path) -> dict[File, list[Path]]:
    """The NAME_A.txt of each set, with the files on disk that hold the set."""
    loose = sorted([*root.glob(f"*{_ARCS}"), *root.glob(f"raw/*{_ARCS}")])
    found: dict[File, list[Path]] = {
        file: sorted(other for other in file.parent.glob("*.txt") if other.name.startswith(_name(file)))
        for file in loose
        if _beside(file, "graph_indicator").is_file()
    }
    zips = [root] if root.is_file() and root.suffix.lower() == ".zip" else sorted(root.glob("*.zip"))
    for path in [] if found else zips:
        with reading(path), zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.endswith(_ARCS) and "__MACOSX" not in name]
            if members:
                check_archive(path, archive)
            found |= {zipfile.Path(path, member): [path] for member in members}
    return found


def tu_files(root: Path) -> list[Path]:
    return sorted({file for files in _arc_files(root).values() for file in files})


def _name(arc_file: File) -> str:
    return arc_file.name.removesuffix(_ARCS)


def _beside(arc_file: File, content: str) -> File:
    return cast(File, arc_file.parent) / f"{_name(arc_file)}_{content}.txt"


def _matrices(arc_file: File, level: Level, rows: int) -> dict[str, np.ndarray]:
    files = {kind: _beside(arc_file, f"{level}_{kind}") for kind in _KINDS}
    return {kind: read_matrix(file, _KINDS[kind], rows) for kind, file in files.items() if file.is_file()}


def _node_owners(file: File) -> np.ndarray:
    owner = read_rows(file, np.int32, 1, MAX_TOTAL_NODES)[:, 0].astype(np.int64) - 1
    if not len(owner):
        raise InputError(f"{file} is empty. {RESTORE}")
    steps = np.diff(owner, prepend=-1)
    if len(wrong := np.flatnonzero((steps < 0) | (steps > 1) | (owner < 0))):
        raise InputError(f"{file}, row {wrong[0] + 1}: the graphs' numbers must count up from 1. {RESTORE}")
    check_graphs(file, np.bincount(owner))
    return owner


def _read_arcs(file: File, owner: np.ndarray) -> np.ndarray:
    arcs = read_rows(file, np.int32, 2, MAX_EDGES)
    check_indices(file, arcs, len(owner), "node", first=1)
    arcs -= 1
    if len(wrong := np.flatnonzero(owner[arcs[:, 0]] != owner[arcs[:, 1]])):
        raise InputError(f"{file}, row {wrong[0] + 1}: the edge joins two different graphs. {RESTORE}")
    if (bare := owner[-1] - owner[arcs.max(initial=0)]) > 0:
        warn(f"{file} has no edges for the last {bare:,} graphs. If it was cut short, copy it again.")
    return arcs


def _first_copies(matrices: list[np.ndarray]) -> np.ndarray:
    """The rows that do not repeat an earlier one in all the matrices."""
    return np.sort(np.unique(row_keys(*matrices), return_index=True)[1])


def _read_graphs(arc_file: File) -> Graphs:
    owner = _node_owners(_beside(arc_file, "graph_indicator"))
    arcs = _read_arcs(arc_file, owner)
    of_nodes, of_arcs = _matrices(arc_file, "node", len(owner)), _matrices(arc_file, "edge", len(arcs))
    if _name(arc_file).startswith("TRIANGLES"):
        say(f"{_name(arc_file)}: the nodes' counts of triangles give away the label, and are not read")
        of_nodes.pop("attributes", None)
    kept = _first_copies([arcs, *of_arcs.values()])
    if len(kept) < len(arcs):
        say(f"{arc_file.name}: merged {len(arcs) - len(kept):,} repeated rows")
    kept = kept[np.argsort(owner[arcs[kept, 0]], kind="stable")]
    arcs, node_counts = arcs[kept], np.bincount(owner)

    fields: list[Field] = [("node", kind, matrix) for kind, matrix in of_nodes.items()]
    fields += [("edge", kind, matrix[kept]) for kind, matrix in of_arcs.items()]
    schema, discrete, real = assemble(fields)
    both_ways = len(_first_copies([np.sort(arcs)])) < len(_first_copies([arcs]))  # else a row is a whole edge
    graphs = Graphs.build(
        schema,
        node_counts,
        np.bincount(owner[arcs[:, 0]], minlength=len(node_counts)),
        arcs - offsets(node_counts)[owner[arcs]],
        directed=np.full(len(arcs), both_ways),
        discrete=discrete,
        real=real,
    )
    paired = pair_arcs(graphs)
    if paired.directed.any():
        say(f"{arc_file.name}: {paired.directed.sum():,} arcs have no equal opposite and stay directed")
    return paired


def _parts(root: Path, names: list[str], counts: list[int]) -> np.ndarray | None:
    if names == ["TRIANGLES"] and counts == [sum(_TRIANGLES_SPLIT)]:
        return np.repeat(np.array([TRAIN, VALID, TEST], np.int8), _TRIANGLES_SPLIT)
    if len(names) == 1:
        return None
    stems, _, endings = zip(*(name.rpartition("_") for name in names), strict=True)
    if len(set(stems)) > 1 or not set(endings) <= set(_PART_NAMES):
        raise InputError(f"{root} holds several datasets: {some(names)}. Give each a folder of its own.")
    return np.repeat(np.array([_PART_NAMES[ending] for ending in endings], np.int8), counts)


def _layout(graphs: Graphs, labels: dict[str, np.ndarray]) -> object:
    return graphs.schema, {kind: matrix.shape[1] for kind, matrix in labels.items()}


def read_tu(root: Path, origin: str) -> GraphStore:
    files = sorted(_arc_files(root), key=lambda file: _PART_NAMES.get(_name(file).rpartition("_")[2], TRAIN))
    sets = [_read_graphs(file) for file in files]
    parts = _parts(root, list(map(_name, files)), list(map(len, sets)))
    of_sets = [_matrices(file, "graph", len(graphs)) for file, graphs in zip(files, sets, strict=True)]
    for file, graphs, matrices in zip(files, sets, of_sets, strict=True):
        if _layout(graphs, matrices) != _layout(sets[0], of_sets[0]):
            raise InputError(f"The labels or attributes beside {file} are not of the kinds beside {files[0]}.")

    of_graphs = {kind: np.concatenate([matrices[kind] for matrices in of_sets]) for kind in of_sets[0]}
    classes: dict[str, pa.Array] = class_columns(of_graphs["labels"]) if "labels" in of_graphs else {}
    values = (
        number_columns(of_graphs["attributes"], "value" if classes else "label") if "attributes" in of_graphs else {}
    )
    graphs = Graphs.concatenate(sets)
    records = numbered_records(origin, "graph", len(graphs), classes | values, first=1)
    return GraphStore(graphs, records, np.arange(len(graphs)), labels=tuple(classes or values), parts=parts)

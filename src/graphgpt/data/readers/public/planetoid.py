"""Planetoid's citation graphs with their public split, read as PyG reads them."""

from itertools import chain
from pathlib import Path

import numpy as np

from graphgpt.console import say
from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.attributes import assemble
from graphgpt.data.readers.limits import check_array, check_graphs
from graphgpt.data.readers.numbered import class_columns, numbered_records
from graphgpt.data.readers.public.matrices import RESTORE, check_indices, parts_of, read_matrix
from graphgpt.data.readers.public.pickles import read_pickle
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, some

PLANETOID_FILES = ("allx", "ally", "tx", "ty", "y", "graph", "test.index")  # `x` repeats the start of `allx`
_VALID_NODES = 500  # they follow the training nodes


def planetoid_files(root: Path) -> list[Path]:
    return sorted(
        file for kind in PLANETOID_FILES for folder in ("", "raw/") for file in root.glob(f"{folder}ind.*.{kind}")
    )


def _paths(root: Path) -> dict[str, Path]:
    stems = {str(file).removesuffix(".index").rpartition(".")[0] for file in planetoid_files(root)}
    if len(stems) > 1:
        raise InputError(f"{root} holds several datasets: {some(sorted(stems))}. Give each a folder of its own.")
    return {kind: Path(f"{min(stems)}.{kind}") for kind in PLANETOID_FILES}


def _matrix(path: Path, rows: int | None = None, width: int | None = None) -> np.ndarray:
    matrix = read_pickle(path)
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2 or not matrix.size:
        raise InputError(f"{path} holds no matrix. {RESTORE}")
    expected = (len(matrix) if rows is None else rows, width or matrix.shape[1])
    if matrix.shape != expected:
        raise InputError(f"{path} has shape {matrix.shape}, and the other files call for {expected}. {RESTORE}")
    return matrix


def _arcs(path: Path) -> tuple[int, np.ndarray]:
    """The number of nodes, each of which has a list of neighbours, and the arcs in those lists."""
    lists = read_pickle(path)
    if not isinstance(lists, dict) or not all(isinstance(nodes, list) for nodes in lists.values()):
        raise InputError(f"{path} holds no lists of neighbours. {RESTORE}")
    degrees = list(map(len, lists.values()))
    check_graphs(path, [len(lists)], sum(degrees))
    try:
        sources = np.repeat(np.fromiter(lists, np.int64), degrees)
        arcs = np.column_stack([sources, np.fromiter(chain.from_iterable(lists.values()), np.int64)])
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} lists neighbours that are not numbers. {RESTORE}") from error
    if len(unknown := arcs[((arcs < 0) | (arcs >= len(lists))).any(axis=1)]):
        source, neighbour = unknown[0]
        raise InputError(f"{path}: node {source} lists {neighbour}, and the nodes are 0 to {len(lists) - 1}. {RESTORE}")
    return len(lists), arcs


def _simple_edges(arcs: np.ndarray, origin: str) -> np.ndarray:
    loops = arcs[:, 0] == arcs[:, 1]
    edges = np.unique(np.sort(arcs[~loops]), axis=0)
    repeats = len(arcs) - len(np.unique(arcs, axis=0))
    if repeats or loops.any():
        say(f"{origin}: left out {repeats:,} repeated arcs and {len(np.unique(arcs[loops])):,} self-loops, as PyG does")
    return edges


def read_planetoid(root: Path, origin: str) -> GraphStore:
    paths = _paths(root)
    nodes, arcs = _arcs(paths["graph"])
    early_x, test_x = _matrix(paths["allx"]), _matrix(paths["tx"])
    early_y = _matrix(paths["ally"], len(early_x))
    test_y = _matrix(paths["ty"], len(test_x), early_y.shape[1])
    test = read_matrix(paths["test.index"], np.int64, len(test_x), 1)[:, 0]
    if test_x.shape[1] != early_x.shape[1]:
        raise InputError(f"{paths['tx']} and {paths['allx']} differ in width. {RESTORE}")
    if len(early_x) + len(test_x) > nodes:
        raise InputError(f"{paths['graph']} has {nodes:,} nodes, fewer than the other files describe. {RESTORE}")
    check_array(paths["allx"], (nodes, early_x.shape[1]), np.float32)
    check_indices(paths["test.index"], test, nodes - len(early_x), "test node", first=len(early_x))

    # CiteSeer has nodes in neither `allx` nor `tx`: they get no words and no label.
    described = np.concatenate([np.arange(len(early_x)), test])
    features, classes = np.zeros((nodes, early_x.shape[1]), np.float32), np.full((nodes, 1), np.nan)
    features[described], classes[described, 0] = np.vstack([early_x, test_x]), np.vstack([early_y, test_y]).argmax(1)
    trains = len(_matrix(paths["y"]))
    train, valid = np.split(np.arange(len(early_x))[: trains + _VALID_NODES], [trains])
    parts = parts_of({str(paths["y"]): train, str(paths["ally"]): valid, str(paths["test.index"]): test}, nodes, "node")

    edges = _simple_edges(arcs, origin)
    schema, _, real = assemble([("node", "features", features)])
    labels = class_columns(classes)
    graph = Graphs.build(schema, [nodes], [len(edges)], edges, real=real)
    records = numbered_records(origin, "node", nodes, labels)
    return GraphStore.of_large_graph(graph, records, labels=tuple(labels), parts=parts)

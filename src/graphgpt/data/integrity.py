"""What must hold of arrays from disk before kernels, which check no index, are given them."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from graphgpt.data.graphs import Graphs
from graphgpt.data.schema import LEVELS
from graphgpt.files import unless_damaged

if TYPE_CHECKING:
    from graphgpt.data.store import GraphStore


def read_array(path: Path) -> np.ndarray:
    """Mapped first, so that a header which claims more than the file holds allocates nothing."""
    return np.array(np.load(path, mmap_mode="r"))


def read_arrays(path: Path, forms: dict[str, tuple[str, int]], remedy: str) -> dict[str, np.ndarray]:
    """Of an .npz file. `forms` gives each array's kinds of dtype, and its number of axes."""
    with unless_damaged(str(path), remedy), path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as saved:
        arrays = {name: np.asarray(saved[name]) for name in forms}
        for name, (kinds, axes) in forms.items():
            check_array(arrays[name], name, kinds, *[None] * axes)
    return arrays


def require(holds: object, name: str) -> None:
    if not holds:
        raise ValueError(f"{name} does not fit the rest")


def check_array(array: np.ndarray, name: str, kinds: str, *shape: int | None) -> None:
    """`kinds` are NumPy's letters, and `None` stands for any length."""
    require(array.dtype.kind in kinds and array.dtype.isnative and array.ndim == len(shape), name)
    require(all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)), name)


def check_numbers(array: np.ndarray, name: str, allowed: range, *shape: int | None) -> None:
    check_array(array, name, "iu", *shape)
    require(not array.size or allowed.start <= int(array.min()) <= int(array.max()) < allowed.stop, name)


def _check_offsets(ptr: np.ndarray, name: str, spans: int | None, items: int) -> None:
    check_array(ptr, name, "i", None if spans is None else spans + 1)
    require(ptr.itemsize == 8 and len(ptr) and ptr[0] == 0 and ptr[-1] == items and (ptr[:-1] <= ptr[1:]).all(), name)


def _check_graphs(graphs: Graphs) -> None:
    nodes, edges = len(graphs.positions), len(graphs.edges)
    _check_offsets(graphs.node_ptr, "node_ptr", None, nodes)
    _check_offsets(graphs.edge_ptr, "edge_ptr", len(graphs), edges)
    check_numbers(graphs.edges, "edges", range(nodes), edges, 2)
    with_edges = np.flatnonzero(graphs.edge_counts)
    highest = np.maximum.reduceat(graphs.edges.ravel(), 2 * graphs.edge_ptr[with_edges])
    require((highest < graphs.node_counts[with_edges]).all(), "edges")
    check_array(graphs.directed, "directed", "b", edges)
    check_array(graphs.positions, "positions", "f", nodes, 3 if graphs.positions.shape[1:] != (0,) else 0)
    for level, items in zip(LEVELS, (nodes, edges, len(graphs)), strict=True):
        check_array(graphs.discrete[level], f"{level}_discrete", "iub", items, len(graphs.schema.discrete(level)))
        check_array(graphs.real[level], f"{level}_real", "f", items, sum(c.width for c in graphs.schema.real(level)))


def _check_large_graph(store: "GraphStore") -> None:
    assert store.adjacency
    graph, (ptr, neighbour, edge) = store.graphs, store.adjacency
    nodes, relations = range(len(graph.positions)), range(2**31)
    require(len(graph) == 1 and len(store.records) == len(nodes) and store.records.names, "records")
    check_numbers(neighbour, "adjacency_neighbour", nodes, None)
    check_numbers(edge, "adjacency_edge", range(len(graph.edges)), len(neighbour))
    _check_offsets(ptr, "adjacency_ptr", len(nodes), len(neighbour))
    for column in graph.schema.discrete("edge"):
        if column.name == "relation" and column.categories is not None:
            relations = range(len(column.categories))
            check_numbers(graph.discrete["edge"][:, graph.schema.span(column)], "edge_discrete", relations, None, 1)
    for name, links in store.links.items():
        check_array(links, f"links_{name}", "iu", None, None)
        ends = links.shape[1] if name.endswith(("_heads", "_tails")) else 2
        check_numbers(links[:, :ends], f"links_{name}", nodes, None, ends)
        check_numbers(links[:, ends:], f"links_{name}", relations, None, None)


def check_store(store: "GraphStore") -> None:
    """Raises `ValueError`. It reads the edges once, and no attribute but a relation: those are looked up by value."""
    records = store.records
    _check_graphs(store.graphs)
    count = len(records) if store.is_large_graph else len(store.graphs)
    check_array(records.numbers, "record_numbers", "iu", len(records.table) if records.names else None)
    check_numbers(store.source_rows, "source_rows", range(len(records)), count)
    require((store.source_rows[:-1] < store.source_rows[1:]).all(), "source_rows")
    require(all(0 <= record < len(records) for record in store.errors), "errors")
    require(store.smiles is None or len(store.smiles) == count, "smiles")
    if store.parts is not None:
        check_numbers(store.parts, "parts", range(-1, 3), count)
    if store.is_large_graph:
        _check_large_graph(store)
    else:
        check_array(store.content_hashes, "content_hashes", "u", count)

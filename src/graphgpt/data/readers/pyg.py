"""PyG `Data` objects. Integer attributes are discrete, floating-point ones real, and `y` holds the labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphgpt.console import say, warn
from graphgpt.data.graphs import PYG_FIELDS, Graphs, pair_arcs
from graphgpt.data.readers.attributes import assemble
from graphgpt.data.readers.objects import MASKS, object_graph
from graphgpt.data.records import Records
from graphgpt.data.schema import LEVELS, Level, Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError

_FIELDS: dict[str, Level] = {
    **{name + suffix: level for level, name in PYG_FIELDS.items() for suffix in ("", "_real")},
    "z": "node",
    "node_type": "node",
    "edge_type": "edge",
    "edge_weight": "edge",
}


def _array(value: Any) -> np.ndarray:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu().to_dense()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()


def _stack(items: Sequence[Any], name: str, counts: Sequence[int]) -> np.ndarray | None:
    """One field of all the graphs as a matrix with `counts[i]` rows for graph i, unless none has it."""
    if not any(name in item for item in items):
        return None
    matrices: list[np.ndarray] = []
    for number, (item, count) in enumerate(zip(items, counts, strict=True)):
        if name not in item and count:
            raise InputError(f"Graph {number} has no `{name}`, but other graphs do.")
        if count:
            array = _array(item[name])
            if name.startswith("graph_attr") or name == "y":
                array = array.reshape(1, -1)
            if array.shape[:1] != (count,):
                raise InputError(f"Graph {number}: `{name}` has shape {array.shape} and needs {count} rows.")
            matrices.append(array.reshape(count, -1))
            if matrices[-1].shape[1] != matrices[0].shape[1]:
                widths = f"{matrices[-1].shape[1]} columns, but {matrices[0].shape[1]}"
                raise InputError(f"Graph {number}: `{name}` has {widths} in earlier graphs.")
    if not matrices:
        empty = next(_array(item[name]) for item in items if name in item)
        return empty.reshape(0, int(np.prod(empty.shape[1:])))
    return np.concatenate(matrices)


def _arcs(number: int, item: Any, nodes: int) -> np.ndarray:
    arcs = np.empty(0) if item.edge_index is None else _array(item.edge_index)
    if not arcs.size:
        return np.empty((0, 2), np.int64)
    if arcs.ndim != 2 or len(arcs) != 2 or arcs.dtype.kind not in "iu":
        raise InputError(f"Graph {number}: `edge_index` must be integers of shape (2, edges), not {arcs.shape}.")
    if arcs.min() < 0 or arcs.max() >= nodes:
        raise InputError(f"Graph {number}: `edge_index` spans {arcs.min()} to {arcs.max()} with {nodes} nodes.")
    return arcs.T.astype(np.int64)


def _named_like(graphs: Graphs, like: Schema) -> Graphs:
    """`Data` has no column names, so matrices of the right widths take those of a known schema."""
    discrete, real = dict(graphs.discrete), dict(graphs.real)
    for level in LEVELS:
        for matrices, columns in (discrete, like.discrete(level)), (real, like.real(level)):
            width = sum(column.width for column in columns)
            if not len(matrices[level]):
                matrices[level] = np.empty((0, width), matrices[level].dtype)
            elif matrices[level].shape[1] != width:
                return graphs
    if like.is_molecules:  # whose rows have no way to say anything else
        ends = np.sort(graphs.edges) + np.repeat(graphs.node_ptr[:-1], graphs.edge_counts)[:, None]
        if graphs.directed.any() or len(np.unique(ends, axis=0)) < len(ends):
            return graphs
    return replace(graphs, schema=like, discrete=discrete, real=real)


def _names(schema: Schema) -> set[str]:
    return set(map(str, schema.columns))


def _graphs(items: Sequence[Any], like: Schema | None) -> Graphs:
    nodes = [item.num_nodes or 0 for item in items]
    arcs = [_arcs(number, item, nodes[number]) for number, item in enumerate(items)]
    counts = {"node": nodes, "edge": [len(pairs) for pairs in arcs], "graph": [1] * len(items)}
    fields = ((level, name, _stack(items, name, counts[level])) for name, level in _FIELDS.items())
    schema, discrete, real = assemble([(level, name, m) for level, name, m in fields if m is not None])
    positions = _stack(items, "pos", nodes)
    graphs = Graphs.build(
        schema,
        nodes,
        counts["edge"],
        np.concatenate(arcs),
        directed=np.ones(sum(counts["edge"]), bool),
        discrete=discrete,
        real=real,
        positions=None if positions is None else positions.astype(np.float32),
    )
    graphs = pair_arcs(graphs)
    own = {getattr(item, "_schema", None) for item in items}  # graphs from a store know what their codes mean
    if len(own) == 1 and (known := own.pop()) and (like is None or _names(known) == _names(like)):
        like = known
    return graphs if like is None else _named_like(graphs, like)


def _label_columns(y: np.ndarray | None) -> dict[str, np.ndarray]:
    return {} if y is None else {"y" if y.shape[1] == 1 else f"y{i}": column for i, column in enumerate(y.T)}


def _report_unused(items: Sequence[Any], *used: str) -> None:
    names = {name for item in items for name in item.keys()}  # noqa: SIM118
    used += ("pos",) if hasattr(items[0], "_schema") else ()
    if unused := sorted(names - {*_FIELDS, "edge_index", "num_nodes", *used}):
        warn(f"These fields of the graphs are not used: {', '.join(unused)}. Inputs belong in x and edge_attr.")


def read_pyg(items: Sequence[Any], like: Schema | None) -> GraphStore:
    is_even = len({_array(item.y).size if "y" in item else 0 for item in items}) == 1
    labels = _label_columns(_stack(items, "y", [1] * len(items)) if is_even else None)
    records = Records("the list of graphs", pa.table(labels), np.arange(len(items)), "item")
    if like and like.is_molecules and all("smiles" in item for item in items):  # PyG's codes are not OGB's
        from graphgpt.data.molecules.parsing import parse_object
        from graphgpt.data.molecules.stores import molecule_store

        return replace(molecule_store([item.smiles for item in items], parse_object, records), labels=tuple(labels))
    _report_unused(items, *(["y"] if labels else []))
    return GraphStore(_graphs(items, like), records, np.arange(len(items)), labels=tuple(labels))


def read_large_pyg(item: Any, like: Schema | None) -> GraphStore:
    """One large graph, whose ids are its node numbers."""
    graph = _graphs([item], like)
    ids = np.arange(graph.node_ptr[1])
    y = _array(item.y) if "y" in item else None
    if y is not None and y.dtype.kind == "i" and y.min(initial=0) == -1 and (y == 0).any() and y.max() > 0:
        say("the graph: nodes whose `y` is -1 are taken as unlabelled")
        y = np.where(y == -1, np.nan, y)
    labels = _label_columns(y.reshape(len(ids), -1) if y is not None and y.size and y.shape[:1] == ids.shape else None)
    masks = {name: _array(item[name]) for name in MASKS if name in item}
    _report_unused([item], *masks, *(["y"] if labels else []))
    nodes = Records("the graph", pa.table({"id": pa.array(ids).cast(pa.string()), **labels}), ids, "node")
    return object_graph(graph, nodes, tuple(labels), masks)

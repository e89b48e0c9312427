"""PyG `Data` objects. Integer attributes are discrete, floating-point ones real, and `y` holds the labels."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphgpt.console import say, warn
from graphgpt.data.graphs import PYG_FIELDS, Graphs, pair_arcs
from graphgpt.data.readers.attributes import NUMBER_KINDS, assemble
from graphgpt.data.readers.limits import MAX_NODES, check_array, check_count, check_graphs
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

Fields = Mapping[str, Any]  # of one `Data`, which is slow to look into


def _array(number: int, fields: Fields, name: str) -> np.ndarray:
    value = fields[name]
    if hasattr(value, "detach"):
        check_array(f"Graph {number}: `{name}`", value.shape, f"V{value.element_size()}")  # it may be sparse
        tensor = value.detach().cpu().to_dense()
        return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"Graph {number}: the rows of `{name}` must be equally long.") from error


def _plain(number: int, fields: Fields, name: str) -> np.ndarray:
    """A field of numbers, or of one text for each row."""
    array = _array(number, fields, name)
    may_be_text = name == "y" or (name != "pos" and array.size == len(np.atleast_1d(array)))
    is_text = array.dtype.kind in "UO" and all(isinstance(cell, str) for cell in array.flat)
    if array.dtype.kind not in NUMBER_KINDS and not (is_text and may_be_text):
        raise InputError(f"Graph {number}: `{name}` must hold real numbers, not {array.dtype}.")
    return array


def _stack(items: Sequence[Fields], name: str, counts: Sequence[int]) -> np.ndarray | None:
    """One field of all the graphs as a matrix with `counts[i]` rows for graph i, unless none has it."""
    first = next((number for number, item in enumerate(items) if name in item), None)
    if first is None:
        return None
    matrices: list[np.ndarray] = []
    for number, (item, count) in enumerate(zip(items, counts, strict=True)):
        if not count:
            continue
        if name not in item:
            raise InputError(f"Graph {number} has no `{name}`, but other graphs do.")
        is_of_graph = name.startswith("graph_attr") or name == "y"
        array = _plain(number, item, name)
        array = array.reshape(1, -1) if is_of_graph else array
        if array.shape[:1] != (count,):
            raise InputError(f"Graph {number}: `{name}` has shape {array.shape} and needs {count} rows.")
        matrices.append(array.reshape(count, -1))
        if matrices[-1].shape[1] != matrices[0].shape[1]:
            widths = f"{matrices[-1].shape[1]} columns, but {matrices[0].shape[1]}"
            raise InputError(f"Graph {number}: `{name}` has {widths} in earlier graphs.")
    if not matrices:
        empty = _plain(first, items[first], name)
        return np.empty((0, int(np.prod(empty.shape[1:]))), empty.dtype)
    if len({matrix.dtype.kind in NUMBER_KINDS for matrix in matrices}) > 1:
        raise InputError(f"`{name}` holds numbers in some graphs and text in others.")
    return np.concatenate(matrices)


def _node_count(number: int, item: Any) -> int:
    try:
        count = operator.index(item.num_nodes or 0)
    except (TypeError, ValueError, IndexError, RuntimeError) as error:  # PyG works it out from the other fields
        raise InputError(f"Graph {number}: `num_nodes` must be a whole number.") from error
    if count < 0:
        raise InputError(f"Graph {number}: `num_nodes` is {count}, and cannot be negative.")
    check_count(f"Graph {number}", count, MAX_NODES, "nodes")
    return count


def _arcs(number: int, item: Fields, nodes: int) -> np.ndarray:
    arcs = _array(number, item, "edge_index") if "edge_index" in item else np.empty(0)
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


def _graphs(items: Sequence[Any], fields: Sequence[Fields], like: Schema | None) -> Graphs:
    nodes = [_node_count(number, item) for number, item in enumerate(items)]
    arcs = [_arcs(number, item, nodes[number]) for number, item in enumerate(fields)]
    counts = {"node": nodes, "edge": [len(pairs) for pairs in arcs], "graph": [1] * len(items)}
    check_graphs("The list of graphs", nodes, sum(counts["edge"]))
    matrices = ((level, name, _stack(fields, name, counts[level])) for name, level in _FIELDS.items())
    schema, discrete, real = assemble([(level, name, m) for level, name, m in matrices if m is not None])
    positions = _stack(fields, "pos", nodes)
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


def _report_unused(items: Sequence[Any], fields: Sequence[Fields], *used: str) -> None:
    used += ("pos",) if hasattr(items[0], "_schema") else ()
    if unused := sorted(set[str]().union(*fields) - {*_FIELDS, "edge_index", "num_nodes", *used}):
        warn(f"These fields of the graphs are not used: {', '.join(unused)}. Inputs belong in x and edge_attr.")


def read_pyg(items: Sequence[Any], like: Schema | None) -> GraphStore:
    fields = [item.to_dict() for item in items]
    is_even = len({_array(number, item, "y").size if "y" in item else 0 for number, item in enumerate(fields)}) == 1
    labels = _label_columns(_stack(fields, "y", [1] * len(items)) if is_even else None)
    records = Records("the list of graphs", pa.table(labels), np.arange(len(items)), "item")
    if like and like.is_molecules and all("smiles" in item for item in fields):  # PyG's codes are not OGB's
        from graphgpt.data.molecules.parsing import parse_object
        from graphgpt.data.molecules.stores import molecule_store

        return replace(molecule_store([item.smiles for item in items], parse_object, records), labels=tuple(labels))
    _report_unused(items, fields, *(["y"] if labels else []))
    return GraphStore(_graphs(items, fields, like), records, np.arange(len(items)), labels=tuple(labels))


def _node_labels(fields: Fields, nodes: int) -> dict[str, np.ndarray]:
    y = _plain(0, fields, "y") if "y" in fields else np.empty(0)
    if not y.size or y.shape[:1] != (nodes,):
        return {}
    if y.dtype.kind == "i" and y.min() == -1 and (y == 0).any() and y.max() > 0:
        say("the graph: nodes whose `y` is -1 are taken as unlabelled")
        y = np.where(y == -1, np.nan, y)
    return _label_columns(y.reshape(nodes, -1))


def read_large_pyg(item: Any, like: Schema | None) -> GraphStore:
    """One large graph, whose ids are its node numbers."""
    fields = item.to_dict()
    graph = _graphs([item], [fields], like)
    ids = np.arange(graph.node_ptr[1])
    labels = _node_labels(fields, len(ids))
    masks = {name: _array(0, fields, name) for name in MASKS if name in fields}
    _report_unused([item], [fields], *masks, *(["y"] if labels else []))
    nodes = Records("the graph", pa.table({"id": pa.array(ids).cast(pa.string()), **labels}), ids, "node")
    return object_graph(graph, nodes, tuple(labels), masks)

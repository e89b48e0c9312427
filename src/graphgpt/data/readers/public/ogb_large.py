"""OGB's node and link datasets, each one large graph."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.numbered import class_columns, numbered_records
from graphgpt.data.readers.public.matrices import RESTORE, read_matrix
from graphgpt.data.readers.public.ogb_folder import raw, read_mapping, read_parts, read_structure, split_folder
from graphgpt.data.readers.public.ogb_links import read_links, without_held_out
from graphgpt.data.schema import Column, Level, Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError

_DIRECTED_SPLIT = "time"  # the files do not say which graphs are directed; it is those that are split by time
_WHOLE_NUMBERS: dict[str, tuple[Level, str]] = {
    "node_year": ("node", "year"),
    "node_species": ("node", "species"),
    "species": ("node", "species"),  # its name until OGB's loader has run
}


def _is_one_hot(matrix: np.ndarray) -> bool:
    return matrix.shape[1] > 1 and np.count_nonzero(matrix) == len(matrix) and bool((matrix.max(axis=1) == 1).all())


def _names(root: Path, pattern: str, rows: int) -> dict[str, pa.Array]:
    """The columns of a mapping file after its first, which must number the rows."""
    table = read_mapping(root, pattern, rows)
    if table is None or not table.column(0).combine_chunks().equals(pa.array(np.arange(rows)).cast(pa.string())):
        return {}
    return dict(zip(table.column_names[1:], table.columns[1:], strict=True))


def _relations(root: Path, edges: int) -> tuple[Column, np.ndarray]:
    codes = read_matrix(raw(root, "edge_reltype"), np.uint16, edges, 1)
    count = int(codes.max(initial=0)) + 1
    names = next(iter(_names(root, "reltype2*", count).values()), pa.array(np.arange(count)))
    return Column("edge", "relation", categories=tuple(map(str, names.to_pylist()))), codes


def _attributes(root: Path, counts: dict[Level, int]) -> dict[Column, np.ndarray]:
    attributes = {}
    for level, count in counts.items():
        if (file := raw(root, f"{level}-feat")).is_file():
            matrix = read_matrix(file, np.float32, count)
            if _is_one_hot(matrix):
                attributes[Column(level, "category")] = matrix.argmax(axis=1)[:, None]
            else:
                attributes[Column(level, "features", real=True, width=matrix.shape[1])] = matrix
    for stem, (level, name) in _WHOLE_NUMBERS.items():
        if (file := raw(root, stem)).is_file():
            attributes[Column(level, name)] = read_matrix(file, np.int32, counts[level], 1)
    if raw(root, "edge_reltype").is_file():
        attributes.update([_relations(root, counts["edge"])])
    return attributes


def _read_graph(root: Path) -> Graphs:
    if raw(root, "edge_year").is_file():
        raise InputError(f"{root} has dated edges, like ogbl-collab, whose held-out edges recur. It is not supported.")
    node_counts, edge_counts, edges = read_structure(root)
    if len(node_counts) != 1:
        raise InputError(f"{root} has {len(node_counts):,} graphs and no {raw(root, 'graph-label').name}. {RESTORE}")
    attributes = _attributes(root, {"node": int(node_counts[0]), "edge": len(edges)})
    schema = Schema(tuple(attributes))
    levels = {column.level for column in attributes if not column.real}
    return Graphs.build(
        schema,
        node_counts,
        edge_counts,
        edges,
        directed=np.full(len(edges), split_folder(root).name == _DIRECTED_SPLIT),
        discrete={level: np.hstack([attributes[column] for column in schema.discrete(level)]) for level in levels},
        real={column.level: matrix for column, matrix in attributes.items() if column.real},
    )


def read_large_graph(root: Path, origin: str) -> GraphStore:
    graph = _read_graph(root)
    nodes = int(graph.node_ptr[1])
    names = _names(root, "nodeidx2*", nodes)
    if raw(root, "node-label").is_file() or (split_folder(root) / "train.csv.gz").is_file():
        labels = class_columns(read_matrix(raw(root, "node-label"), np.float32, nodes, blanks=True))
        records = numbered_records(origin, "node", nodes, names | labels)
        return GraphStore.of_large_graph(graph, records, labels=tuple(labels), parts=read_parts(root, nodes, "node"))
    relations = sum(len(column.categories or ()) for column in graph.schema.discrete("edge"))
    links = read_links(split_folder(root), nodes, relations)
    graph = without_held_out(graph, links, origin)
    return GraphStore.of_large_graph(graph, numbered_records(origin, "node", nodes, names), links=links)

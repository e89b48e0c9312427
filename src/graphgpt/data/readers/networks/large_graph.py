"""Tables of edges and of nodes, in the user's own ids, to one large graph."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.attributes import Attribute, is_label, is_outcome, side_by_side
from graphgpt.data.readers.limits import check_graphs
from graphgpt.data.readers.networks.features import read_attributes
from graphgpt.data.readers.networks.headers import id_column, is_node_header, is_numbered_row, names_nodes
from graphgpt.data.readers.networks.ids import Ends, filled_cells, note_lookalikes, note_odd_ids
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.cells import Cells, joined, places_in, sort_order, sorted_distinct
from graphgpt.data.readers.tables.table import Clues, read_graph_table
from graphgpt.data.records import Records, distinct_names
from graphgpt.data.schema import Column
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted
from graphgpt.options import DataOptions


class EdgeTable(NamedTuple):
    records: Records  # the two nodes, then the relation if there is one, then the attributes
    has_relations: bool = False


def with_first(records: Records, columns: list[int]) -> Records:
    """These columns before the others, and no name twice."""
    table = records.table.select([*columns, *(i for i in range(len(records.names)) if i not in columns)])
    return replace(records, table=table.rename_columns(distinct_names(table.column_names)))


def bare_nodes(origin: str, ids: Cells) -> Records:
    return Records(origin, pa.table({"id": ids}), np.arange(len(ids)), "node")


def read_node_table(path: Path, ids: Cells) -> Records:
    """A table with the ids first. `ids` are those known so far, which tell a row from a header and ids from values."""
    records = read_graph_table(path, Clues(names_nodes, partial(is_node_header, ids=ids), is_numbered_row))
    if column := id_column(records, ids):
        note(f"{records.origin}: the ids are in column {quoted(records.names[column])}")
    return with_first(records, [column])


def _sorted_nodes(nodes: Records) -> Records:
    ids = filled_cells(nodes, 0, "id")
    order = sort_order(ids)
    names = distinct_names(["id", *nodes.names[1:]])
    nodes = replace(nodes, table=pa.table([ids, *nodes.table.columns[1:]], names=names)).take(order)
    ids = nodes.table.column(0)
    if len(repeats := np.flatnonzero(pc.equal(ids[1:], ids[:-1]).to_numpy())):
        places = f"{nodes.place(repeats[0])} and {nodes.place(repeats[0] + 1)}"
        raise InputError(f"{nodes.origin}: {places} are both node {quoted(ids[repeats[0]].as_py())}. Keep one.")
    return nodes


def _keys(links: np.ndarray, nodes: int, relations: int) -> np.ndarray:
    return np.ravel_multi_index(tuple(links.T), (nodes, nodes, relations)[: links.shape[1]])


def _merge_duplicates(table: EdgeTable, keys: np.ndarray) -> np.ndarray:
    """The first row of each edge, in the order of the keys."""
    records = table.records
    order = np.argsort(keys)  # several times as fast as the stable sort of `np.unique`
    first = np.minimum.reduceat(order, np.flatnonzero(np.diff(keys[order], prepend=-1)))
    if len(first) < len(keys):
        copies = np.delete(np.arange(len(keys)), first)
        originals = first[np.searchsorted(keys[first], keys[copies])]
        attributes = records.table.columns[2 + table.has_relations :]
        differ = any(not column.take(copies).equals(column.take(originals)) for column in attributes)
        note(
            f"{records.origin}: merged {len(copies):,} duplicate edges, such as {records.place(copies[0])}, "
            f"which leaves {len(first):,}" + ("; where their attributes differ, the first's are kept" if differ else "")
        )
    return first


def _training_rows(origin: str, keys: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Those of these training rows whose edges are not held out."""
    for part in sorted(keys.keys() - {"train"}):
        if (leaks := np.isin(keys["train"][rows], keys[part])).any():
            note(f"{origin}: {leaks.sum():,} {part} edges are among the training edges too, and are removed from those")
            rows = rows[~leaks]
    return rows


def _nodes_of(origin: str, ends: Collection[Ends], node_table: Path | None) -> Records:
    """The nodes of a source that lists only edges."""
    ids = pc.unique(joined([part.ids for part in ends]))
    if node_table:
        nodes = _sorted_nodes(read_node_table(node_table, ids))
    else:
        nodes = bare_nodes(origin, ids.take(sort_order(ids)))
        for part in ends:
            part.check_spellings()
    note_odd_ids(nodes.origin, nodes.table.column(0))
    return nodes


def large_graph(
    origin: str, parts: Mapping[str, EdgeTable], options: DataOptions, nodes: Records | None = None
) -> GraphStore:
    """The graph of the `train` edges, with the other parts held out. `nodes` are those that the source lists."""
    train = parts["train"]
    directed = options.directed or train.has_relations
    decimal = getattr(options, "decimal", None)
    ends = {part: Ends(table.records) for part, table in parts.items()}
    nodes = _nodes_of(origin, ends.values(), options.node_table) if nodes is None else _sorted_nodes(nodes)
    check_graphs(origin, [len(nodes)], len(train.records))

    kinds = {part: filled_cells(t.records, 2, "relation") for part, t in parts.items() if t.has_relations}
    relations = sorted_distinct(joined(list(kinds.values())))
    note_lookalikes(origin, relations, "relations")
    links, keys, rows = {}, {}, {}
    for part, table in parts.items():
        pairs = ends[part].numbers(nodes)
        pairs = pairs if directed else np.column_stack([np.minimum(*pairs.T), np.maximum(*pairs.T)])
        links[part] = np.column_stack([pairs, places_in(kinds[part], relations)]) if kinds else pairs
        keys[part] = _keys(links[part], len(nodes), len(relations))
        rows[part] = _merge_duplicates(table, keys[part])
    rows["train"] = _training_rows(origin, keys, rows["train"])
    links = {part: links[part].take(rows[part], axis=0) for part in parts}
    edges = links.pop("train")

    names = train.records.names[2 + train.has_relations :]
    edge_attributes = read_attributes(train.records, "edge", names, decimal)
    attributes: list[Attribute] = [
        *read_attributes(nodes, "node", [name for name in nodes.names[1:] if not is_outcome(name)], decimal),
        *([(Column("edge", "relation", categories=tuple(relations.to_pylist())), edges[:, 2:])] if kinds else []),
        *((column, values[rows["train"]]) for column, values in edge_attributes),
    ]
    schema, discrete, real = side_by_side(attributes)
    graph = Graphs.build(
        schema,
        [len(nodes)],
        [len(edges)],
        np.ascontiguousarray(edges[:, :2]),
        directed=np.full(len(edges), directed),
        discrete=discrete,
        real=real,
    )
    if nodes.origin != origin:  # the store goes by the edges' name, and its rows by their own file's
        nodes = replace(nodes, origin=origin, unit=f"{nodes.origin} {nodes.unit}")
    return GraphStore.of_large_graph(graph, nodes, labels=tuple(filter(is_label, nodes.names)), links=links)

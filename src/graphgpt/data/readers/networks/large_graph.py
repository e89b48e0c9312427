"""Tables of edges and of nodes, in the user's own ids, to one large graph."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.attributes import Attribute, is_label, is_outcome, side_by_side
from graphgpt.data.readers.networks.features import read_attributes
from graphgpt.data.readers.networks.headers import id_column, is_node_header, names_nodes
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.cells import Cells, cells_of, is_blank, joined, places_in, sort_order, sorted_distinct
from graphgpt.data.readers.tables.table import read_graph_table, take_rows
from graphgpt.data.records import Records, distinct_names
from graphgpt.data.schema import Column
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted, some
from graphgpt.options import DataOptions


class EdgeTable(NamedTuple):
    records: Records  # the two nodes, then the relation if there is one, then the attributes
    has_relations: bool = False


def with_first(records: Records, columns: list[int]) -> Records:
    """These columns before the others, and no name twice."""
    table = records.table.select([*columns, *(i for i in range(len(records.names)) if i not in columns)])
    return replace(records, table=table.rename_columns(distinct_names(table.column_names)))


def _filled_cells(records: Records, column: int, what: str) -> Cells:
    cells = cells_of(records, column)
    if blank := np.flatnonzero(is_blank(cells)).tolist():
        raise InputError(f"{records.origin}: no {what} in {some(map(records.place, blank))}. Fill in or delete them.")
    return cells


def bare_nodes(origin: str, ids: Cells) -> Records:
    return Records(origin, pa.table({"id": ids}), np.arange(len(ids)), "node")


def read_node_table(path: Path, ids: Cells) -> Records:
    """A table with the ids first. `ids` are those known so far, which tell a row from a header."""
    records = read_graph_table(path, names_nodes, lambda cells, others: is_node_header(cells, others, ids))
    return with_first(records, [id_column(records.names)])


def _sorted_nodes(nodes: Records) -> Records:
    ids = _filled_cells(nodes, 0, "id")
    order = sort_order(ids)
    names = distinct_names(["id", *nodes.names[1:]])
    nodes = take_rows(replace(nodes, table=pa.table([ids, *nodes.table.columns[1:]], names=names)), order)
    ids = nodes.table.column(0)
    if len(repeats := np.flatnonzero(pc.equal(ids[1:], ids[:-1]).to_numpy())):
        places = f"{nodes.place(repeats[0])} and {nodes.place(repeats[0] + 1)}"
        raise InputError(f"{nodes.origin}: {places} are both node {quoted(ids[repeats[0]].as_py())}. Keep one.")
    return nodes


def _node_numbers(edges: Records, ends: list[Cells], nodes: Records) -> np.ndarray:
    numbers = places_in(joined(ends), nodes.table.column(0)).reshape(2, -1).T
    if len(unknown := np.argwhere(numbers < 0)):
        places = (f"{edges.place(row)} ({quoted(ends[side][row].as_py())})" for row, side in unknown)
        raise InputError(
            f"{edges.origin} has nodes that are not in {nodes.origin}: {some(places)}. "
            "Add them there, or delete those edges."
        )
    return numbers


def _keys(links: np.ndarray, nodes: int, relations: int) -> np.ndarray:
    return np.ravel_multi_index(tuple(links.T), (nodes, nodes, relations)[: links.shape[1]])


def _merge_duplicates(table: EdgeTable, keys: np.ndarray) -> np.ndarray:
    """The first row of each edge, in the order of the keys."""
    records = table.records
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) < len(keys):
        copies = np.flatnonzero(first[group] != np.arange(len(keys)))
        attributes = records.table.columns[2 + table.has_relations :]
        differ = any(not column.take(copies).equals(column.take(first[group[copies]])) for column in attributes)
        note(
            f"{records.origin}: merged {len(copies):,} duplicate edges, such as {records.place(copies[0])}, "
            f"which leaves {len(first):,}" + ("; where their attributes differ, the first's are kept" if differ else "")
        )
    return first


def large_graph(
    origin: str, parts: Mapping[str, EdgeTable], options: DataOptions, nodes: Records | None = None
) -> GraphStore:
    """The graph of the `train` edges, with the other parts held out. `nodes` are those that the source lists."""
    train = parts["train"]
    directed = options.directed or train.has_relations
    decimal = getattr(options, "decimal", None)
    ends = {part: [_filled_cells(t.records, side, "node") for side in (0, 1)] for part, t in parts.items()}
    if nodes is None:
        ids = sorted_distinct(joined([cells for pair in ends.values() for cells in pair]))
        nodes = read_node_table(options.node_table, ids) if options.node_table else bare_nodes(origin, ids)
    nodes = _sorted_nodes(nodes)

    kinds = {part: _filled_cells(t.records, 2, "relation") for part, t in parts.items() if t.has_relations}
    relations = sorted_distinct(joined(list(kinds.values())))
    links, keys, rows = {}, {}, {}
    for part, table in parts.items():
        pairs = _node_numbers(table.records, ends[part], nodes)
        pairs = pairs if directed else np.sort(pairs)
        links[part] = np.column_stack([pairs, places_in(kinds[part], relations)]) if kinds else pairs
        keys[part] = _keys(links[part], len(nodes), len(relations))
        rows[part] = _merge_duplicates(table, keys[part])
    for part in sorted(parts.keys() - {"train"}):
        if (leaks := np.isin(keys["train"][rows["train"]], keys[part])).any():
            note(f"{origin}: {leaks.sum():,} {part} edges are among the training edges too, and are removed from those")
            rows["train"] = rows["train"][~leaks]
    links = {part: links[part][rows[part]] for part in parts}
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

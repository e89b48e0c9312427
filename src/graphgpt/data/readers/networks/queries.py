"""The nodes, pairs or triples that a model of one large graph is asked about."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.networks import headers
from graphgpt.data.readers.networks.edge_lists import COLUMN_NAMES
from graphgpt.data.readers.notes import held_notes
from graphgpt.data.readers.tables.cells import Cells, cells_of, places_in
from graphgpt.data.readers.tables.table import TABLE_FORMATS, graph_table_pieces, numbered_names
from graphgpt.data.readers.tables.typed import frame_records
from graphgpt.data.readers.text import format_of
from graphgpt.data.records import Records, regrouped
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted


class Queries(NamedTuple):
    records: Records  # as typed
    numbers: np.ndarray  # of their nodes, and for a triple then its relation's code; -1 in a row with a problem
    problems: dict[int, str]


def is_whole_graph(source: Any) -> bool:
    """Rather than a list of some nodes, in which no id would come twice."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.is_file() or format_of(path) not in TABLE_FORMATS:
            return True
        with held_notes():
            records = next(graph_table_pieces(path, headers.names_edges, headers.is_edge_header))
    elif hasattr(source, "columns"):
        records = frame_records(source)
    else:
        return isinstance(source, GraphStore) or hasattr(source, "edge_index") or hasattr(source, "adjacency")
    repeats_ids = pc.count_distinct(records.table[0]).as_py() < len(records)
    return headers.names_edges(records.names) or (repeats_ids and headers.looks_like_edges(records))


def _query_file(path: Path, ids: Cells, width: int) -> Iterator[Records]:
    is_named = headers.names_nodes if width == 1 else headers.names_edges

    def is_header(cells: list[str], others: pa.Table) -> bool:
        # A row of unknown ids is more use to its author as an error than taken for a header.
        are_ids = [headers.holds(ids, cell) for cell in cells[:width]]
        return not all(are_ids) and (is_named(cells) or (not any(are_ids) and headers.heads_numbers(cells, others)))

    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    spaces = True
    if width == 1:  # they may be part of the ids
        with held_notes():
            top = next(graph_table_pieces(path, is_named, is_header, spaces=False))
        spaces = not (places_in(cells_of(top, headers.id_column(top.names)), ids) >= 0).any()
    return graph_table_pieces(path, is_named, is_header, spaces)


def _query_items(source: Any, ids: Cells, width: int) -> Records:
    items = source.tolist() if hasattr(source, "tolist") else source
    items = list(items) if hasattr(items, "__iter__") else [items]
    items = [item.tolist() if hasattr(item, "tolist") else item for item in items]
    if width > 1 and len(items) == width and not any(isinstance(item, list | tuple) for item in items):
        items = [items]
    # NetworkX names the nodes of a grid by tuples.
    are_ids = width == 1 and bool(items) and headers.holds(ids, str(items[0]))
    rows = [item if isinstance(item, list | tuple) and not are_ids else [item] for item in items]
    if short := [number for number, row in enumerate(rows) if len(row) < width]:
        raise InputError(f"Item {short[0]} must hold {', '.join(COLUMN_NAMES[width])}, not {items[short[0]]!r}.")
    if not rows:
        raise InputError("The sequence is empty.")
    names = [*COLUMN_NAMES[width], *numbered_names(max(map(len, rows)))[width:]]
    return Records.from_dicts("the sequence", [dict(zip(names, row, strict=False)) for row in rows], "item", 0)


def _query_columns(records: Records, width: int) -> list[int]:
    """The columns of the nodes, then of the relation."""
    names, start = records.names, headers.first_named(records.names)
    if width == 1:
        return [names.index(found) if (found := records.find("id")) else headers.id_column(names)]
    if len(named := headers.named_ends(names) or []) >= width:
        return named[:width]
    if len(names) < start + width:
        needed = ", ".join(COLUMN_NAMES[width])
        raise InputError(f"{records.origin} needs the columns {needed}. {records.describe_columns()}")
    return [start, start + 1] if width == 2 else [start, start + 2, start + 1]


def _relations(store: GraphStore) -> pa.Array:
    graph = store.graphs
    relation = next(column for column in graph.schema.discrete("edge") if column.name == "relation")
    if relation.categories is not None:
        return pa.array(relation.categories)
    return pa.array(np.arange(int(graph.discrete["edge"][:, graph.schema.span(relation)].max()) + 1)).cast(pa.string())


def _look_up(records: Records, known: list[tuple[str, Cells]]) -> Queries:
    numbers = np.empty((len(records), len(known)), np.int64)
    problems: dict[int, str] = {}
    for place, (column, (what, values)) in enumerate(zip(_query_columns(records, len(known)), known, strict=True)):
        cells = cells_of(records, column)
        numbers[:, place] = places_in(cells, values)
        unknown = np.flatnonzero(numbers[:, place] < 0)
        for row, cell in zip(unknown.tolist(), cells.take(unknown).to_pylist(), strict=True):
            problems.setdefault(row, f"unknown {what} {quoted(cell)}" if cell else f"no {what}")
    numbers[list(problems)] = -1
    return Queries(records, numbers, problems)


def read_queries(source: Any, store: GraphStore, width: int, rows: int) -> Iterator[Queries]:
    """Nodes (width 1), pairs (2) or triples (3) from a file, a data frame or a sequence, that many at a time."""
    ids = cells_of(store.records, 0)
    if isinstance(source, str | os.PathLike):
        pieces = _query_file(Path(source).expanduser(), ids, width)
    else:
        pieces = iter([frame_records(source) if hasattr(source, "columns") else _query_items(source, ids, width)])
    known = [("node", ids)] * min(width, 2) + ([("relation", _relations(store))] if width == 3 else [])
    return (_look_up(records, known) for records in regrouped(pieces, rows))

"""The nodes, pairs or triples that a model of one large graph is asked about."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.links import relation_column
from graphgpt.data.readers.networks import headers
from graphgpt.data.readers.networks.edge_lists import COLUMN_NAMES
from graphgpt.data.readers.notes import held_notes, note
from graphgpt.data.readers.tables.cells import Cells, cells_of, places_in
from graphgpt.data.readers.tables.table import TABLE_FORMATS, Clues, graph_table_pieces, numbered_names, rehearse
from graphgpt.data.readers.tables.typed import frame_records
from graphgpt.data.readers.text import format_of
from graphgpt.data.records import Records, regrouped
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted, some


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
            records = next(graph_table_pieces(path, headers.EDGE_CLUES))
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
    clues, spaces = Clues(is_named, is_header, lambda cells: all(headers.holds(ids, c) for c in cells[:width])), True
    if width == 1:  # they may be part of the ids
        with held_notes():
            top = next(graph_table_pieces(path, clues, spaces=False))
        spaces = not (places_in(cells_of(top, headers.id_column(top, ids)), ids) >= 0).any()
    rehearse(path, lambda: graph_table_pieces(path, clues, spaces))
    return graph_table_pieces(path, clues, spaces)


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


def _query_columns(records: Records, ids: Cells, width: int) -> list[int]:
    """The columns of the nodes, then of the relation."""
    names = records.names
    if width == 1:
        return [headers.id_column(records, ids)]
    if len(named := headers.named_ends(names) or []) >= width:
        return named[:width]
    if len(names) < width:
        raise InputError(
            f"{records.origin} needs the columns {some(COLUMN_NAMES[width])}. {records.describe_columns()}"
        )
    start = int(len(names) > width and bool(headers.first_named(names) or headers.starts_with_counter(records)))
    return [start, start + 1] if width == 2 else [start, start + 2, start + 1]


def _relations(store: GraphStore) -> pa.Array:
    graph = store.graphs
    relation = relation_column(graph)
    assert relation
    if relation.categories is not None:
        return pa.array(relation.categories)
    return pa.array(np.arange(int(graph.discrete["edge"][:, graph.schema.span(relation)].max()) + 1)).cast(pa.string())


def _places(cells: Cells, known: Cells) -> np.ndarray:
    """As `places_in`, with a hash table of the few cells instead of the millions that are known."""
    distinct = pc.unique(cells)
    places, asked = np.full(len(distinct) + 1, -1), places_in(known, distinct)
    places[asked] = np.arange(len(known))
    return places[places_in(cells, distinct)]


def _look_up(records: Records, columns: list[int], known: list[tuple[str, Cells]]) -> Queries:
    numbers = np.empty((len(records), len(known)), np.int64)
    problems: dict[int, str] = {}
    for place, (column, (what, values)) in enumerate(zip(columns, known, strict=True)):
        cells = cells_of(records, column)
        numbers[:, place] = _places(cells, values)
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
    first = next(pieces := regrouped(pieces, rows))
    if len(first.names) > len(columns := _query_columns(first, ids, width)):
        note(f"{first.origin}: the ids are in {some(quoted(first.names[column]) for column in columns[:2])}")
    return (_look_up(records, columns, known) for records in chain([first], pieces))

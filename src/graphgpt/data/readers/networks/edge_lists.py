"""Edge lists and triples, and the tables of nodes, pairs or triples that a model is asked about."""

import ast
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.limits import check_attribute_names
from graphgpt.data.readers.networks import headers
from graphgpt.data.readers.networks.large_graph import EdgeTable, large_graph, with_first
from graphgpt.data.readers.notes import held_notes, note
from graphgpt.data.readers.tables.cells import Cells, cells_of, is_blank, matching, places_in
from graphgpt.data.readers.tables.table import TABLE_FORMATS, frame_records, numbered_names, read_graph_table, take_rows
from graphgpt.data.records import Records
from graphgpt.data.schema import Schema
from graphgpt.data.splits import PARTS, own_split
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted
from graphgpt.options import DataOptions

EDGE_FORMATS = (".edges", ".edgelist", *TABLE_FORMATS)
_NUMPY_NUMBER = re.compile(r"(?<=: )np\.(?:float|u?int)\d+\(([^()]*)\)(?=[,}])")
_QUERY_NAMES = {1: ["id"], 2: ["source", "target"], 3: ["head", "relation", "tail"]}


def read_edge_table(path: Path) -> Records:
    records = read_graph_table(path, headers.names_edges, headers.is_edge_header)
    width = len(records.names)
    while not headers.has_header(records) and width > 2 and is_blank(cells_of(records, width - 1)).all():
        width -= 1  # a separator at the end of each line
    return replace(records, table=records.table.select(range(width)))


def _dictionary(cell: str) -> dict[str, str]:
    """Never runs the text. NumPy 2 writes its numbers like `np.float64(0.5)`."""
    plain = ast.literal_eval(_NUMPY_NUMBER.sub(r"\1", cell))
    cells = {str(key): "" if value is None else str(value) for key, value in plain.items()}
    "".join([*cells, *cells.values()]).encode()  # an escape may stand for half a character
    return cells


def _unpack_dictionaries(records: Records) -> Records:
    """NetworkX's `0 1 {'weight': 2}` with a column for each key."""
    if len(records.names) != 3 or not matching(cells_of(records, 2)[:1], r"^\{.*\}$").all():
        return records
    cells, which = records.distinct(records.names[2])
    dictionaries = []
    for number, cell in enumerate(cells):
        try:
            dictionaries.append(_dictionary(cell))
        except (
            SyntaxError,
            ValueError,
            TypeError,
            AttributeError,
            RecursionError,
            MemoryError,
            OverflowError,
        ) as error:
            place = f"{records.origin}, {records.place(int(np.argmax(which == number)))}"
            raise InputError(f"{place}: {quoted(cell)} is not a dictionary of plain numbers and text.") from error
    check_attribute_names(records.origin, dictionaries)
    unpacked = Records.from_dicts("", dictionaries, "row", 0).table
    columns = [*records.table.columns[:2], *(column.take(which) for column in unpacked.columns)]
    return replace(records, table=pa.table(columns, names=[*records.names[:2], *unpacked.column_names]))


def _check_shape(records: Records) -> None:
    origin = records.origin
    if len(records.names) < 2 or not len(records):
        raise InputError(f"{origin} needs a row for each edge, with two nodes. {records.describe_columns()}")
    if not headers.names_edges(records.names) and headers.is_split_at_decimal_commas(records):
        raise InputError(
            f"{origin} seems to have blanks between its cells and commas in its numbers. Separate the cells by "
            "semicolons or tabs; or, if the commas do separate the nodes, add the header source,target."
        )
    if headers.starts_with_sizes(records):
        raise InputError(
            f"{origin}, {records.place(0)} seems to give the size of a matrix, as in Matrix Market files. "
            "Delete it; or, if it is an edge, add a header with source and target."
        )


def _ends(records: Records) -> list[int]:
    """Finds the columns of the nodes, and tells what the file itself leaves open."""
    _check_shape(records)
    ends = headers.find_ends(records)
    if len(ends) == 3:
        note(f"{records.origin}: reading triples, with the relation in {quoted(records.names[ends[2]])}")
    elif ends != [0, 1]:
        note(f"{records.origin}: edges lead from {' to '.join(quoted(records.names[end]) for end in ends)}")
    if not headers.has_header(records):
        columns = [records.table.column(end) for end in ends[:2]]
        first = [column[0].as_py() for column in columns]
        if not any(cell.isdecimal() or headers.holds(column[1:], cell) for cell in first for column in columns):
            note(
                f"{records.origin}: {records.place(0)} is read as an edge from {' to '.join(map(quoted, first))}. "
                f"If it is a header, use the names {', '.join(_QUERY_NAMES[len(ends)])}."
            )
    return ends


def _by_split_column(table: EdgeTable) -> dict[str, EdgeTable]:
    records = table.records
    if (column := records.find("split")) is None:
        return {"train": table}
    no_graphs = Graphs.build(Schema(), [], [], np.empty(0, np.int64))
    parts = own_split(GraphStore(no_graphs, records, np.arange(len(records))), column)
    records = replace(records, table=records.table.drop_columns(column))
    rows = {part: np.flatnonzero(parts == code) for part, code in PARTS.items()}
    if not len(rows["train"]):
        raise InputError(f"{records.origin}: no row says train in column {quoted(column)}.")
    return {part: table._replace(records=take_rows(records, rows[part])) for part in rows if len(rows[part])}


def read_edge_list(records: Records, options: DataOptions) -> GraphStore:
    records = _unpack_dictionaries(records)
    ends = _ends(records)
    table = EdgeTable(with_first(records, ends), has_relations=len(ends) == 3)
    return large_graph(records.origin, _by_split_column(table), options)


def read_edge_parts(origin: str, files: Mapping[str, Path], options: DataOptions) -> GraphStore:
    """Edges or triples that come as a file for each of train, valid and test."""
    tables = {part: _unpack_dictionaries(read_edge_table(file)) for part, file in files.items()}
    ends, parts = _ends(tables["train"]), {}
    for part, records in tables.items():
        own = headers.named_ends(records.names) or ends
        if len(own) != len(ends) or max(own) >= len(records.names):
            raise InputError(f"{files[part]} must have the columns of {files['train'].name}.")
        parts[part] = EdgeTable(with_first(records, own), has_relations=len(ends) == 3)
    return large_graph(origin, parts, options)


def _query_file(path: Path, ids: Cells, width: int) -> Records:
    is_named = headers.names_nodes if width == 1 else headers.names_edges

    def is_header(cells: list[str], others: pa.Table) -> bool:
        # A row of unknown ids is more use to its author as an error than taken for a header.
        are_ids = [headers.holds(ids, cell) for cell in cells[:width]]
        return not all(are_ids) and (is_named(cells) or (not any(are_ids) and headers.heads_numbers(cells, others)))

    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if width == 1:  # spaces may be part of the ids
        with held_notes():
            whole = read_graph_table(path, is_named, is_header, spaces=False)
        spaces = not (places_in(cells_of(whole, headers.id_column(whole.names)), ids) >= 0).any()
        return read_graph_table(path, is_named, is_header, spaces)
    return read_graph_table(path, is_named, is_header)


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
        raise InputError(f"Item {short[0]} must hold {', '.join(_QUERY_NAMES[width])}, not {items[short[0]]!r}.")
    if not rows:
        raise InputError("The sequence is empty.")
    names = [*_QUERY_NAMES[width], *numbered_names(max(map(len, rows)))[width:]]
    return Records.from_dicts("the sequence", [dict(zip(names, row, strict=False)) for row in rows], "item", 0)


def _query_columns(records: Records, width: int) -> list[int]:
    """The columns of the nodes, then of the relation."""
    names, start = records.names, headers.first_named(records.names)
    if width == 1:
        return [names.index(found) if (found := records.find("id")) else headers.id_column(names)]
    if len(named := headers.named_ends(names) or []) >= width:
        return named[:width]
    if len(names) < start + width:
        needed = ", ".join(_QUERY_NAMES[width])
        raise InputError(f"{records.origin} needs the columns {needed}. {records.describe_columns()}")
    return [start, start + 1] if width == 2 else [start, start + 2, start + 1]


def read_queries(source: Any, store: GraphStore, width: int) -> tuple[Records, np.ndarray, dict[int, str]]:
    """Nodes (width 1), pairs (2) or head, relation and tail (3), from a file, a data frame or a sequence.

    Returns the rows as typed, their node numbers (for triples: head, tail, relation code), and why some hold -1.
    """
    ids = cells_of(store.records, 0)
    if isinstance(source, str | os.PathLike):
        records = _query_file(Path(source).expanduser(), ids, width)
    else:
        records = frame_records(source) if hasattr(source, "columns") else _query_items(source, ids, width)
    known = [("node", ids), ("node", ids)]
    if width == 3:
        relation = next(column for column in store.graphs.schema.discrete("edge") if column.name == "relation")
        if relation.categories is None:
            used = store.graphs.discrete["edge"][:, store.graphs.schema.span(relation)]
            known.append(("relation", pa.array(np.arange(int(used.max()) + 1)).cast(pa.string())))
        else:
            known.append(("relation", pa.array(relation.categories)))
    numbers = np.empty((len(records), width), np.int64)
    problems: dict[int, str] = {}
    for place, (column, (what, values)) in enumerate(zip(_query_columns(records, width), known, strict=False)):
        cells = cells_of(records, column)
        numbers[:, place] = places_in(cells, values)
        unknown = np.flatnonzero(numbers[:, place] < 0)
        for row, cell in zip(unknown.tolist(), cells.take(unknown).to_pylist(), strict=True):
            problems.setdefault(row, f"unknown {what} {quoted(cell)}" if cell else f"no {what}")
    numbers[list(problems)] = -1
    return records, numbers, problems

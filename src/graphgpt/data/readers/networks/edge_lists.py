"""Edge lists and triples."""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphgpt.data.graphs import Graphs
from graphgpt.data.readers.limits import check_attribute_names
from graphgpt.data.readers.networks import headers
from graphgpt.data.readers.networks.large_graph import EdgeTable, large_graph, with_first
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.cells import cells_of, is_blank, matching
from graphgpt.data.readers.tables.table import TABLE_FORMATS, read_graph_table
from graphgpt.data.records import Records, fold
from graphgpt.data.schema import Schema
from graphgpt.data.splits import PARTS, own_split
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted
from graphgpt.options import DataOptions

EDGE_FORMATS = (".edges", ".edgelist", *TABLE_FORMATS)
_NUMPY_NUMBER = re.compile(r"(?<=: )np\.(?:float|u?int)\d+\(([^()]*)\)(?=[,}])")
_NO_DICTIONARY = (SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError, OverflowError)
COLUMN_NAMES = {1: ["id"], 2: ["source", "target"], 3: ["head", "relation", "tail"]}


def read_edge_table(path: Path) -> Records:
    records = read_graph_table(path, headers.EDGE_CLUES)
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
        except _NO_DICTIONARY as error:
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
    if not headers.names_edges(records.names) and headers.is_adjacency_matrix(records):
        raise InputError(f"{origin} seems to be an adjacency matrix. Save it with a row for each edge, or as .mat.")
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
                f"If it is a header, use the names {', '.join(COLUMN_NAMES[len(ends)])}."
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
    return {part: table._replace(records=records.take(rows[part])) for part in rows if len(rows[part])}


def read_edge_list(records: Records, options: DataOptions) -> GraphStore:
    records = _unpack_dictionaries(records)
    ends, kind = _ends(records), records.find("type")
    if kind and not options.directed and fold(records.text(kind)[0].as_py()) == "directed":  # as Gephi writes it
        note(f"{records.origin} calls its edges directed. They are read as undirected unless you pass --directed.")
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

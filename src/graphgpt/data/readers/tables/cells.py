"""Questions about a whole column of text, answered without a Python object for each cell."""

import unicodedata
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.records import Records

Cells: TypeAlias = pa.Array | pa.ChunkedArray

INTEGER = r"^[+-]?\d+$"
NUMBER = "^[+\N{MINUS SIGN}-]?[.,]?\\d[\\d.,]*([eE][+-]?\\d+)?$"


def trimmed(column: Cells) -> Cells:
    """A column of any type as text with "" for a null, and without differences that cannot be seen."""
    cells = pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    distinct = pc.unique(cells)
    plain = [unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ") for cell in distinct.to_pylist()]
    return pa.array(plain, pa.string()).take(pc.index_in(cells, value_set=distinct))


def cells_of(records: Records, column: int) -> Cells:
    return trimmed(records.table.column(column))


def matching(cells: Cells, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def is_blank(cells: Cells) -> np.ndarray:
    return pc.binary_length(cells).to_numpy() == 0


def places_in(cells: Cells, known: Cells) -> np.ndarray:
    """Where each cell is among the known ones, or -1."""
    return pc.index_in(cells, value_set=known).fill_null(-1).to_numpy().astype(np.int64)


def joined(columns: Sequence[Cells]) -> pa.ChunkedArray:
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.chunked_array(chunks, pa.string())


def sort_order(cells: Cells) -> np.ndarray:
    """By value if all are integers, and else as text."""
    keys = {"value": cells.cast(pa.float64())} if matching(cells, INTEGER).all() else {}
    table = pa.table({**keys, "text": cells})
    return pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy().astype(np.int64)


def sorted_distinct(cells: Cells) -> pa.Array:
    distinct = pc.unique(cells)
    return distinct.take(sort_order(distinct))

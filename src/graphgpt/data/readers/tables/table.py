"""The one table reader: CSV and its relatives, Excel and Parquet. Cells come back as they were typed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.rows import LOOKAHEAD, SEPARATORS, Rows, delimited_rows, excel_rows
from graphgpt.data.readers.text import format_of, read_bytes, read_lines
from graphgpt.data.records import Records
from graphgpt.errors import InputError, some

TABLE_FORMATS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_COMMENT = re.compile(r"\n[ \t]*[#%]+(.*)")
_MOST_TITLES = 5  # lower down, a row that looks like a header holds nodes with such names

IsNamed = Callable[[list[str]], bool]  # whether a row has the usual names of the columns
IsHeader = Callable[[list[str], pa.Table], bool]  # whether a row is a header, given all the other rows


def _read_parquet(path: Path) -> Records:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(pa.BufferReader(read_bytes(path)))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    # pandas saves its index last, and a named one is what it shows first: the ids.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named = [name for name in table.column_names if name in index and not name.startswith("__index_level_")]
    table = table.select(sorted(range(table.num_columns), key=lambda i: table.column_names[i] not in named))
    return arrow_records(path.name, table, first=1)


def arrow_records(origin: str, table: pa.Table, first: int) -> Records:
    """Records of a typed table. Cells that are neither numbers nor text become text."""
    plain = (pa.types.is_integer, pa.types.is_floating, pa.types.is_string, pa.types.is_large_string)
    columns = [
        column
        if any(test(column.type) for test in plain)
        else pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
        for column in table.columns
    ]
    return Records(origin, pa.table(columns, names=table.column_names), np.arange(first, first + len(table)))


def frame_records(frame: Any) -> Records:
    try:
        table = pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"Each column of the data frame must have one type and a name of its own: {error}") from error
    return arrow_records("the data frame", table, first=0)


def numbered_names(count: int) -> list[str]:
    """The names of columns without a header."""
    return [f"column{i + 1}" for i in range(count)]


def _without_empty_rows(rows: Rows) -> tuple[Rows, np.ndarray]:
    """Also how far each row that is left reaches: to its last cell that is not blank."""
    starts, cells = rows.cells.offsets.to_numpy(), rows.cells.values
    is_filled = pc.binary_length(pc.utf8_trim_whitespace(cells)).to_numpy() > 0
    filled_to = np.maximum.accumulate(np.append(False, is_filled) * np.arange(len(cells) + 1))
    reach = np.maximum(filled_to[starts[1:]] - starts[:-1], 0)
    keep = (reach > 0) | (np.diff(starts) == 1)  # `""` is an empty cell
    return Rows(rows.numbers[keep], rows.cells.filter(keep)), reach[keep]


def _rectangle(cells: pa.ListArray, width: int) -> pa.Table:
    starts = cells.offsets.to_numpy()
    places = (pa.array(starts[:-1] + i, mask=starts[:-1] + i >= starts[1:]) for i in range(width))
    return pa.table([cells.values.take(place).fill_null("") for place in places], names=numbered_names(width))


def take_rows(records: Records, rows: np.ndarray) -> Records:
    return replace(records, table=records.table.take(rows), numbers=records.numbers[rows])


def _without_repeated_header(records: Records) -> Records:
    """Files that were joined end to end have a header each."""
    cells = zip(records.table.columns, records.names, strict=True)
    repeats = np.logical_and.reduce([pc.equal(column, name).to_numpy() for column, name in cells])
    if not repeats.any():
        return records
    note(
        f"{records.origin}: skipped the header's copies in {some(map(records.place, np.flatnonzero(repeats).tolist()))}"
    )
    return take_rows(records, np.flatnonzero(~repeats))


def _header_place(rows: list[list[str]], is_named: IsNamed, most_titles: int) -> int:
    """The first row that is not a title: it is about as wide as the body, or has the usual names."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(filled).most_common(1)[0][0]
    named = (place for place, cells in enumerate(rows[: most_titles + 1]) if is_named(cells))
    wide = (place for place, count in enumerate(filled) if count >= min(usual, max(2, usual - 1)))
    return next(chain(named, wide))


def _tabulate(path: Path, rows: Iterable[Rows], is_named: IsNamed, is_header: IsHeader, most_titles: int) -> Records:
    pieces, reaches = list(zip(*map(_without_empty_rows, rows), strict=True)) or ((), ())
    first_rows = islice(chain.from_iterable(piece.cells for piece in pieces), LOOKAHEAD)
    top = [[cell.strip() for cell in cells.as_py()] for cells in first_rows]
    if not top:
        raise InputError(f"{path} is empty.")
    table = pa.concat_tables(_rectangle(piece.cells, max(map(len, top))) for piece in pieces)
    numbers, reach = np.concatenate([piece.numbers for piece in pieces]), np.concatenate(reaches)

    place = _header_place(top, is_named, most_titles)
    names, start = top[place], place + 1
    if not is_header(names, pa.concat_tables([table[:place], table[start:]])):
        names, start = table.column_names, 0
    elif place:
        note(f"{path.name}: the header is row {numbers[place]}; the rows above it are taken as a title")
    if start == len(table):
        raise InputError(f"{path} has a header and no rows.")
    if len(too_long := start + np.flatnonzero(reach[start:] > len(names))):
        raise InputError(
            f"{path}, row {numbers[too_long[0]]}: {reach[too_long[0]]} cells in a table of {len(names)} columns. "
            "Put quotes around cells that contain the separator."
        )
    return Records(path.name, table[start:].select(range(len(names))).rename_columns(names), numbers[start:])


def read_table(path: Path, is_known_name: Callable[[str], bool], is_data: Callable[[str], bool]) -> Records:
    """A file's rows under their header, without titles and empty rows.

    The callbacks recognise a cell of the header, and one that cannot be in it. A table without a header
    gets the names `column1`, `column2`, ...
    """

    def is_named(cells: list[str]) -> bool:
        return any(map(is_known_name, cells))

    if format_of(path) == ".parquet":
        return _read_parquet(path)
    rows = excel_rows(path) if format_of(path) == ".xlsx" else delimited_rows(path, read_lines(path), SEPARATORS)
    return _tabulate(path, rows, is_named, lambda cells, _: is_named(cells) or not any(map(is_data, cells)), LOOKAHEAD)


def read_graph_table(path: Path, is_named: IsNamed, is_header: IsHeader, spaces: bool = True) -> Records:
    """As `read_table`, for nodes and edges: blanks may separate cells, and `#` or `%` starts a comment line."""
    if format_of(path) == ".parquet":
        return _read_parquet(path)
    if format_of(path) == ".xlsx":
        return _without_repeated_header(_tabulate(path, excel_rows(path), is_named, is_header, _MOST_TITLES))
    text = "\n" + read_lines(path)
    comments = _COMMENT.findall(text) if "#" in text or "%" in text else []
    if comments:
        text = _COMMENT.sub("\n", text)
        note(f"{path.name}: skipped {len(comments):,} comment lines, which start with # or %")
    rows = delimited_rows(path, text[1:], SEPARATORS + " " * spaces)
    records = _tabulate(path, rows, is_named, is_header, _MOST_TITLES)
    if records.names == numbered_names(len(records.names)):  # NumPy and SNAP write the header as a comment
        for comment in comments[:LOOKAHEAD]:
            names = re.findall(rf"[^\s{SEPARATORS}]+", comment)
            if len(names) == len(records.names) and is_named(names):
                return replace(records, table=records.table.rename_columns(names))
    return _without_repeated_header(records)

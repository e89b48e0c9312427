"""The one table reader: CSV and its relatives, Excel and Parquet. Cells come back as they were typed."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphgpt.console import say
from graphgpt.data.readers.text import UNREADABLE, format_of, read_bytes, read_text
from graphgpt.data.records import Records
from graphgpt.errors import InputError

TABLE_FORMATS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_LOOKAHEAD = 50  # rows from which the separator and the header are found

Row = tuple[int, list[str]]  # the number that a spreadsheet shows, and the cells


def _delimited_rows(path: Path) -> Iterator[Row]:
    import clevercsv

    text = read_text(path)
    sample = "\n".join(islice(filter(None, (line.rstrip("\r\n") for line in io.StringIO(text, None))), _LOOKAHEAD))
    # Only the separator is taken from the sniffer: in SMILES a backslash is a bond, never an escape.
    dialect = clevercsv.Sniffer().sniff(
        sample[:50_000].replace("\\", "/").replace("\0", ""), delimiters=[",", ";", "\t", "|"]
    )
    separator = (dialect and dialect.delimiter) or ","
    lines = ("\n" if line.isspace() else line for line in io.StringIO(text, newline=""))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Look for an unclosed quote there.") from error


def _excel_rows(path: Path) -> Iterator[Row]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(read_bytes(path)), read_only=True, data_only=True)
    except (*UNREADABLE, KeyError) as error:
        raise InputError(f"{path} is not an Excel workbook: {error}") from error
    sheet = book.worksheets[0]
    if len(book.worksheets) > 1:
        say(f"{path.name}: reading the first of {len(book.worksheets)} sheets, {sheet.title!r}")
    sheet.reset_dimensions()  # some programs write wrong ones, and rows beyond them would be lost
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, ["" if cell is None else str(cell) for cell in cells]


def _read_parquet(path: Path) -> Records:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(pa.BufferReader(read_bytes(path)))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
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


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header_place(rows: list[Row], is_known_name: Callable[[str], bool]) -> int:
    """The first row that is not a title: it is about as wide as the body, or names a known column."""
    usual = Counter(_filled(cells) for _, cells in rows).most_common(1)[0][0]
    named = (place for place, (_, cells) in enumerate(rows) if any(map(is_known_name, cells)))
    wide = (place for place, (_, cells) in enumerate(rows) if _filled(cells) >= min(usual, max(2, usual - 1)))
    return next(chain(named, wide))


def read_table(path: Path, is_known_name: Callable[[str], bool], is_data: Callable[[str], bool]) -> Records:
    """A file's rows under their header, without titles and empty rows.

    The callbacks recognise a cell of the header, and one that cannot be in it. A table without a header
    gets the names `column1`, `column2`, ...
    """
    if format_of(path) == ".parquet":
        return _read_parquet(path)
    everything = _excel_rows(path) if format_of(path) == ".xlsx" else _delimited_rows(path)
    rows = (row for row in everything if row[1] == [""] or any(map(str.strip, row[1])))  # `""` is an empty cell
    top = list(islice(rows, _LOOKAHEAD))
    if not top:
        raise InputError(f"{path} is empty.")
    place = _header_place(top, is_known_name)
    names = [cell.strip() for cell in top[place][1]]
    if not any(map(is_known_name, names)) and any(map(is_data, names)):
        place, names = -1, [f"column{i + 1}" for i in range(max(len(cells) for _, cells in top))]
    elif place:
        say(f"{path.name}: the header is row {top[place][0]}; the rows above it are taken as a title")

    numbers, batches = [], []
    body = chain(top[place + 1 :], rows)
    while chunk := list(islice(body, 65536)):
        for number, cells in chunk:
            if len(cells) != len(names):
                if _filled(cells[len(names) :]):
                    raise InputError(
                        f"{path}, row {number}: {len(cells)} cells under a header of {len(names)}. "
                        "Put quotes around cells that contain the separator."
                    )
                cells[:] = (cells + [""] * len(names))[: len(names)]
        numbers.append(np.array([number for number, _ in chunk]))
        columns = zip(*(cells for _, cells in chunk), strict=True)
        batches.append(pa.record_batch([pa.array(column, pa.string()) for column in columns], names=names))
    if not batches:
        raise InputError(f"{path} has a header and no rows.")
    return Records(path.name, pa.Table.from_batches(batches), np.concatenate(numbers))

"""Delimited text and Excel sheets as numbered rows of cells, a large piece at a time."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.notes import note
from graphgpt.data.readers.text import UNREADABLE, read_bytes
from graphgpt.errors import InputError

LOOKAHEAD = 50  # rows from which the separator and the header are found
SEPARATORS = ",;\t|"
_PIECE = 2**24  # characters


class Rows(NamedTuple):
    numbers: np.ndarray  # those that a spreadsheet shows
    cells: pa.ListArray


def _in_pieces(rows: Iterator[tuple[int, list[str]]]) -> Iterator[Rows]:
    while piece := list(islice(rows, 65536)):
        numbers, cells = zip(*piece, strict=True)
        yield Rows(np.array(numbers), pa.array(cells, pa.list_(pa.string())))


def _separator(lines: list[str], separators: str) -> str:
    import clevercsv

    # Only the separator is taken from the sniffer: in SMILES a backslash is a bond, never an escape.
    sample = "\n".join(lines)[:50_000].replace("\\", "/").replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(separators))
    return (dialect and dialect.delimiter) or ","


def _quoted_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = ("\n" if line.isspace() else line for line in io.StringIO(text, newline=""))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Look for an unclosed quote there.") from error


def _split(lines: pa.Array, separator: str, most_splits: int | None) -> pa.ListArray:
    if separator == " ":
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines), max_splits=most_splits)
    cells = pc.split_pattern(lines, separator)
    return pa.ListArray.from_arrays(cells.offsets, pc.ascii_ltrim(cells.values, " "))


def _unquoted_rows(text: str, separator: str, most_splits: int | None = None) -> Iterator[Rows]:
    """Without quotes a line is a row, and Arrow splits millions of them in a second."""
    start, first = 0, 1
    while start < len(text):
        stop = text.find("\n", start + _PIECE) + 1 or len(text)
        lines = pc.split_pattern(pa.array([text[start:stop].removesuffix("\n")]), "\n").values
        filled = np.flatnonzero(pc.binary_length(pc.utf8_trim_whitespace(lines)))
        yield Rows(first + filled, _split(lines.take(filled), separator, most_splits))
        start, first = stop, first + len(lines)


def delimited_rows(path: Path, text: str, separators: str) -> Iterator[Rows]:
    """The rows of a text whose lines end in `\\n`. A space among the separators stands for any run of blanks."""
    lines = [line[0] for line in islice(re.finditer(".+", text), LOOKAHEAD)]
    if " " in separators and lines and all(re.fullmatch(r"\S+ \S+ \{.*\}", line) for line in lines):
        return _unquoted_rows(text, " ", 2)  # NetworkX writes an edge's attributes as one dictionary
    separator = _separator(lines, separators)
    return _in_pieces(_quoted_rows(path, text, separator)) if '"' in text else _unquoted_rows(text, separator)


def excel_rows(path: Path) -> Iterator[Rows]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(read_bytes(path)), read_only=True, data_only=True)
    except (*UNREADABLE, KeyError) as error:
        raise InputError(f"{path} is not an Excel workbook: {error}") from error
    sheet = book.worksheets[0]
    if len(book.worksheets) > 1:
        note(f"{path.name}: reading the first of {len(book.worksheets)} sheets, {sheet.title!r}")
    sheet.reset_dimensions()  # some programs write wrong ones, and rows beyond them would be lost
    rows = (["" if cell is None else str(cell) for cell in cells] for cells in sheet.iter_rows(values_only=True))
    return _in_pieces(enumerate(rows, 1))

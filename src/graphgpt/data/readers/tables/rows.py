"""Delimited text and Excel sheets as numbered rows of cells, a large piece at a time."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.notes import note
from graphgpt.data.readers.text import MAX_LINE, check_size, read_bytes
from graphgpt.errors import InputError, quoted

LOOKAHEAD = 50  # rows from which the separator and the header are found
SEPARATORS = ",;\t|"
_CELLS_AT_ONCE = 2**18
_SHEET_ROWS = 2**20  # all that Excel has
_ID_FORMAT = re.compile(r'(?:"([^"]*)")?(0+)')
_SNIFFED = 50_000  # characters


class Rows(NamedTuple):
    numbers: np.ndarray  # those that a spreadsheet shows
    cells: pa.ListArray


def _in_pieces(rows: Iterator[tuple[int, list[str]]]) -> Iterator[Rows]:
    for first in rows:
        numbers, cells = zip(first, *islice(rows, _CELLS_AT_ONCE // max(len(first[1]), 16)), strict=True)
        yield Rows(np.array(numbers), pa.array(cells, pa.list_(pa.string())))


def _separator(lines: list[str], separators: str) -> str:
    for telling in lines, lines[len(lines) // 2 :]:  # a title may leave the top without a pattern
        # Only the separator is taken from the sniffer: in SMILES a backslash is a bond, never an escape.
        sample = "\n".join(telling)[:_SNIFFED].replace("\\", "/")
        if any(separator in sample for separator in separators):
            from clevercsv import Sniffer

            if (dialect := Sniffer().sniff(sample, delimiters=list(separators))) and dialect.delimiter:
                return dialect.delimiter
    return ","


def _quoted_rows(path: Path, pieces: Iterator[str], separator: str, first: int) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    pieces = (piece.replace("\t", " ") if separator == " " else piece for piece in pieces)
    lines = ("\n" if line.isspace() else line for piece in pieces for line in io.StringIO(piece))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = first - 1
    try:
        for number, cells in enumerate(reader, first):
            yield number, cells
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Look for an unclosed quote there.") from error


def _split(lines: pa.Array, separator: str, most_splits: int | None) -> pa.ListArray:
    if separator == " ":
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines), max_splits=most_splits)
    cells = pc.split_pattern(lines, separator)
    return pa.ListArray.from_arrays(cells.offsets, pc.ascii_ltrim(cells.values, " "))


def delimited_rows(path: Path, pieces: Iterator[str], separators: str) -> Iterator[Rows]:
    """The rows of a text that comes in whole lines. A space among the separators stands for any run of blanks."""
    head = next(pieces, "")
    if declared := re.match(f'"?sep=([{SEPARATORS}])"?$', head, re.MULTILINE):  # a first line that Excel obeys
        head = head[declared.end() :]
    top = [line[0] for line in islice(re.finditer(".+", head), LOOKAHEAD)]
    # NetworkX writes an edge's attributes as one dictionary.
    has_dictionaries = " " in separators and top and all(re.fullmatch(r"\S+ \S+ \{.*\}", line) for line in top)
    separator, first = declared[1] if declared else " " if has_dictionaries else _separator(top, separators), 1
    for piece in (pieces := chain([head], pieces)):
        if '"' in piece and not has_dictionaries:
            yield from _in_pieces(_quoted_rows(path, chain([piece], pieces), separator, first))
            return
        # Without quotes a line is a row, and Arrow splits millions of them in a second.
        lines = pc.split_pattern(pa.array([piece.removesuffix("\n")]), "\n").values
        filled = np.flatnonzero(pc.binary_length(pc.utf8_trim_whitespace(lines)))
        yield Rows(first + filled, _split(lines.take(filled), separator, 2 if has_dictionaries else None))
        first += len(lines)


def _as_shown(cell: Any) -> str:
    """Numbers keep all their digits, but an id is shown through a format like 000 or "CPD-"000."""
    value = cell.value
    if isinstance(value, int) and cell.has_style and (form := _ID_FORMAT.fullmatch(cell.number_format)):
        return (form[1] or "") + str(value).zfill(len(form[2]))
    return "" if value is None else str(value).removesuffix(" 00:00:00" if isinstance(value, datetime) else "")


def _sheet_rows(path: Path, content: io.BytesIO) -> Iterator[tuple[int, list[str]]]:
    import openpyxl

    check_size(path, sum(part.file_size for part in zipfile.ZipFile(content).infolist()), content.getbuffer().nbytes)
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it passes over
        sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
    sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if len(sheets) > 1:
        first = f"the first of {len(sheets)} sheets, {quoted(sheets[0].title)}"
        note(f"{path.name}: reading {first}. To read another, move it to the front.")
    sheets[0].reset_dimensions()  # some programs write wrong ones, and rows beyond them would be lost
    for number, cells in enumerate(sheets[0].iter_rows(), 1):
        if number > _SHEET_ROWS:
            raise InputError(f"{path} has more than the {_SHEET_ROWS:,} rows of a sheet. Save it as CSV.")
        texts = list(map(_as_shown, cells))
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield number, texts


def _whole_sheet(rows: Iterator[tuple[int, list[str]]]) -> Iterator[Rows]:
    """A remark beside any row makes a column without a name, so the top rows become as wide as the widest."""
    top, rest = list(islice(rows, LOOKAHEAD)), list(_in_pieces(rows))
    widths = [len(cells) for _, cells in top] + [pc.max(piece.cells.value_lengths()).as_py() for piece in rest]
    return chain(_in_pieces((number, cells + [""] * (max(widths) - len(cells))) for number, cells in top), rest)


def excel_rows(path: Path) -> Iterator[Rows]:
    try:
        return _whole_sheet(_sheet_rows(path, io.BytesIO(read_bytes(path))))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise InputError(f"{path} is not an Excel workbook, or a damaged one: {error!r}") from error

"""Rows under their header, from CSV and its relatives, Excel and Parquet. Cells come back as they were typed."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.notes import held_notes, note
from graphgpt.data.readers.tables.rows import LOOKAHEAD, SEPARATORS, Rows, delimited_rows, excel_rows
from graphgpt.data.readers.tables.typed import parquet_pieces
from graphgpt.data.readers.text import format_of, text_pieces
from graphgpt.data.records import Records
from graphgpt.errors import InputError, some

TABLE_FORMATS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
MAX_COLUMNS = 65_536
_COMMENT = re.compile(r"^[ \t]*[#%]+(.*)", re.MULTILINE)
_MOST_TITLES = 5  # lower down, a row that looks like a header holds nodes with such names
_MOST_PADDING = 2**24  # cells that the short rows of a piece may lack


class Clues(NamedTuple):
    """How the rows of one kind of table are told apart."""

    is_named: Callable[[list[str]], bool]  # whether a row has the usual names of the columns
    is_header: Callable[[list[str], pa.Table], bool]  # whether a row is a header, given the other rows
    is_data: Callable[[list[str]], bool]  # whether a row is surely no title


class _Piece(NamedTuple):
    numbers: np.ndarray
    cells: pa.ListArray
    reach: np.ndarray  # of each row, to its last cell that is not blank


def numbered_names(count: int) -> list[str]:
    """The names of columns without a header."""
    return [f"column{i + 1}" for i in range(count)]


def _without_empty_rows(rows: Rows) -> _Piece:
    starts, cells = rows.cells.offsets.to_numpy(), rows.cells.values
    is_filled = pc.binary_length(pc.utf8_trim_whitespace(cells)).to_numpy() > 0
    filled_to = np.maximum.accumulate(np.append(False, is_filled) * np.arange(len(cells) + 1))
    reach = np.maximum(filled_to[starts[1:]] - starts[:-1], 0)
    keep = (reach > 0) | (np.diff(starts) == 1)  # `""` is an empty cell
    return _Piece(rows.numbers[keep], rows.cells.filter(keep), reach[keep])


def _rectangle(path: Path, cells: pa.ListArray, width: int) -> pa.Table:
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if width * len(cells) - len(cells.values) > _MOST_PADDING:
        raise InputError(f"{path} has a row of {width:,} cells at its top, and far fewer in the other rows.")
    starts, values = cells.offsets.to_numpy(), cells.values
    places = (pa.array(starts[:-1] + i, mask=starts[:-1] + i >= starts[1:]) for i in range(width))
    return pa.table([values.take(place).fill_null("") for place in places], names=numbered_names(width))


def _header_place(rows: list[list[str]], clues: Clues, most_titles: int) -> int:
    """The first row that is no title: it has the usual names and no data above it, or about the body's width."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(filled).most_common(1)[0][0]
    word_alone = None
    for place, cells in enumerate(rows[: most_titles + 1]):
        is_full = filled[place] >= min(usual, 2)
        if clues.is_named(cells):
            if is_full:
                return place
            word_alone = place  # a title may be the word SMILES
        elif is_full and clues.is_data(cells):
            break
    wide = (place for place, count in enumerate(filled) if count >= min(usual, max(2, usual - 1)))
    return next(wide) if word_alone is None else word_alone


def _without_headers(pieces: Iterator[Records]) -> Iterator[Records]:
    """Files that were joined end to end have a header each."""
    places: list[str] = []
    for records in pieces:
        repeats = np.ones(len(records), bool)
        for column, name in zip(records.table.columns, records.names, strict=True):
            if not (repeats := repeats & pc.equal(pc.utf8_trim_whitespace(column), name).to_numpy()).any():
                break
        places += map(records.place, np.flatnonzero(repeats).tolist())
        yield records.take(np.flatnonzero(~repeats)) if repeats.any() else records
    if places:
        note(f"{records.origin}: skipped the header's copies in {some(places)}")


def _under_header(
    path: Path, rows: Iterator[Rows], clues: Clues, most_titles: int, evidence: float
) -> Iterator[Records]:
    """The header is told from at least `evidence` rows."""
    pieces, head, count = map(_without_empty_rows, rows), [], 0
    while count < evidence and (piece := next(pieces, None)):
        head.append(piece)
        count += len(piece.numbers)
    first_rows = islice(chain.from_iterable(piece.cells for piece in head), LOOKAHEAD)
    top = [[cell.strip() for cell in cells.as_py()] for cells in first_rows]
    if not top:
        raise InputError(f"{path} is empty.")
    table = pa.concat_tables(_rectangle(path, piece.cells, max(map(len, top))) for piece in head)
    numbers, reach = np.concatenate([p.numbers for p in head]), np.concatenate([p.reach for p in head])

    place = _header_place(top, clues, most_titles)
    names, start = top[place], place + 1
    if not clues.is_header(names, pa.concat_tables([table[:place], table[start:]])):
        names, start = table.column_names, 0
    elif place:
        note(f"{path.name}: the header is row {numbers[place]}; the rows above it are taken as a title")

    def records(table: pa.Table, numbers: np.ndarray, reach: np.ndarray) -> Records:
        if len(too_long := np.flatnonzero(reach > len(names))):
            raise InputError(
                f"{path}, row {numbers[too_long[0]]}: {reach[too_long[0]]} cells in a table of {len(names)} columns. "
                "Put quotes around cells that contain the separator, or give every column a name."
            )
        return Records(path.name, table.select(range(len(names))).rename_columns(names), numbers)

    rest = (records(_rectangle(path, piece.cells, len(names)), piece.numbers, piece.reach) for piece in pieces)
    body = filter(len, _without_headers(chain([records(table[start:], numbers[start:], reach[start:])], rest)))
    del head, table
    if (first := next(body, None)) is None:
        raise InputError(f"{path} has a header and no rows.")
    return chain([first], body)


def table_pieces(path: Path, clues: Clues) -> Iterator[Records]:
    """A file's rows under their header, without titles and empty rows, a few megabytes at a time.

    A table without a header gets the names `column1`, `column2`, ...
    """
    if format_of(path) == ".parquet":
        return parquet_pieces(path)
    rows = excel_rows(path) if format_of(path) == ".xlsx" else delimited_rows(path, text_pieces(path), SEPARATORS)
    return _under_header(path, rows, clues, LOOKAHEAD, evidence=LOOKAHEAD)


def rehearse(path: Path, pieces: Callable[[], Iterator[Records]]) -> None:
    """Reads a table through, so that a fault in its last row is found before hours are spent on the others."""
    if format_of(path) != ".xlsx":  # which is read whole anyway
        with held_notes():
            deque(pieces(), maxlen=0)


def _without_comments(path: Path, first_comments: list[str]) -> Iterator[str]:
    count = 0
    for piece in text_pieces(path):
        comments = _COMMENT.findall(piece) if "#" in piece or "%" in piece else []
        first_comments += comments[: LOOKAHEAD - len(first_comments)]
        count += len(comments)
        yield _COMMENT.sub("", piece) if comments else piece
    if count:
        note(f"{path.name}: skipped {count:,} comment lines, which start with # or %")


def _names(first: Records, comments: list[str], clues: Clues) -> list[str]:
    """NumPy and SNAP write the header as a comment."""
    for comment in comments if first.names == numbered_names(len(first.names)) else ():
        names = re.findall(rf"[^\s{SEPARATORS}]+", comment)
        if len(names) == len(first.names) and clues.is_named(names):
            return names
    return first.names


def graph_table_pieces(path: Path, clues: Clues, spaces: bool = True, evidence: float = LOOKAHEAD) -> Iterator[Records]:
    """As `table_pieces`, for nodes and edges: blanks may separate cells, and `#` or `%` starts a comment line."""
    if format_of(path) == ".parquet":
        yield from parquet_pieces(path)
        return
    comments, names = list[str](), None
    if format_of(path) == ".xlsx":
        rows = excel_rows(path)
    else:
        rows = delimited_rows(path, _without_comments(path, comments), SEPARATORS + " " * spaces)
    for records in _under_header(path, rows, clues, _MOST_TITLES, evidence):
        names = names or _names(records, comments, clues)
        yield replace(records, table=records.table.rename_columns(names))


def read_graph_table(path: Path, clues: Clues) -> Records:
    """All of such a table, whose every row has a say in whether the first is a header."""
    return Records.concatenate(list(graph_table_pieces(path, clues, evidence=np.inf)))

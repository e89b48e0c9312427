"""Writing tables that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from graphgpt.files import atomically

# What starts with a sign is left alone if it cannot call a function or name a cell: -1.5e-3, +/-, -.
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,\s+/%-]*([eE][+-]?\d+)?\s*$|inf$))")


def as_text(cell: object) -> object:
    """A leading apostrophe keeps text that would run as a formula as text."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


@contextmanager
def csv_writer(path: Path) -> Iterator[Callable[[pa.Table], None]]:
    """Yields a function that appends rows, under the first table's names. The file appears whole or not at all."""
    with atomically(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        writer, has_header = csv.writer(stream, delimiter="\t" if path.suffix.lower() == ".tsv" else ","), False

        def write(table: pa.Table) -> None:
            nonlocal has_header
            if not has_header:
                writer.writerow(map(as_text, table.column_names))
                has_header = True
            for batch in table.to_batches(max_chunksize=4096):
                writer.writerows(zip(*(map(as_text, column.to_pylist()) for column in batch.columns), strict=True))

        yield write


def write_csv(path: Path, table: pa.Table) -> None:
    with csv_writer(path) as write:
        write(table)

"""Tables that know their own header and types: Parquet files and data frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphgpt.data.readers.text import check_size, read_bytes
from graphgpt.data.records import Records
from graphgpt.errors import InputError

_PLAIN = (pa.types.is_integer, pa.types.is_floating, pa.types.is_string, pa.types.is_large_string)


def _records(origin: str, table: pa.Table, first: int) -> Records:
    """Cells that are neither numbers nor text become text."""
    columns = [
        column
        if any(test(column.type) for test in _PLAIN)
        else pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
        for column in table.columns
    ]
    return Records(origin, pa.table(columns, names=table.column_names), np.arange(first, first + len(table)))


def frame_records(frame: Any) -> Records:
    try:
        table = pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"Each column of the data frame must have one type and a name of its own: {error}") from error
    return _records("the data frame", table, first=0)


def _parquet_pieces(path: Path) -> Iterator[Records]:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path if path.suffix.lower() == ".parquet" else pa.BufferReader(read_bytes(path)))
    names, layout, packed_size = file.schema_arrow.names, file.metadata, path.stat().st_size
    declared = sum(layout.row_group(group).total_byte_size for group in range(layout.num_row_groups))
    check_size(path, max(declared, layout.num_rows * len(names)), packed_size)
    if not layout.num_rows or not names:
        raise InputError(f"{path} has no rows.")
    # pandas saves its index last, and a named one is what it shows first: the ids.
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    ids = [name for name in names if name in index and not name.startswith("__index_level_")]
    order, first, size = sorted(range(len(names)), key=lambda i: names[i] not in ids), 1, 0
    for batch in file.iter_batches(batch_size=4096):
        batch.validate(full=True)
        check_size(path, size := size + batch.nbytes, packed_size)
        yield _records(path.name, pa.table(batch.select(order)), first)
        first += len(batch)


def parquet_pieces(path: Path) -> Iterator[Records]:
    try:
        yield from _parquet_pieces(path)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error

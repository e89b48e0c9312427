"""Tables that know their own header and types: Parquet files and data frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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


def _from_pandas(series: Any) -> pa.Array:
    try:
        return pa.array(series)
    except pa.ArrowException:  # RDKit's molecules, say, or ids of mixed types
        return pa.array(series.map(str, na_action="ignore"), pa.string())


def frame_records(frame: Any) -> Records:
    if hasattr(frame, "iloc"):
        if any(frame.index.names) or frame.index.dtype.kind != "i":  # such an index holds ids
            frame = frame.reset_index(allow_duplicates=True)
        frame = pa.table([_from_pandas(series) for _, series in frame.items()], list(map(str, frame.columns)))
    try:
        table = pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"Each column of the data frame must have one type: {error}") from error
    if not len(table):
        raise InputError("The data frame has no rows.")
    return _records("the data frame", table, first=0)


def _size_in_full(column: pa.Array) -> int:
    if not pa.types.is_dictionary(column.type):
        return column.nbytes
    return pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py()


def _in_full(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _parquet_pieces(path: Path) -> Iterator[Records]:
    from pyarrow.parquet import ParquetFile

    source = path if path.suffix.lower() == ".parquet" else pa.BufferReader(read_bytes(path))
    layout, packed_size = ParquetFile(source).metadata, path.stat().st_size
    declared = sum(layout.row_group(group).total_byte_size for group in range(layout.num_row_groups))
    check_size(path, max(declared, layout.num_rows * layout.num_columns), packed_size)
    # A text that repeats is stored once, so the texts are measured before they are written out.
    file = ParquetFile(source, read_dictionary=range(layout.num_columns))
    names, index = file.schema_arrow.names, (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    # pandas saves its index last, and a named one is what it shows first: the ids.
    ids = [name for name in names if name in index and not name.startswith("__index_level_")]
    order, first, size = sorted(range(len(names)), key=lambda i: names[i] not in ids), 1, 0
    for batch in file.iter_batches(batch_size=16_384):
        batch.validate(full=True)
        check_size(path, size := size + sum(map(_size_in_full, batch.columns)), packed_size)
        yield _records(path.name, pa.table([_in_full(batch[i]) for i in order], [names[i] for i in order]), first)
        first += len(batch)
    if first == 1:
        raise InputError(f"{path} has no rows.")


def parquet_pieces(path: Path) -> Iterator[Records]:
    try:
        yield from _parquet_pieces(path)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error

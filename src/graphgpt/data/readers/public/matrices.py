"""Files of comma-separated numbers without a header, read in blocks, and the checks that they need."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import DTypeLike

from graphgpt.data.readers.text import UNREADABLE
from graphgpt.errors import InputError

File = Path | zipfile.Path
RESTORE = "Restore the file, or download the dataset again."


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Turns what a missing, truncated or malformed file raises into a message that names it."""
    try:
        yield
    except (*UNREADABLE, pa.ArrowException) as error:
        reason = "it is missing" if isinstance(error, FileNotFoundError) else str(error)[:300]
        raise InputError(f"Cannot read {file}: {reason}. {RESTORE}") from error


def _blocks(file: File, dtype: DTypeLike, width: int | None, blanks: bool) -> Iterator[np.ndarray]:
    source = file if isinstance(file, Path) else pa.py_buffer(file.read_bytes())
    with pa.input_stream(source) as stream:
        first_line = stream.read(2**20).lstrip().partition(b"\n")[0]
    names = list(map(str, range(width or first_line.count(b",") + 1)))
    yield np.empty((0, len(names)), dtype)
    if first_line:
        batches = pyarrow.csv.open_csv(
            pa.input_stream(source),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),  # with threads, errors name no row
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.from_numpy_dtype(dtype)), null_values=[""] if blanks else []
            ),
        )
        yield from (batch.to_tensor(null_to_nan=blanks).to_numpy() for batch in batches if len(batch))


def read_matrix(
    file: File, dtype: DTypeLike, rows: int | None = None, width: int | None = None, blanks: bool = False
) -> np.ndarray:
    """The file's numbers, which must have the `rows` and `width` given. With `blanks`, an empty cell is NaN."""
    with reading(file):
        blocks = _blocks(file, dtype, width, blanks)
        if rows is None:
            return np.concatenate(list(blocks))
        matrix, found = np.empty((rows, next(blocks).shape[1]), dtype), 0  # filled in place, to be in memory once
        for block in blocks:
            matrix[found : found + len(block)] = block[: max(rows - found, 0)]
            found += len(block)
    if found != rows:
        raise InputError(f"{file} has {found:,} rows, and the dataset's other files call for {rows:,}. {RESTORE}")
    return matrix


def check_indices(where: object, indices: np.ndarray, count: int | np.ndarray, unit: str, first: int = 0) -> None:
    """Refuses a number that is not one of `count` from `first`. `count` may differ by row or by column."""
    if indices.dtype.kind not in "iu":
        raise InputError(f"{where} must hold whole numbers, not {indices.dtype}. {RESTORE}")
    unknown = indices < first
    unknown |= indices >= count + first
    if unknown.any():
        cell = np.unravel_index(unknown.argmax(), unknown.shape)
        last = np.broadcast_to(count, indices.shape)[cell] + first - 1
        raise InputError(
            f"{where}, row {cell[0] + 1}: there is no {unit} {indices[cell]}, only {first} to {last}. {RESTORE}"
        )

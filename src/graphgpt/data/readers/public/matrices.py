"""Files of comma-separated numbers without a header, read in blocks, and the checks that they need."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import DTypeLike

from graphgpt.data.readers.limits import check_array
from graphgpt.data.readers.text import UNREADABLE
from graphgpt.data.splits import UNUSED
from graphgpt.errors import InputError

File = Path | zipfile.Path
RESTORE = "Restore the file, or download the dataset again."
_NUMBERS = f"It must hold only numbers, separated by commas, as plain ASCII text. {RESTORE}"
_BLOCK = 2**20  # bytes


@contextmanager
def reading(file: File, fix: str = RESTORE) -> Iterator[None]:
    """Turns what a missing, truncated or malformed file raises into a message that names it."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"Cannot read {file}: it is missing. {RESTORE}") from error
    except (*UNREADABLE, pa.ArrowException, ValueError, RuntimeError) as error:  # from zipfile and codecs
        reason = str(error)[:300].encode("unicode_escape").decode()
        raise InputError(f"Cannot read {file}: {reason}. {fix}") from error


def _opened(file: File) -> pa.NativeFile:
    return pa.input_stream(file if isinstance(file, Path) else file.open("rb"))


def _blocks(file: File, dtype: DTypeLike, width: int | None, blanks: bool) -> Iterator[np.ndarray]:
    """The first has no rows."""
    with _opened(file) as stream:
        start = stream.read(_BLOCK)
    first_line = next(iter(start.lstrip().splitlines()), b"")
    names = list(map(str, range(width or first_line.count(b",") + 1)))
    yield np.empty((0, len(names)), dtype)
    if first_line or len(start) == _BLOCK:
        batches = pyarrow.csv.open_csv(
            _opened(file),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),  # with threads, errors name no row
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.from_numpy_dtype(dtype)), null_values=[""] if blanks else []
            ),
        )
        yield from (batch.to_tensor(null_to_nan=blanks).to_numpy() for batch in batches if len(batch))


def read_matrix(file: File, dtype: DTypeLike, rows: int, width: int | None = None, blanks: bool = False) -> np.ndarray:
    """The file's numbers, which must have the `rows` and `width` given. With `blanks`, an empty cell is NaN."""
    with reading(file, _NUMBERS):
        blocks = _blocks(file, dtype, width, blanks)
        shape = rows, next(blocks).shape[1]
        check_array(file, shape, dtype)
        matrix, found = np.empty(shape, dtype), 0  # filled in place, to be in memory once
        for block in blocks:
            start, found = found, found + len(block)
            if found > rows:
                break
            matrix[start:found] = block
    if found != rows:
        size = f"{found:,} rows" + " or more" * (found > rows)
        raise InputError(f"{file} has {size}, and the dataset's other files call for {rows:,}. {RESTORE}")
    return matrix


def read_rows(file: File, dtype: DTypeLike, width: int, most: int) -> np.ndarray:
    """As `read_matrix`, for a file whose length no other tells."""
    blocks, found = [], 0
    with reading(file, _NUMBERS):
        for block in _blocks(file, dtype, width, blanks=False):
            blocks.append(block)
            if (found := found + len(block)) > most:
                raise InputError(f"{file} has more rows than the {most:,} that it may have. {RESTORE}")
    return np.concatenate(blocks)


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


def parts_of(members: Mapping[str, np.ndarray], count: int, unit: str) -> np.ndarray:
    """For each of `count` items, the place in `members` of the list that has it. The keys name the lists' files."""
    parts = np.full(count, UNUSED, np.int8)
    for part, (where, indices) in enumerate(members.items()):
        check_indices(where, indices, count, unit)
        if len(taken := np.flatnonzero(parts[indices] != UNUSED)):
            item = indices[taken[0]]
            raise InputError(f"{where}, row {taken[0] + 1}: {unit} {item} is also in {list(members)[parts[item]]}.")
        parts[indices] = part
    return parts

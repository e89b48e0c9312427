"""The labels and splits of public datasets, which come as numbers, in the form that a store keeps."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from graphgpt.data.readers.public.matrices import check_indices
from graphgpt.data.records import Records
from graphgpt.data.splits import UNUSED
from graphgpt.data.targets import infer_target
from graphgpt.errors import InputError


def numbered_records(origin: str, unit: str, count: int, columns: Mapping[str, pa.Array], first: int = 0) -> Records:
    """Records whose first column, named after the unit, is the dataset's own number for each."""
    numbers = np.arange(first, first + count)
    return Records(origin, pa.table({unit: numbers, **columns}), numbers, unit)


def number_columns(matrix: np.ndarray, name: str = "label") -> dict[str, pa.Array]:
    """NaN becomes an empty cell."""
    names = [name] if matrix.shape[1] == 1 else [f"{name}{i}" for i in range(matrix.shape[1])]
    return {name: pa.array(column, from_pandas=True) for name, column in zip(names, matrix.T, strict=True)}


def class_columns(matrix: np.ndarray) -> dict[str, pa.Array]:
    """Class numbers, written like `class 07` where bare ones would be taken for a quantity."""
    return {name: _as_classes(column) for name, column in number_columns(matrix).items()}


def _as_classes(column: pa.Array) -> pa.Array:
    encoded = column.dictionary_encode()
    records = numbered_records("", "row", len(column), {"label": column})
    if len(encoded.dictionary) < 2 or infer_target(records, "label").classes:
        return column
    numbers = [f"{number:.0f}" for number in encoded.dictionary.to_pylist()]
    digits = max(map(len, numbers))
    return pa.array([f"class {number.zfill(digits)}" for number in numbers]).take(encoded.indices)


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

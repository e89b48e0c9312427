"""Records of datasets whose items and labels come as bare numbers."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from graphgpt.data.records import Records
from graphgpt.data.targets import infer_target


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
    values = encoded.dictionary.to_numpy()
    if len(values) < 2 or not (np.isfinite(values) & (values == np.round(values))).all():
        return column
    if infer_target(numbered_records("", "row", len(column), {"label": column}), "label").classes:
        return column
    numbers = [str(int(number)) for number in values]
    digits = max(map(len, numbers))
    return pa.array([f"class {number.zfill(digits)}" for number in numbers]).take(encoded.indices)

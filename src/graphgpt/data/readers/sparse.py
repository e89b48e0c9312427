"""SciPy's sparse matrices, whose compiled routines take their indices on trust."""

from typing import Any

import numpy as np


def check_sparse(matrix: Any) -> None:
    """Raises `ValueError` for indices that lie outside the matrix."""
    if matrix.format != "coo":  # which is checked when it is made
        matrix.check_format()
        if (np.diff(matrix.indptr) < 0).any():  # SciPy looks only if the last offset is positive
            raise ValueError("the offsets of a sparse matrix are out of order")

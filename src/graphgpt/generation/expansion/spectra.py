"""The lowest eigenpairs of sparse Laplacians."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import coo_array
from scipy.sparse.linalg import eigsh

_DENSE_UP_TO = 128  # nodes, below which LAPACK is many times quicker than ARPACK
_SHIFT = -1e-6  # inverting around a point just below the spectrum makes its low end the easiest to find


def lowest_eigenpairs(nodes: int, edges: np.ndarray, count: int, normalised: bool) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` eigenvalues in ascending order, and their unit vectors as columns."""
    degrees, every = np.bincount(edges.ravel(), minlength=nodes).astype(float), np.arange(nodes)
    scale = np.maximum(degrees, 1) ** -0.5 if normalised else np.ones(nodes)
    rows, columns = np.concatenate([edges, edges[:, ::-1], np.column_stack([every, every])]).T
    values = np.concatenate([np.full(edges.size, -1.0), degrees]) * scale[rows] * scale[columns]
    if nodes <= _DENSE_UP_TO:
        laplacian = np.zeros((nodes, nodes))
        laplacian[rows, columns] = values
        return eigh(laplacian, subset_by_index=(0, min(count, nodes) - 1), check_finite=False)
    sparse, start = coo_array((values, (rows, columns))).tocsc(), np.random.default_rng(0).random(nodes)
    eigenvalues, vectors = eigsh(sparse, count, sigma=_SHIFT, v0=start, tol=1e-6)
    return np.sort(eigenvalues), vectors[:, np.argsort(eigenvalues)]

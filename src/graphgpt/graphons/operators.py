"""A graph's adjacency matrix A, by what the study asks of it. Eigenvalues are those of A / n."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh

Ordering = Literal["smallest", "largest", "magnitude"]
_DENSE_UP_TO = 1024
_KRYLOV_DEPTH = 3
_ARPACK_ENDS = {"smallest": "SA", "largest": "LA", "magnitude": "LM"}


def _first(values: np.ndarray, count: int, ordering: Ordering) -> np.ndarray:
    keys = {"smallest": values, "largest": -values, "magnitude": -np.abs(values)}[ordering]
    return np.argsort(keys, kind="stable")[:count]


class Operator(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __matmul__(self, vectors: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def eigenpairs(self, count: int, ordering: Ordering) -> tuple[np.ndarray, np.ndarray]:
        """At most that many values, and their unit vectors as columns."""

    @abstractmethod
    def scaled(self, scale: np.ndarray) -> "Operator":
        """diag(scale) A diag(scale)."""

    @property
    def degrees(self) -> np.ndarray:
        return (self @ np.ones((len(self), 1)))[:, 0]


@dataclass(frozen=True, eq=False)
class Edges(Operator):
    matrix: csr_array

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        return self.matrix @ vectors

    def scaled(self, scale: np.ndarray) -> "Edges":
        return Edges(csr_array(self.matrix * scale[:, None] * scale))

    def eigenpairs(self, count: int, ordering: Ordering) -> tuple[np.ndarray, np.ndarray]:
        if len(self) <= max(_DENSE_UP_TO, 4 * count):
            values, vectors = np.linalg.eigh(self.matrix.toarray())
        else:
            which, start = _ARPACK_ENDS[ordering], np.cos(np.arange(len(self)))
            values, vectors = eigsh(self.matrix.astype(float), count, which=which, v0=start, tol=1e-6)
        chosen = _first(values, count, ordering)
        return values[chosen] / len(self), vectors[:, chosen]


@dataclass(frozen=True, eq=False)
class LowRank(Operator):
    """basis diag(weights) basis', with its diagonal set to zero."""

    basis: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.basis)

    @property
    def removed_diagonal(self) -> np.ndarray:
        return np.square(self.basis) @ self.weights

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        return self.basis * self.weights @ (self.basis.T @ vectors) - self.removed_diagonal[:, None] * vectors

    def scaled(self, scale: np.ndarray) -> "LowRank":
        return LowRank(self.basis * scale[:, None], self.weights)

    def eigenpairs(self, count: int, ordering: Ordering) -> tuple[np.ndarray, np.ndarray]:
        """By Rayleigh-Ritz, in time linear in the nodes.

        As many eigenvectors as the rank lie near the basis, bent a little by the diagonal. The others are artefacts
        of the zero diagonal, and those at the asked end sit on the few nodes where it removed the most, or the least.
        """
        diagonal, rank = self.removed_diagonal, len(self.weights)
        order = np.argsort(diagonal if ordering == "largest" else -diagonal)
        few, rest = np.split(order, [2 * (count + rank)])
        centred = (diagonal - diagonal.mean())[rest, None]
        depth = _KRYLOV_DEPTH if np.ptp(diagonal) > 1e-12 else 1
        span = np.linalg.qr(np.hstack([self.basis[rest] * centred**power for power in range(depth)]))[0]
        projected = np.vstack([self.basis[few], span.T @ self.basis[rest]])
        small = projected * self.weights @ projected.T
        small[np.diag_indices(len(few))] -= diagonal[few]
        small[len(few) :, len(few) :] -= span.T * diagonal[rest] @ span
        values, rotation = np.linalg.eigh(small)
        chosen = _first(values, count, ordering)
        vectors = np.empty((len(self), len(chosen)))
        vectors[few], vectors[rest] = rotation[: len(few), chosen], span @ rotation[len(few) :, chosen]
        return values[chosen] / len(self), vectors

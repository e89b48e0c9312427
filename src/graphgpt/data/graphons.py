"""Graphons: symmetric functions W on the unit square, from which graphs of any size are drawn.

Each is held as its eigenvalues and eigenfunctions, so a graph needs only its nodes' latent positions.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

_CLIPPED_TERMS, _GRID = 64, 8192


@dataclass(frozen=True, eq=False)
class Graphon(ABC):
    eigenvalues: np.ndarray

    @abstractmethod
    def eigenfunctions(self, latents: np.ndarray) -> np.ndarray:
        """At these positions, as columns. They are orthonormal on [0, 1]."""

    def weights(self, latents: np.ndarray) -> np.ndarray:
        """W at every pair of these positions."""
        basis = self.eigenfunctions(latents)
        return basis * self.eigenvalues @ basis.T

    def draw_edges(self, latents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each pair is an edge with probability W."""
        weights = self.weights(latents)
        return np.argwhere(np.triu(rng.random(weights.shape) < weights, 1))


class FourierGraphon(Graphon):
    """The eigenvalues belong to the constant, then to the cosine of each frequency, then to the sine of each."""

    def eigenfunctions(self, latents: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * latents[:, None].astype(float) * np.arange(1, len(self.eigenvalues) // 2 + 1)
        return np.hstack([np.ones((len(latents), 1)), 2**0.5 * np.cos(angles), 2**0.5 * np.sin(angles)])

    @classmethod
    def of_distance(cls, density: float, amplitudes: np.ndarray) -> Self:
        """clip(density + sum of a_m cos(2 pi m (x - y)), 0, 1). If that clips, its first 64 terms stand for it."""
        angles = 2 * np.pi * np.arange(_GRID)[:, None] / _GRID * np.arange(1, len(amplitudes) + 1)
        profile = density + np.cos(angles) @ amplitudes
        terms = len(amplitudes) if profile.min() >= 0 and profile.max() <= 1 else max(_CLIPPED_TERMS, len(amplitudes))
        series = np.fft.rfft(profile.clip(0, 1)).real[: terms + 1] / _GRID
        return cls(np.concatenate([series, series[1:]]))

    @classmethod
    def controlled(cls, density: float, coefficients: np.ndarray) -> Self:
        """Scaled to use 80% of the `headroom`, so that nothing is clipped and the eigenvalues are known."""
        scale = 0.8 * min(density, 1 - density) / 2 / np.abs(coefficients).sum()
        return cls(np.concatenate([[density], scale * coefficients]))

    @property
    def headroom(self) -> float:
        """How much the absolute sum of the coefficients may grow before W could leave [0, 1]."""
        density = self.eigenvalues[0]
        return float(min(density, 1 - density) / 2 - np.abs(self.eigenvalues[1:]).sum())


@dataclass(frozen=True, eq=False)
class StepGraphon(Graphon):
    steps: np.ndarray  # each eigenfunction's value on each of the equal intervals

    @classmethod
    def of_blocks(cls, densities: np.ndarray) -> Self:
        eigenvalues, vectors = np.linalg.eigh(densities / len(densities))
        return cls(eigenvalues, vectors * len(densities) ** 0.5)

    def eigenfunctions(self, latents: np.ndarray) -> np.ndarray:
        return self.steps[np.minimum(latents * len(self.steps), len(self.steps) - 1).astype(int)]


def fourier_family(
    kind: str, classes: int, terms: int, density: float, scale: float, rng: np.random.Generator
) -> list[FourierGraphon]:
    if kind == "fourier":
        return [FourierGraphon.of_distance(density, rng.uniform(-scale, scale, terms)) for _ in range(classes)]
    return [FourierGraphon.controlled(density, rng.uniform(-1, 1, 2 * terms)) for _ in range(classes)]

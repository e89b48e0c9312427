"""How far apart two sets of vectors, or two spectra, lie."""

from collections.abc import Callable

import numpy as np

_DIRECTIONS, _TOKENS_A_GRAPH = 50, 128
_MOST_TOKENS = 200_000  # of a pool; the estimate has long settled by then


def sliced_wasserstein(ours: np.ndarray, theirs: np.ndarray, rng: np.random.Generator) -> float:
    """The mean 1-Wasserstein distance along random directions, between equally large samples of both."""
    count, directions = min(len(ours), len(theirs)), rng.normal(size=(ours.shape[1], _DIRECTIONS))
    directions /= np.linalg.norm(directions, axis=0)
    a, b = (np.sort(rng.choice(pool, count, replace=False) @ directions, axis=0) for pool in (ours, theirs))
    return float(np.abs(a - b).mean())


def pool_tokens(
    tokens_of: Callable[[int], np.ndarray], graphs: np.ndarray, sizes: np.ndarray, mode: str, rng: np.random.Generator
) -> np.ndarray:
    """Nodes of these graphs: up to 128 of each (`uniform`), 128 on average but by size (`proportional`), or `all`."""
    share = min(1, _TOKENS_A_GRAPH / sizes.mean()) if mode == "proportional" else 1
    counts = np.minimum(sizes, _TOKENS_A_GRAPH) if mode == "uniform" else np.ceil(share * sizes).astype(int)
    order = rng.permutation(len(graphs))
    order = order[: 1 + np.searchsorted(np.cumsum(counts[order]), _MOST_TOKENS)]
    return np.vstack([rng.choice(tokens_of(int(graphs[i])), counts[i], replace=False) for i in order])


def spectral_distance(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Of two operators with these nonzero eigenvalues. By Weyl, no relabelling brings them nearer in norm."""
    a, b = np.sort(np.r_[ours, np.zeros(len(theirs))]), np.sort(np.r_[theirs, np.zeros(len(ours))])
    return float(np.abs(a - b).max())

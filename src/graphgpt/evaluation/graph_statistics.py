"""How far two sets of graphs lie apart: the five MMDs of SPECTRE (Martinkus et al. 2022)."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist

from graphgpt.data.graphs import Graphs
from graphgpt.data.structure import skeleton_of, triangles

Statistics = dict[str, list[np.ndarray]]
BANDWIDTHS = {"degree": 1.0, "clustering": 0.1, "orbit": 30.0, "spectral": 1.0, "wavelet": 1.0}
_SPLINE_PEAK = 1 + 2 / 3**1.5


def _pairs(counts: np.ndarray) -> float:
    return float((counts * (counts - 1.0)).sum() / 2)


def orbit_counts(adjacency: csr_array) -> np.ndarray:
    """How often nodes stand in each of the 15 orbits of induced subgraphs of up to four nodes, in ORCA's order.

    Totals need no enumeration: subgraphs are counted in closed form, less those that lie inside denser ones.
    """
    degrees, at_node = adjacency.sum(axis=1).astype(float), triangles(adjacency)
    u, v = triu(adjacency).nonzero()
    apexes = adjacency[u].multiply(adjacency[v])  # for each edge, the nodes that make a triangle with it
    triangle, clique = at_node.sum() / 3, (apexes @ adjacency).multiply(apexes).sum() / 12
    diamond = _pairs(apexes.sum(axis=1)) - 6 * clique
    paw = at_node @ (degrees - 2) - 4 * diamond - 12 * clique
    square = _pairs(triu(adjacency @ adjacency, 1).data) / 2 - diamond - 3 * clique
    star = (degrees * (degrees - 1) * (degrees - 2)).sum() / 6 - paw - 2 * diamond - 4 * clique
    path = (degrees[u] - 1) @ (degrees[v] - 1) - 3 * triangle - 2 * paw - 4 * square - 6 * diamond - 12 * clique
    wedge = _pairs(degrees) - 3 * triangle
    graphlets = [len(u), wedge, triangle, path, star, square, paw, diamond, clique]
    orbit_sizes = [[2], [2, 1], [3], [2, 2], [3, 1], [4], [1, 2, 1], [2, 2], [4]]
    return np.array([count * size for count, sizes in zip(graphlets, orbit_sizes, strict=True) for size in sizes])


def _wavelet_filters(eigenvalues: np.ndarray) -> np.ndarray:
    """The cubic-spline filter bank of Hammond et al. (2011) on [0, 2]: one low pass and eleven bands."""
    x = np.geomspace(20, 0.5, 11)[:, None] * eigenvalues
    bands = np.select([x < 1, x < 2], [x**2, -5 + 11 * x - 6 * x**2 + x**3], 4 / np.maximum(x, 2) ** 2)
    return np.vstack([_SPLINE_PEAK * np.exp(-((eigenvalues / 0.06) ** 4)), bands])


def _describe(adjacency: csr_array) -> dict[str, np.ndarray]:
    degrees = adjacency.sum(axis=1)
    clustering = 2 * triangles(adjacency) / np.maximum(degrees * (degrees - 1), 1)
    eigenvalues, vectors = np.linalg.eigh(laplacian(adjacency.astype(float), normed=True).toarray())
    energies = np.square(_wavelet_filters(eigenvalues)) @ np.square(vectors).T
    histograms = {
        "degree": np.bincount(degrees),
        "clustering": np.histogram(clustering, 100, (0, 1))[0],
        # Rounding, so that the bin of an eigenvalue of exactly 2 does not hang on the last bit.
        "spectral": np.histogram(eigenvalues.round(9), 200, (-1e-5, 2))[0],
        "wavelet": np.concatenate([np.histogram(band, 100, (0, _SPLINE_PEAK))[0] for band in energies]),
    }
    shares = {name: counts / max(counts.sum(), 1) for name, counts in histograms.items()}
    return shares | {"orbit": orbit_counts(adjacency) / len(degrees)}


def graph_statistics(graphs: Graphs) -> Statistics:
    """A graph without nodes has zeros for all of them, and so counts against its set."""
    nothing = dict.fromkeys(BANDWIDTHS, np.zeros(1))
    each = [_describe(skeleton_of(graphs, i)) if nodes else nothing for i, nodes in enumerate(graphs.node_counts)]
    return {name: [described[name] for described in each] for name in BANDWIDTHS}


def _squared_mmd(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray], bandwidth: float) -> float:
    """The biased estimate, with a Gaussian kernel of the total variation distance."""
    width = max(map(len, (*ours, *theirs)))
    x, y = (np.stack([np.pad(row, (0, width - len(row))) for row in rows]) for rows in (ours, theirs))

    def mean_kernel(a: np.ndarray, b: np.ndarray) -> float:
        return float(np.exp(-np.square(cdist(a, b, "cityblock") / 2 / bandwidth) / 2).mean())

    return mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y)


def squared_mmds(ours: Statistics, theirs: Statistics) -> dict[str, float]:
    return {name: _squared_mmd(ours[name], theirs[name], bandwidth) for name, bandwidth in BANDWIDTHS.items()}

"""Positional encodings from a graph's eigenvectors, and the gaps on which their stability rests."""

from functools import lru_cache

import numpy as np
from scipy.special import expit

from graphgpt.graphons.operators import Operator
from graphgpt.options import EncodingOptions


@lru_cache(maxsize=32)
def _probes(nodes: int, count: int) -> np.ndarray:
    probes = np.random.default_rng(0).normal(size=(nodes, count))
    return probes * nodes**0.5 / np.linalg.norm(probes, axis=0)


def encode_eigenpairs(values: np.ndarray, vectors: np.ndarray, options: EncodingOptions) -> np.ndarray:
    if options.pe == "eig":
        return np.pad(len(vectors) ** 0.5 * vectors, ((0, 0), (0, options.k - len(values)))).astype(np.float32)
    gains = expit(options.spe_alpha * (values - options.spe_tau)) if options.pe == "spe" else 1
    return (vectors * gains @ (vectors.T @ _probes(len(vectors), options.m))).astype(np.float32)


def encode(graph: Operator, options: EncodingOptions) -> np.ndarray:
    return encode_eigenpairs(*graph.eigenpairs(options.k, options.ordering), options)


def eigengaps(graph: Operator, options: EncodingOptions) -> tuple[float, float]:
    """The smallest of the first k gaps, and the k-th."""
    gaps = np.abs(np.diff(graph.eigenpairs(options.k + 1, options.ordering)[0]))
    return (float(gaps.min()), float(gaps[-1])) if len(gaps) else (0.0, 0.0)

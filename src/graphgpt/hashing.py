"""Counter-based random numbers: a draw is a pure function of its key, whatever else is in the batch."""

import numpy as np

from graphgpt.jit import inlined, kernel

# Made once, since uncompiled each would cost more than the operation that uses it.
_GAMMA, _FIRST_FACTOR, _SECOND_FACTOR = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_1, _11, _27, _30, _31, _32 = map(np.uint64, (1, 11, 27, 30, 31, 32))


@inlined
def mix(key: np.uint64, counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator seeded with `key`."""
    z = np.uint64(key) + (np.uint64(counter) + _1) * _GAMMA
    z = (z ^ (z >> _30)) * _FIRST_FACTOR
    z = (z ^ (z >> _27)) * _SECOND_FACTOR
    return z ^ (z >> _31)


@inlined
def below(key: np.uint64, counter: int, limit: int) -> np.int64:
    """A whole number in [0, limit), for limits under 2**32."""
    return np.int64(((mix(key, counter) >> _32) * np.uint64(limit)) >> _32)


@inlined
def uniform(key: np.uint64, counter: int) -> float:
    return float(mix(key, counter) >> _11) / 2.0**53


# Each use of an example's key has its own stream, so that the draws are independent.
EDGE_ORDER, NODE_ORDER, INDICES, MASK_RATIO, MASK_CELLS, NEIGHBOURS, NEGATIVES, ENDS = range(8)
SECOND_VIEW, ITEMS, NOISE, SHOWN_SHARE, SHOWN_ATOMS, SOURCE_NODE = range(8, 14)
PERTURBATION, NOISE_LEVEL, SELF_CONDITIONING = range(14, 17)


@kernel
def _mix_pairs(keys: np.ndarray, counters: np.ndarray) -> np.ndarray:
    mixed = np.empty(len(keys), np.uint64)
    for i in range(len(keys)):
        mixed[i] = mix(mix(keys[i], 0), counters[i])
    return mixed


def derive_keys(keys: np.ndarray | int, counters: np.ndarray | int) -> np.ndarray:
    """A fresh key for each pair of key and counter. Either may be one number."""
    pairs = np.empty((2, np.broadcast(keys, counters).size), np.uint64)
    pairs[0], pairs[1] = np.asarray(keys), np.asarray(counters)  # as arrays, negative numbers wrap around
    return _mix_pairs(pairs[0], pairs[1])


def item_keys(keys: np.ndarray, ptr: np.ndarray) -> np.ndarray:
    """A key for each item of the spans `ptr`, from its span's key and its place in that span."""
    counts = np.diff(ptr)
    return derive_keys(derive_keys(keys, ITEMS).repeat(counts), np.arange(ptr[-1]) - ptr[:-1].repeat(counts))


def uniforms(keys: np.ndarray, counters: np.ndarray | int) -> np.ndarray:
    """A number in [0, 1) for each pair of key and counter."""
    return (derive_keys(keys, counters) >> _11) / 2.0**53


def normals(keys: np.ndarray, count: int) -> np.ndarray:
    """For each key, `count` standard normal numbers, by the Box-Muller transform."""
    draws = uniforms(keys.repeat(2 * count), np.tile(np.arange(2 * count), len(keys))).reshape(-1, count, 2)
    return np.sqrt(-2 * np.log1p(-draws[..., 0])) * np.cos(2 * np.pi * draws[..., 1])


@kernel
def _hash_spans(words: np.ndarray, ptr: np.ndarray, hashes: np.ndarray) -> None:
    for span in range(len(hashes)):
        state = mix(hashes[span], ptr[span + 1] - ptr[span])
        for i in range(ptr[span], ptr[span + 1]):
            state = mix(state, words[i])
        hashes[span] = state


def hash_spans(matrix: np.ndarray, ptr: np.ndarray, hashes: np.ndarray) -> None:
    """Folds rows `ptr[i]:ptr[i + 1]` of a matrix into `hashes[i]`, whatever integer type holds them."""
    words = matrix.view(np.int32) if matrix.dtype == np.float32 else matrix
    _hash_spans(words.astype(np.int64).ravel(), ptr * matrix.shape[1], hashes)


def row_keys(*matrices: np.ndarray) -> np.ndarray:
    """Equal for equal rows of these matrices, laid side by side."""
    keys = np.zeros(len(matrices[0]), np.uint64)
    for matrix in matrices:
        hash_spans(matrix, np.arange(len(keys) + 1), keys)
    return keys


@kernel
def shuffled_positions(positions: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The items at these places of an endless series of shuffles of `range(count)`.

    A Feistel network permutes a power of four, and is applied until the result is in range. Unlike a stored
    permutation, it needs no memory and can start anywhere.
    """
    half = 1
    while 4**half < count:
        half += 1
    items = np.empty(len(positions), np.int64)
    for i in range(len(positions)):
        key, item = mix(np.uint64(seed), positions[i] // count), positions[i] % count
        while True:
            left, right = item >> half, item & ((1 << half) - 1)
            for turn in range(6):
                left, right = right, left ^ below(mix(key, turn), right, 1 << half)
            item = left << half | right
            if item < count:
                break
        items[i] = item
    return items

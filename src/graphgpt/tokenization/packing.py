"""Sequences of many lengths into lines of a few widths. No sequence is cut, and an outlier widens only its line."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphgpt.data.graphs import offsets, owners
from graphgpt.jit import helper, kernel

Blocks = tuple[tuple[int, int], ...]  # (lines, width) of each run of equally wide lines
_ATTENTION_PARITY = 600  # the width at which a small model's attention costs a CPU as much as its other work


class Packing(NamedTuple):
    blocks: Blocks
    place: np.ndarray  # where each row of the sequences goes, with all lines laid end to end
    position: np.ndarray  # for each place, its row's number within its sequence; 0 for padding

    def spread(self, rows: np.ndarray, padding: float = 0) -> np.ndarray:
        """Values given for each row of the sequences, at their places."""
        packed = np.full((len(self.position), *rows.shape[1:]), padding, rows.dtype)
        packed[self.place] = rows
        return packed


@helper
def _next_length(left: np.ndarray, space: int) -> int:
    """A length that fills the space alone or with one other; else the longest that leaves room for two more."""
    space = min(space, 2 * len(left))
    longest = shortest = 0
    for length in range(min(space, len(left) - 1), 0, -1):
        rest = space - length
        if left[length]:
            if rest == 0 or (rest < len(left) and left[rest] > (rest == length)):
                return length
            longest, shortest = max(longest, length), length
    for length in range(min(space - 2 * shortest, longest), 0, -1):
        if left[length]:
            return length
    return longest


@kernel
def _fill_lines(
    by_length: np.ndarray, first_of_length: np.ndarray, left: np.ndarray, narrowest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sequence's line and offset in it, and the lines' widths, widest first. Uses up the counts in `left`."""
    count = len(by_length)
    line, offset, widths = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    lines = 0
    for longest in range(len(left) - 1, 0, -1):
        while left[longest]:
            width, used, length = narrowest, 0, longest
            while width < longest:
                width *= 2
            while length:
                left[length] -= 1
                sequence = by_length[first_of_length[length] + left[length]]
                line[sequence], offset[sequence] = lines, used
                used += length
                length = _next_length(left, width - used)
            widths[lines] = width
            lines += 1
    return line, offset, widths[:lines]


def _rounded(lines: int) -> int:
    """The next number with at most four significant bits: few shapes occur, and under an eighth is padding."""
    unit = 1 << max(lines.bit_length() - 4, 0)
    return -(-lines // unit) * unit


def _cost(widths: np.ndarray) -> float:
    return float((widths * (1 + widths / _ATTENTION_PARITY)).sum())


def pack(ptr: np.ndarray, choices: Sequence[int], static: bool = False) -> Packing:
    """Packs the sequences `ptr` into lines of the cheapest of these widths, or a power of two times that.

    With `static`, empty lines are added so that successive batches have the same few shapes.
    """
    lengths = np.diff(ptr)
    by_length, counts = np.argsort(lengths, kind="stable"), np.bincount(lengths)
    first_of_length = offsets(counts)
    fillings = (_fill_lines(by_length, first_of_length, counts.copy(), width) for width in choices)
    line, offset, widths = min(fillings, key=lambda filling: _cost(filling[2]))
    line_starts, blocks, total = [], [], 0
    for width in np.unique(widths)[::-1].tolist():
        lines = int((widths == width).sum())
        line_starts.append(total + width * np.arange(lines))
        blocks.append((_rounded(lines) if static else lines, width))
        total += blocks[-1][0] * width
    sequence = owners(ptr)
    number = np.arange(ptr[-1]) - ptr[sequence]
    place = (np.concatenate(line_starts)[line] + offset)[sequence] + number
    position = np.zeros(total, np.int64)
    position[place] = number
    return Packing(tuple(blocks), place, position)

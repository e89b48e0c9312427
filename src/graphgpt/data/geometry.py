"""Coordinates in a frame that a molecule carries with it, so that its place and orientation make no difference."""

import numpy as np

from graphgpt.jit import kernel

_OFF_THE_AXIS = 0.1  # angstroms; an atom nearer than this would fix a direction by its rounding errors


@kernel
def _next_axis(points: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Towards the first point that these axes do not span; zero if there is none."""
    for point in points:
        rest = point.copy()
        for axis in axes:
            rest -= (point * axis).sum() * axis
        length = np.sqrt((rest * rest).sum())
        if length > _OFF_THE_AXIS:
            return rest / length
    return np.zeros(3)


@kernel
def in_own_frames(positions: np.ndarray, node_ptr: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each graph's first node in `order` is at the origin, its second on +z, and the next off that axis at x = 0.

    The frame is right-handed, so mirror images stay apart.
    """
    placed = np.empty((len(positions), 3), np.float32)
    for graph in range(len(node_ptr) - 1):
        nodes = order[node_ptr[graph] : node_ptr[graph + 1]]
        points, axes = positions[nodes].astype(np.float64) - positions[nodes[0]], np.zeros((3, 3))
        axes[2] = _next_axis(points, axes)
        axes[1] = _next_axis(points, axes)
        axes[0] = np.cross(axes[1], axes[2])
        for i, node in enumerate(nodes):
            placed[node] = (axes * points[i]).sum(axis=1)
    return placed

"""Coordinates in a frame that a molecule carries with it, so that its place and orientation make no difference."""

import numpy as np

from graphgpt.data.graphs import owners

_OFF_THE_AXIS = 0.1  # angstroms; an atom nearer than this would fix a direction by its rounding errors


def _towards_first(points: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """At each point, the direction of its graph's first one that is not at the origin; zero if there is none."""
    lengths, directions = np.linalg.norm(points, axis=1), np.zeros((owner.max(initial=0) + 1, 3))
    away = np.flatnonzero(lengths > _OFF_THE_AXIS)
    firsts = away[np.diff(owner[away], prepend=-1) > 0]
    directions[owner[firsts]] = points[firsts] / lengths[firsts, None]
    return directions[owner]


def in_own_frames(positions: np.ndarray, node_ptr: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each graph's first node in `order` is at the origin, its second on +z, and the next off that axis at x = 0.

    The frame is right-handed, so mirror images stay apart.
    """
    owner, placed = owners(node_ptr), np.empty((len(positions), 3), np.float32)
    points = positions[order].astype(np.float64) - positions[order[node_ptr[owner]]]
    z = _towards_first(points, owner)
    y = _towards_first(points - np.vecdot(points, z)[:, None] * z, owner)
    placed[order] = np.column_stack([np.vecdot(points, axis) for axis in (np.cross(y, z), y, z)])
    return placed

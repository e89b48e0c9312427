"""Named attribute values to a schema and its matrices."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from graphgpt.data.records import fold
from graphgpt.data.schema import LEVELS, Column, Level, Schema
from graphgpt.errors import InputError

MAX_DISCRETE_WIDTH = 64  # a wider integer vector is a bag of words or a fingerprint, not 64 categories
NUMBER_KINDS = "biuf"

Matrices = dict[Level, np.ndarray]
Attribute = tuple[Column, np.ndarray]


def is_label(name: str) -> bool:
    return fold(name) in ("label", "y", "class")


def is_outcome(name: str) -> bool:
    """Whether a node's attribute is what a model learns or is judged by, and so must not be its input."""
    return is_label(name) or fold(name) == "split"


def are_names(distinct: int, rows: int) -> bool:
    """Whether so many different texts name their rows rather than sort them into kinds."""
    return distinct > 5 and (distinct == rows or distinct > max(20, rows // 2))


def to_matrix(level: Level, name: str, values: Sequence[Any]) -> np.ndarray:
    """Python values, with `None` for a missing one, as a matrix of integers, floats or text."""
    types = set(map(type, values))
    present = types - {type(None)}
    if all(issubclass(kind, Integral | np.bool_) for kind in types):
        with suppress(OverflowError):  # such numbers are names
            return np.array(values, np.int64)[:, None]
    elif all(issubclass(kind, Real) for kind in present) and not all(issubclass(kind, Integral) for kind in present):
        with suppress(OverflowError):
            return np.array([np.nan if value is None else value for value in values], np.float32)[:, None]
    elif any(isinstance(value, list | tuple) or getattr(value, "ndim", 0) for value in values):
        with suppress(TypeError, ValueError):
            matrix = np.stack([np.asarray(value).ravel() for value in values])
            if matrix.dtype.kind in NUMBER_KINDS:
                return matrix
        raise InputError(f"The {level} attribute {name!r} must be as many numbers on every {level}.")
    return text_matrix(["" if value is None else str(value) for value in values])


def text_matrix(texts: Sequence[str]) -> np.ndarray:
    """Of objects, because NumPy's own strings would all be as wide as the longest."""
    return np.array(texts, object)[:, None]


def assemble(fields: Sequence[tuple[Level, str, np.ndarray]]) -> tuple[Schema, Matrices, Matrices]:
    """The schema of some named matrices, and each level's discrete and real attributes side by side."""
    parts: list[Attribute] = []
    for level, name, matrix in fields:
        width = matrix.shape[1]
        if matrix.dtype.kind == "f" or width > MAX_DISCRETE_WIDTH:
            parts.append((Column(level, name, real=True, width=width), matrix.astype(np.float32)))
        elif matrix.dtype.kind in "iub":
            names = [name] if width == 1 else [f"{name}{i}" for i in range(width)]
            parts += [(Column(level, n), matrix[:, [i]].astype(np.int64)) for i, n in enumerate(names)]
        else:
            texts = matrix[:, 0].tolist()
            codes = {text: code for code, text in enumerate(sorted(set(texts)))}
            coded = np.array([codes[text] for text in texts], np.int64)[:, None]
            parts.append((Column(level, name, categories=tuple(codes)), coded))
    return side_by_side(parts)


def side_by_side(parts: Sequence[Attribute]) -> tuple[Schema, Matrices, Matrices]:
    """The schema of some attributes, and each level's discrete and real matrix."""

    def stacked(real: bool) -> Matrices:
        chosen = {level: [m for c, m in parts if c.level == level and c.real == real] for level in LEVELS}
        return {level: np.hstack(matrices) for level, matrices in chosen.items() if matrices}

    return Schema(tuple(column for column, _ in parts)), stacked(False), stacked(True)

"""Real numbers as discrete attributes: a sign, a power of ten and a fixed number of digits."""

import numpy as np

from graphgpt.data.schema import Column

_SIGNS = ("+", "-", "nan", "+inf", "-inf")
_POWERS = range(-45, 39)  # all that float32 has


def digit_columns(column: Column, digits: int) -> list[Column]:
    parts = {"sign": _SIGNS, "power": _POWERS, **{f"digit{i + 1}": range(10) for i in range(digits)}}
    names = [column.name] if column.width == 1 else [f"{column.name}{i}" for i in range(column.width)]
    return [
        Column(column.level, f"{name}.{part}", categories=tuple(map(str, values)))
        for name in names
        for part, values in parts.items()
    ]


def spell(values: np.ndarray, digits: int) -> np.ndarray:
    """The codes of `digit_columns` for a matrix of numbers."""
    sign = np.select([np.isnan(values), values == np.inf, values == -np.inf, values < 0], [2, 3, 4, 1], 0)
    size = np.where(np.isfinite(values), np.abs(values), 0).astype(np.float64)
    power = np.floor(np.log10(np.where(size > 0, size, 1)))
    power += np.rint(size / 10 ** (power - digits + 1)) >= 10**digits  # 9.9996 rounds to 1.000e1
    mantissa = np.rint(size / 10 ** (power - digits + 1)).astype(np.int64)
    figures = [mantissa // 10**place % 10 for place in reversed(range(digits))]
    codes = np.stack([sign, power.astype(np.int64) - _POWERS.start, *figures], axis=-1)
    return codes.reshape(len(values), values.shape[1] * (2 + digits))


def read(codes: np.ndarray, digits: int) -> np.ndarray:
    """The numbers that `spell` wrote."""
    codes = codes.reshape(len(codes), codes.shape[1] // (2 + digits), 2 + digits)
    mantissa = codes[..., 2:] @ 10 ** np.arange(digits)[::-1]
    size = np.minimum(mantissa * 10.0 ** (codes[..., 1] + _POWERS.start - digits + 1), np.finfo(np.float32).max)
    return np.choose(codes[..., 0], [size, -size, np.nan, np.inf, -np.inf], mode="clip").astype(np.float32)

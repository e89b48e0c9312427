"""The frame of a MATLAB file, checked before SciPy reads it. SciPy trusts every tag, and crashes on a wrong one."""

import struct
import zlib
from collections.abc import Iterator
from math import prod
from pathlib import Path

from graphgpt.data.readers.limits import MAX_ARRAY_BYTES, check_count

_HEADER, _TAG = 128, 8  # bytes
# The types of elements.
_MATRIX, _COMPRESSED = 14, 15
_PLAIN = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
# The classes of matrices. The others hold numbers or text.
_SPARSE, _OPAQUE = 5, 17
_CONTAINERS = {1, 2, 3, 16, _OPAQUE}
_IS_COMPLEX = 0x800


def _elements(content: memoryview, order: str, padding: int) -> Iterator[tuple[int, memoryview]]:
    """The type and the body of each."""
    while content:
        kind, size = struct.unpack_from(order + "II", content)
        start, stop = _TAG, _TAG + size + -size % padding
        if kind >> 16:  # a small element lies within its tag
            kind, size, start, stop = kind & 0xFFFF, kind >> 16, _TAG // 2, _TAG
        if start + size > min(stop, len(content)):
            raise ValueError("a variable is cut short")
        yield kind, content[start : start + size]
        content = content[stop:]


def _check_matrix(body: memoryview, order: str) -> None:
    elements = list(_elements(body, order, _TAG))
    if not elements:
        return
    flags, _ = struct.unpack(order + "II", elements[0][1])
    kind = flags & 0xFF
    if kind not in _CONTAINERS:  # flags, shape, name and values; a sparse one has rows and columns too
        needed = 4 + 2 * (kind == _SPARSE) + bool(flags & _IS_COMPLEX)
        if len(elements) < needed or any(own not in _PLAIN for own, _ in elements):
            raise ValueError("a matrix lacks its values")
    if kind not in (_SPARSE, _OPAQUE):
        shape = [length for (length,) in struct.iter_unpack(order + "I", elements[1][1])]
        if prod(shape) > len(body):
            raise ValueError(f"a matrix of shape {shape} has only {len(body):,} bytes")
    for own, inner in elements:
        if own == _MATRIX:
            _check_matrix(inner, order)


def _unpacked_size(compressed: memoryview, order: str) -> int:
    return struct.unpack(order + "II", zlib.decompressobj().decompress(compressed, _TAG))[1]


def check_frame(path: Path, content: bytes) -> None:
    """For the formats 5 to 7. What is malformed raises some error other than `InputError`."""
    order = "<" if content[_HEADER - 2 : _HEADER] == b"IM" else ">"
    variables = list(_elements(memoryview(content)[_HEADER:], order, 1))
    sizes = [_unpacked_size(body, order) if kind == _COMPRESSED else len(body) for kind, body in variables]
    check_count(path, sum(sizes), MAX_ARRAY_BYTES, "bytes unpacked", "Save the matrix alone, and as a sparse one.")
    for (kind, body), size in zip(variables, sizes, strict=True):
        if kind == _COMPRESSED:
            body = memoryview(zlib.decompressobj().decompress(body, _TAG + size))[_TAG:]
        _check_matrix(body, order)

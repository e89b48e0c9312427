"""graph6 and sparse6: a graph on each line. NetworkX decodes them too, but a hundred times as slowly."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphgpt.data.graphs import Graphs, offsets, owners
from graphgpt.data.readers.limits import MAX_NODES, check_count, check_graphs
from graphgpt.data.readers.text import read_text
from graphgpt.data.records import Records
from graphgpt.data.schema import Schema
from graphgpt.data.splits import PARTS
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted
from graphgpt.jit import inlined, kernel

_ZERO = ord("?")  # each character from here to `~` holds six bits
_LINE = re.compile(r"(?:>>graph6<<|>>sparse6<<)?(:?)(~~[?-~]{6}|~[?-}][?-~]{2}|[?-}])([?-~]*)")


class _Code(NamedTuple):
    is_sparse: bool
    nodes: int
    edges: str


def _parse(line: str) -> _Code | None:
    if not (match := _LINE.fullmatch(line)):
        return None
    colon, size, edges = match.groups()
    nodes = 0
    for character in size.removeprefix("~").removeprefix("~"):
        nodes = nodes << 6 | ord(character) - _ZERO
    pairs = nodes * (nodes - 1) // 2
    return _Code(bool(colon), nodes, edges) if colon or len(edges) == (pairs + 5) // 6 else None


@inlined
def _bit(text: np.ndarray, place: int) -> int:
    return (text[place // 6] - _ZERO) >> (5 - place % 6) & 1


@inlined
def _add(edges: np.ndarray, count: int, u: int, v: int) -> int:
    if count < len(edges):
        edges[count, 0], edges[count, 1] = u, v
    return count + 1


@kernel
def _decode_dense(text: np.ndarray, nodes: int, edges: np.ndarray, count: int) -> int:
    """A bit for each pair of nodes."""
    for v in range(nodes):
        for u in range(v):
            if _bit(text, v * (v - 1) // 2 + u):
                count = _add(edges, count, u, v)
    return count


@kernel
def _decode_sparse(text: np.ndarray, nodes: int, edges: np.ndarray, count: int) -> int:
    """Each step is a bit that moves `v` on, and a node: an earlier one is a neighbour, and a later one the new `v`."""
    width, v = 1, 0
    while 1 << width < nodes:
        width += 1
    for start in range(0, 6 * len(text) - width, 1 + width):
        v, u = v + _bit(text, start), 0
        for place in range(start + 1, start + 1 + width):
            u = 2 * u + _bit(text, place)
        if max(u, v) >= nodes:  # padding
            break
        if u > v:
            v = u
        else:
            count = _add(edges, count, u, v)
    return count


@kernel
def _decode(
    text: np.ndarray, ptr: np.ndarray, is_sparse: np.ndarray, nodes: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Writes the edges for which there is room, and returns the graphs' offsets."""
    edge_ptr = np.zeros(len(ptr), np.int64)
    for graph in range(len(nodes)):
        own = text[ptr[graph] : ptr[graph + 1]]
        if is_sparse[graph]:
            edge_ptr[graph + 1] = _decode_sparse(own, nodes[graph], edges, edge_ptr[graph])
        else:
            edge_ptr[graph + 1] = _decode_dense(own, nodes[graph], edges, edge_ptr[graph])
    return edge_ptr


def _graphs(origin: str, codes: list[_Code]) -> Graphs:
    is_sparse, nodes, texts = zip(*codes, strict=True)
    text = np.frombuffer("".join(texts).encode(), np.uint8)
    lines = text, offsets(list(map(len, texts))), np.array(is_sparse), np.array(nodes)
    edge_ptr = _decode(*lines, np.empty((0, 2), np.int32))
    check_graphs(origin, nodes, edge_ptr[-1])
    edges = np.empty((edge_ptr[-1], 2), np.int32)
    _decode(*lines, edges)
    # In NetworkX's order, so that a graph gives the same store from a file and from Python.
    order = np.argsort(offsets(nodes)[owners(edge_ptr)] + edges[:, 0], kind="stable")
    return Graphs.build(Schema(), nodes, np.diff(edge_ptr), edges[order])


def read_graph6(origin: str, files: Mapping[Path, str | None]) -> GraphStore:
    """The graphs of these files, each of which may be a part of the split."""
    lines: list[str] = []
    codes, numbers, splits, errors = [], [], [], {}
    for file, part in files.items():
        for number, line in enumerate(map(str.strip, read_text(file).split("\n")), 1):
            if not line:
                continue
            if code := _parse(line):
                check_count(f"{file.name}, line {number}", code.nodes, MAX_NODES, "nodes")
                codes.append(code)
            else:
                errors[len(lines)] = f"{quoted(line)} in {file.name} is not graph6 or sparse6"
            lines.append(line)
            numbers.append(number)
            splits += [part] if part else []
    if not codes:
        raise InputError(f"{origin}, line {numbers[0]}: {errors[0]}." if errors else f"{origin} is empty.")
    table = pa.table({"graph6": lines} | ({"split": splits} if splits else {}))
    source_rows = np.delete(np.arange(len(lines)), list(errors))
    parts = np.array([PARTS[part] for part in splits], np.int8)[source_rows] if splits else None
    records = Records(origin, table, np.array(numbers), "line")
    return GraphStore(_graphs(origin, codes), records, source_rows, errors, parts=parts)

"""How large a dataset may be. Readers check what a file declares before they make room for it."""

import zipfile
from collections.abc import Iterable, Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphgpt.errors import InputError

MAX_NODES = 50_000_000  # in one graph; ogbl-citation2 has 2.9 million
MAX_TOTAL_NODES = 250_000_000  # in a collection; PCQM4Mv2 has 53 million
MAX_EDGES = 500_000_000  # in a graph or a collection; ogbn-products has 62 million
MAX_ARRAY_BYTES = 4 * 2**30  # the features of ogbl-citation2 take 1.4 GiB
MAX_UNPACKED_BYTES = 32 * 2**30  # of a download, a zip or a pickle
MAX_ATTRIBUTE_NAMES = 4096  # where each node or edge names its own, and every name becomes a whole column
MAX_CIRCUIT_SIZE = 5_000_000  # devices, instances and pins of one netlist, whose subcircuits multiply
MAX_SUBCIRCUIT_DEPTH = 100


def check_count(where: object, count: int, limit: int, unit: str, fix: str = "Use a part of the data.") -> None:
    if count > limit:
        raise InputError(f"{where} has {count:,} {unit}, and the limit is {limit:,}. {fix}")


def check_graphs(where: object, node_counts: Iterable[int], edges: int = 0) -> None:
    counts = np.asarray(node_counts)
    check_count(where, int(counts.max(initial=0)), MAX_NODES, "nodes in one graph")
    check_count(where, int(counts.sum()), MAX_TOTAL_NODES, "nodes")
    check_count(where, edges, MAX_EDGES, "edges")


def check_array(where: object, shape: Iterable[int], dtype: DTypeLike) -> None:
    size = prod(map(int, shape)) * np.dtype(dtype).itemsize
    check_count(where, size, MAX_ARRAY_BYTES, "bytes of numbers", "Use fewer rows or columns.")


def check_archive(where: object, archive: zipfile.ZipFile) -> None:
    """`zipfile` unpacks no more of a member than it declares."""
    check_count(where, sum(member.file_size for member in archive.infolist()), MAX_UNPACKED_BYTES, "bytes unpacked")


def check_attribute_names(where: object, rows: Iterable[Mapping[Any, Any]]) -> None:
    names = set[Any]().union(*rows)
    check_count(where, len(names), MAX_ATTRIBUTE_NAMES, "differently named attributes", "Keep those that are inputs.")

"""Erdős-Rényi graphs, from which a model learns structure alone."""

import numpy as np
import pyarrow as pa

from graphgpt.data.graphs import Graphs, offsets
from graphgpt.data.records import Records
from graphgpt.data.schema import Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError

DEFAULT_COUNT = 100_000
MAX_COUNT = 10_000_000
_FEWEST_NODES, _MOST_NODES = 4, 100
_DENSITIES = 0.01, 0.15
_CHUNK = 2048


def _draw(chunk: int) -> Graphs:
    rng = np.random.default_rng(chunk)
    nodes, density = rng.integers(_FEWEST_NODES, _MOST_NODES + 1, _CHUNK), rng.uniform(*_DENSITIES, _CHUNK)
    # In this order, the pairs of n nodes are the first n (n - 1) / 2.
    pairs = np.column_stack(np.tril_indices(_MOST_NODES, -1)).astype(np.uint8)
    counts = nodes * (nodes - 1) // 2
    ptr = offsets(counts)
    chosen = np.flatnonzero(rng.random(ptr[-1], np.float32) < np.repeat(density.astype(np.float32), counts))
    edge_counts = np.diff(np.searchsorted(chosen, ptr))
    return Graphs.build(Schema(), nodes, edge_counts, pairs[chosen - np.repeat(ptr[:-1], edge_counts)])


def random_graphs(name: str) -> GraphStore:
    """`random-graphs` or `random-graphs:COUNT`. A smaller set is the start of a larger one."""
    written = name.partition(":")[2].replace(",", "").replace("_", "") if ":" in name else str(DEFAULT_COUNT)
    if not written.isdecimal() or not 1 <= (count := int(written)) <= MAX_COUNT:
        raise InputError(f"{name} needs a count from 1 to {MAX_COUNT:,}, as in random-graphs:5000.")
    chunks = [_draw(start // _CHUNK).take(np.arange(min(_CHUNK, count - start))) for start in range(0, count, _CHUNK)]
    rows = np.arange(count)
    return GraphStore(Graphs.concatenate(chunks), Records(name, pa.table({"graph": rows}), rows, "graph"), rows)

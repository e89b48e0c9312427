"""graph6 and sparse6: a graph on each line."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np

from graphgpt.data.readers.networkx_graphs import read_networkx
from graphgpt.data.readers.text import read_lines
from graphgpt.data.records import Records
from graphgpt.data.splits import PARTS
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted


def _parse(line: str) -> nx.Graph:
    code = line.removeprefix(">>graph6<<").removeprefix(">>sparse6<<").encode()
    if min(code.removeprefix(b":")) < ord("?"):  # NetworkX would make a graph of it
        raise ValueError("a character is not of the format")
    return nx.from_sparse6_bytes(code) if code.startswith(b":") else nx.from_graph6_bytes(code)


def read_graph6(origin: str, files: Mapping[Path, str | None]) -> GraphStore:
    """The graphs of these files, each of which may be a part of the split."""
    rows: list[dict[str, str]] = []
    graphs, numbers, errors = [], [], {}
    for file, part in files.items():
        for number, line in enumerate(map(str.strip, read_lines(file).split("\n")), 1):
            if not line:
                continue
            try:
                graphs.append(_parse(line))
            except (nx.NetworkXError, ValueError, IndexError):
                errors[len(rows)] = f"{quoted(line)} in {file.name} is not graph6 or sparse6"
            rows.append({"graph6": line} | ({"split": part} if part else {}))
            numbers.append(number)
    records = replace(Records.from_dicts(origin, rows, "line", 1), numbers=np.array(numbers))
    if not graphs:
        raise InputError(f"{origin}, {records.place(0)}: {errors[0]}." if errors else f"{origin} is empty.")
    source_rows = np.delete(np.arange(len(rows)), list(errors))
    parts = np.array([PARTS[rows[row]["split"]] for row in source_rows], np.int8) if "split" in rows[0] else None
    return GraphStore(read_networkx(graphs).graphs, records, source_rows, errors, parts=parts)

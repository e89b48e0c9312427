"""The held-out edges of OGB's link datasets, in the form of `GraphStore.of_large_graph`."""

from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import warn
from graphgpt.data.graphs import Graphs
from graphgpt.data.links import HELD_OUT, all_links, is_among, link_codes
from graphgpt.data.readers.public.matrices import RESTORE, check_indices
from graphgpt.data.readers.public.pickles import arrays_in, read_torch_pickle
from graphgpt.errors import InputError

# OGB's three forms: the arrays that make up the edges, and those of the negatives with our names for them.
_FORMS = (
    (("edge",), {"edge_neg": "negatives"}),
    (("source_node", "target_node"), {"target_node_neg": "tails"}),
    (("head", "tail", "relation"), {"head_neg": "heads", "tail_neg": "tails"}),
)


def _load(folder: Path, part: str) -> tuple[str, Any]:
    """A part's place, for messages, and its arrays."""
    if (path := folder / "split_dict.pt").is_file():
        content = read_torch_pickle(path)
        return f"{path}, {part}", content.get(part) if isinstance(content, dict) else None
    path = next(folder.glob(f"{part}.pt.gz"), folder / f"{part}.pt")
    return str(path), read_torch_pickle(path)


def _read_part(folder: Path, part: str, nodes: int, relations: int) -> dict[str, np.ndarray]:
    where, content = _load(folder, part)
    ends, negatives = next((f for f in _FORMS if isinstance(content, dict) and f[0][0] in content), _FORMS[0])
    names = (*ends, *negatives)
    arrays = dict(zip(names, arrays_in(where, content, *names), strict=True))
    edges = len(arrays[ends[0]])
    for name, array in arrays.items():
        if name in ("edge", "edge_neg"):
            fits = array.shape[1:] == (2,)
        else:
            fits = len(array) == edges and array.ndim == (2 if name in negatives else 1)
        if not fits:
            raise InputError(f"{where}: {name} has the wrong shape, {array.shape}, for {edges:,} edges. {RESTORE}")
        count, unit = (relations, "relation") if name == "relation" else (nodes, "node")
        check_indices(f"{where}, {name}", array, count, unit)
    links = {f"{part}_{ours}": arrays[theirs].astype(np.int32) for theirs, ours in negatives.items()}
    return {part: np.column_stack([arrays[name] for name in ends]).astype(np.int32), **links}


def read_links(folder: Path, nodes: int, relations: int) -> dict[str, np.ndarray]:
    return {name: array for part in HELD_OUT for name, array in _read_part(folder, part, nodes, relations).items()}


def _is_held_out(codes: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    ordered = np.sort(codes)  # among millions, searching in order is many times as fast
    return np.isin(codes, ordered[is_among(ordered, held_out)])


def without_held_out(graph: Graphs, links: dict[str, np.ndarray], origin: str) -> Graphs:
    """Also drops the opposite of a held-out arc, which would give it away, except in a knowledge graph."""
    nodes, training = int(graph.node_ptr[1]), all_links(graph)
    if any(links[part].shape[1] != training.shape[1] for part in HELD_OUT):
        raise InputError(f"{origin}: the edges in raw/ have relations, and those in split/ do not. {RESTORE}")
    codes = np.sort(np.concatenate([[-1], *(link_codes(links[part], nodes) for part in HELD_OUT)]))
    pieces = np.array_split(training, 1 + len(training) // 2**22)
    kept = ~np.concatenate([_is_held_out(link_codes(piece, nodes), codes) for piece in pieces])
    if kept.all():
        return graph
    warn(f"{origin}: {(~kept).sum():,} training edges are also held out, and are left out of the graph.")
    return graph.with_edges(np.flatnonzero(kept))

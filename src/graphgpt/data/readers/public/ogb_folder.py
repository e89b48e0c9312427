"""What OGB's datasets share: the files of their structure, split and names."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from graphgpt.console import warn
from graphgpt.data.readers.limits import MAX_ARRAY_BYTES, MAX_NODES, check_count, check_graphs
from graphgpt.data.readers.public.matrices import RESTORE, check_indices, parts_of, read_matrix, read_rows, reading
from graphgpt.data.readers.public.pickles import arrays_in, read_torch_pickle
from graphgpt.data.splits import PARTS
from graphgpt.errors import InputError


def raw(root: Path, name: str) -> Path:
    return root / "raw" / f"{name}.csv.gz"


def read_structure(root: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each graph's numbers of nodes and of edges, and the edges, which count nodes within their graph."""
    node_counts = read_rows(raw(root, "num-node-list"), np.uint32, 1, MAX_NODES)[:, 0].astype(np.int64)
    if not len(node_counts):
        raise InputError(f"{raw(root, 'num-node-list')} is empty. {RESTORE}")
    check_graphs(raw(root, "num-node-list"), node_counts)
    edge_counts = read_matrix(raw(root, "num-edge-list"), np.uint32, len(node_counts), 1)[:, 0].astype(np.int64)
    check_graphs(raw(root, "num-edge-list"), [], int(edge_counts.sum()))
    edges = read_matrix(raw(root, "edge"), np.int32, int(edge_counts.sum()), 2)
    limits = node_counts if len(node_counts) == 1 else np.repeat(node_counts, edge_counts)[:, None]
    check_indices(raw(root, "edge"), edges, limits, "node")
    return node_counts, edge_counts, edges


def split_folder(root: Path) -> Path:
    folders = sorted(folder for folder in root.glob("split/[!.]*") if folder.is_dir())
    if len(folders) != 1:
        raise InputError(f"{root / 'split'} must hold one folder, the official split, and holds {len(folders)}.")
    return folders[0]


def read_members(path: Path, *names: str) -> dict[str, np.ndarray]:
    """The lists of a split_dict.pt, keyed as `parts_of` needs them."""
    lists = arrays_in(path, read_torch_pickle(path), *names)
    return {f"{path}, {name}": indices.ravel() for name, indices in zip(names, lists, strict=True)}


def read_parts(root: Path, count: int, unit: str) -> np.ndarray:
    folder = split_folder(root)
    if (folder / "split_dict.pt").is_file():
        return parts_of(read_members(folder / "split_dict.pt", *PARTS), count, unit)
    files = [folder / f"{name}.csv.gz" for name in PARTS]
    return parts_of({str(file): read_rows(file, np.int64, 1, MAX_NODES)[:, 0] for file in files}, count, unit)


def read_columns(path: Path, types: dict[str, pa.DataType]) -> pa.Table:
    """A CSV file with a header, which must have the columns in `types`."""
    batches, size = [], 0
    with reading(path):
        reader = pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types),
        )
        if missing := sorted(set(types) - set(reader.schema.names)):
            raise InputError(f"{path} has no column {missing[0]!r}. {RESTORE}")
        for batch in reader:
            batches.append(batch)
            check_count(path, size := size + batch.nbytes, MAX_ARRAY_BYTES, "bytes or more")
    return pa.Table.from_batches(batches, reader.schema)


def read_mapping(root: Path, pattern: str, rows: int) -> pa.Table | None:
    """A table of mapping/, as text. It only adds names, so a dataset is still read without one that fits."""
    path = min(root.glob(f"mapping/{pattern}.csv.gz"), default=None)
    if path is None:
        return None
    with reading(path):
        names = pyarrow.csv.open_csv(path).schema.names
    table = read_columns(path, dict.fromkeys(names, pa.string()))
    if len(table) != rows:
        warn(f"{path} has {len(table):,} rows instead of {rows:,}, and is not used.")
        return None
    return table

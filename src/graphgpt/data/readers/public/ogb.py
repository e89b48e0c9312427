"""OGB's datasets from their raw files. OGB's own loaders unpickle freely, prompt, and fail on current torch."""

from pathlib import Path

from graphgpt.data.readers.public.ogb_large import read_large_graph
from graphgpt.data.readers.public.ogb_molecules import read_molecules, read_pcqm4m
from graphgpt.data.store import GraphStore

_MARKS = ("raw/num-node-list.csv.gz", "raw/edge.csv.gz", "split_dict.pt")
_READ = ("raw/*.csv.gz", "split/*/*", "split_dict.pt", "mapping/mol.csv.gz", "mapping/*2*.csv.gz")


def ogb_files(root: Path) -> list[Path]:
    if not any((root / mark).is_file() for mark in _MARKS):
        return []
    # The training links are those of raw/, so their copy in split/ is not worth hashing.
    return sorted(
        file for pattern in _READ for file in root.glob(pattern) if file.is_file() and file.name != "train.pt"
    )


def read_ogb(root: Path, origin: str) -> GraphStore:
    """The layout says which kind of dataset this is, so the folder may have any name."""
    if (root / "split_dict.pt").is_file():
        return read_pcqm4m(root, origin)
    if (root / "raw/graph-label.csv.gz").is_file() or (root / "split/scaffold").is_dir():
        return read_molecules(root, origin)
    return read_large_graph(root, origin)

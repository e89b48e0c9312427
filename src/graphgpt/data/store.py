"""A dataset: its graphs, the source rows that they came from, and both on disk."""

import hashlib
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from graphgpt.data.adjacency import Adjacency, build_adjacency
from graphgpt.data.graphs import Graphs
from graphgpt.data.integrity import check_store
from graphgpt.data.records import Records
from graphgpt.data.schema import LEVELS, Schema
from graphgpt.files import atomically, check_format_version, read_json, unless_damaged, write_json

if TYPE_CHECKING:
    from torch_geometric.data import Data

FORMAT_VERSION = 1
MANIFEST = "store.json"


def _narrow(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "iu":
        return array
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    fits = (t for t in (np.uint8, np.int16, np.int32) if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
    return array.astype(next(fits, np.int64), copy=False)


@dataclass(frozen=True, eq=False, repr=False)
class GraphStore:
    """A sequence of graphs: `store[i]` is a PyG `Data`. Source rows that could not be read have no graph.

    A store may instead hold one large graph; see `of_large_graph`. Its records and parts are then its nodes'.
    """

    graphs: Graphs
    records: Records
    source_rows: np.ndarray  # for each graph, its place in `records`
    errors: Mapping[int, str] = field(default_factory=dict)  # why the other records have no graph
    labels: tuple[str, ...] = ()  # the columns that the source itself calls its labels
    parts: np.ndarray | None = None  # the source's own split, for each graph; see `splits.py`
    smiles: pa.Array | None = None  # for each graph; canonical, except in OGB's datasets
    adjacency: Adjacency | None = None  # of a large graph
    links: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of_large_graph(
        cls,
        graph: Graphs,
        nodes: Records,
        *,
        labels: tuple[str, ...] = (),
        parts: np.ndarray | None = None,
        links: Mapping[str, np.ndarray] | None = None,
    ) -> Self:
        """One graph, with a record for each node whose first column is the user's id for it.

        A knowledge graph has directed edges with the discrete attribute `relation`. `links` holds the source's own
        held-out edges, which must not be in `graph`. For each of valid and test:

        - `valid`: a row for each edge, with its two nodes and, in a knowledge graph, its relation's code;
        - `valid_negatives`, optionally: pairs of nodes that all the edges are ranked against;
        - `valid_heads` and `valid_tails`, optionally: for each edge, the nodes that its own are ranked against.
        """
        assert len(graph) == 1 and graph.node_ptr[1] == len(nodes)
        adjacency = build_adjacency(graph.edges, len(nodes))
        return cls(graph, nodes, np.arange(len(nodes)), {}, labels, parts, adjacency=adjacency, links=links or {})

    @property
    def is_large_graph(self) -> bool:
        return self.adjacency is not None

    @property
    def node_ids(self) -> pa.ChunkedArray:
        """The user's id for each node of a large graph."""
        return self.records.text(self.records.names[0])

    def __len__(self) -> int:
        return len(self.graphs)

    def __getitem__(self, index: Any) -> "Data | list[Data]":
        """A graph, or a list of them for a slice, a mask or several numbers."""
        if isinstance(index, slice) or np.ndim(index):
            return [self.graphs.to_pyg(number) for number in np.arange(len(self))[index]]
        return self.graphs.to_pyg(range(len(self))[operator.index(index)])

    def __iter__(self) -> Iterator["Data"]:
        return map(self.graphs.to_pyg, range(len(self)))

    def __repr__(self) -> str:
        kind = "molecules" if self.graphs.schema.is_molecules else "graph" if len(self) == 1 else "graphs"
        nodes, edges = self.graphs.node_ptr[-1], self.graphs.edge_ptr[-1]
        return f"{self.records.origin}: {len(self):,} {kind}, {nodes:,} nodes, {edges:,} edges"

    @cached_property
    def content_hashes(self) -> np.ndarray:
        return self.graphs.content_hashes()

    @cached_property
    def fingerprint(self) -> str:
        """Equal for stores with the same graphs in the same order."""
        if not self.is_large_graph:
            return hashlib.sha256(self.content_hashes.data).hexdigest()
        digest, graph = hashlib.sha256(self.graphs.node_ptr.data), self.graphs
        links = (self.links[name] for name in sorted(self.links))
        for array in graph.edges, graph.directed, *graph.discrete.values(), *graph.real.values(), *links:
            for piece in np.array_split(array, 1 + array.size // 2**22):
                digest.update(piece.astype(np.float32 if array.dtype.kind == "f" else np.int64, order="C").tobytes())
        return digest.hexdigest()

    def as_collection(self) -> "GraphStore":
        """A large graph as the one graph of a collection, whose records are not its nodes."""
        if not self.is_large_graph:
            return self
        origin = self.records.origin
        return GraphStore(self.graphs, Records.from_dicts(origin, [{"name": origin}], "graph", 1), np.arange(1))

    def pieces(self, rows: int) -> Iterator["GraphStore"]:
        """A collection's records with their graphs, that many at a time."""
        if len(self.records) <= rows:
            yield self
            return
        failed = np.sort(np.fromiter(self.errors, np.int64))
        for start in range(0, len(self.records), rows):
            graphs = np.arange(*np.searchsorted(self.source_rows, [start, start + rows]))
            own = failed[slice(*np.searchsorted(failed, [start, start + rows]))].tolist()
            records, errors = self.records.take(slice(start, start + rows)), {r - start: self.errors[r] for r in own}
            yield GraphStore(self.graphs.take(graphs), records, self.source_rows[graphs] - start, errors)

    def save(self, folder: Path, overwrite: bool = False) -> None:
        """Writes a new folder, which appears whole or not at all."""
        graphs = self.graphs
        narrowed = {"edges": graphs.edges} | {f"{level}_discrete": graphs.discrete[level] for level in LEVELS}
        narrowed |= {f"links_{name}": array for name, array in self.links.items()}
        adjacency = self.adjacency._asdict() if self.adjacency else {}
        arrays = {
            **{name: _narrow(array) for name, array in narrowed.items()},
            **{f"{level}_real": graphs.real[level] for level in LEVELS},
            **{name: getattr(graphs, name) for name in ("node_ptr", "edge_ptr", "directed", "positions")},
            **{f"adjacency_{name}": array for name, array in adjacency.items()},
            "source_rows": self.source_rows,
            **({} if self.is_large_graph else {"content_hashes": self.content_hashes}),
            "record_numbers": self.records.numbers,
            **({} if self.parts is None else {"parts": self.parts}),
        }
        tables = {"records": self.records.table}
        if self.smiles is not None:
            tables["smiles"] = pa.table({"smiles": self.smiles})
        manifest = {
            "format_version": FORMAT_VERSION,
            "origin": self.records.origin,
            "unit": self.records.unit,
            "fingerprint": self.fingerprint,
            "labels": self.labels,
            "arrays": list(arrays),
            "tables": list(tables),
            "schema": graphs.schema.to_json(),
            "errors": self.errors,
        }
        with atomically(folder, overwrite) as scratch:
            scratch.mkdir()
            for name, array in arrays.items():
                np.save(scratch / f"{name}.npy", np.ascontiguousarray(array))
            for name, table in tables.items():
                with pa.ipc.new_file(scratch / f"{name}.arrow", table.schema) as writer:
                    writer.write(table)
            write_json(scratch / MANIFEST, manifest)

    @staticmethod
    def files(folder: Path) -> set[Path]:
        """The files that make up a saved store."""
        with unless_damaged(f"The store {folder}", "Delete it yourself."):
            manifest = read_json(folder / MANIFEST)
            names = [f"{name}.npy" for name in manifest["arrays"]] + [f"{name}.arrow" for name in manifest["tables"]]
        return {folder / name for name in (MANIFEST, *names)}

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Maps a saved store into memory, and checks its indices."""
        with unless_damaged(f"The store {folder}", "Delete it and prepare it again."):
            manifest = read_json(folder / MANIFEST)
            check_format_version(folder, manifest.get("format_version"), FORMAT_VERSION)
            store = cls._map(folder, manifest)
            check_store(store)
        return store

    @classmethod
    def _map(cls, folder: Path, manifest: dict[str, Any]) -> Self:
        arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in manifest["arrays"]}
        tables = {
            name: pa.ipc.open_file(pa.memory_map(str(folder / f"{name}.arrow"))).read_all()
            for name in manifest["tables"]
        }
        for table in tables.values():
            table.validate(full=True)
        graphs = Graphs(
            Schema.from_json(manifest["schema"]),
            arrays["node_ptr"],
            arrays["edge_ptr"],
            arrays["edges"],
            arrays["directed"],
            {level: arrays[f"{level}_discrete"] for level in LEVELS},
            {level: arrays[f"{level}_real"] for level in LEVELS},
            arrays["positions"],
        )
        store = cls(
            graphs,
            Records(manifest["origin"], tables["records"], arrays["record_numbers"], manifest["unit"]),
            arrays["source_rows"],
            {int(record): reason for record, reason in manifest["errors"].items()},
            tuple(manifest["labels"]),
            arrays.get("parts"),
            tables["smiles"]["smiles"] if "smiles" in tables else None,
            Adjacency(*(arrays[f"adjacency_{n}"] for n in Adjacency._fields)) if "adjacency_ptr" in arrays else None,
            {name.removeprefix("links_"): array for name, array in arrays.items() if name.startswith("links_")},
        )
        vars(store)["fingerprint"] = manifest["fingerprint"]  # these two would take a pass over all the graphs
        if "content_hashes" in arrays:
            vars(store)["content_hashes"] = arrays["content_hashes"]
        return store

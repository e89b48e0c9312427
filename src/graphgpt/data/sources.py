"""Finds the reader for whatever a user passes as data. Readers are imported only when they are needed."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphgpt.data.cache import cached
from graphgpt.data.readers.table import TABLE_FORMATS, arrow_records
from graphgpt.data.readers.text import format_of
from graphgpt.data.records import Records
from graphgpt.data.schema import Schema
from graphgpt.data.store import MANIFEST, GraphStore
from graphgpt.errors import InputError
from graphgpt.files import PathLike
from graphgpt.options import DataOptions

Source = PathLike | GraphStore | Iterable[Any]
_FORMATS = (*TABLE_FORMATS, ".smi", ".smiles", ".sdf", ".sd", ".mol")


def load_dataset(source: Source, **options: Any) -> GraphStore:
    """Reads a file, a prepared store, a data frame, or a sequence of graphs or molecules.

    Rows that cannot be read are reported and have no graph; `source_rows` maps graphs back to rows.
    The options are those of `DataOptions`.
    """
    store = read_source(source, DataOptions.parse(options))
    store.report(store.errors, "cannot be read and are skipped")
    return store


def read_source(
    source: Source, options: DataOptions | None = None, like: Schema | None = None, large: bool = False
) -> GraphStore:
    """As `load_dataset`, in silence. `like` names the columns of PyG objects, which have no names.

    `large` says that the caller wants one large graph, which settles what could be read in two ways.
    """
    smiles_column = options.smiles_column if options else None
    if isinstance(source, GraphStore):
        return source
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source).expanduser(), smiles_column)
    if hasattr(source, "columns"):
        from graphgpt.data.readers.smiles import read_smiles_records

        try:
            table = pa.table(source)
        except pa.ArrowException as error:
            raise InputError(f"Each column of the data frame must have one type: {error}") from error
        return read_smiles_records(arrow_records("the data frame", table, first=0), smiles_column)
    return _read_objects([source] if _kind(source) else list(source), like)


def _read_path(path: Path, smiles_column: str | None) -> GraphStore:
    if (path / MANIFEST).is_file():
        return GraphStore.open(path)
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder, but not a prepared store. Name the data file in it.")
    if format_of(path) not in _FORMATS:
        raise InputError(f"Cannot tell the format of {path}. Known extensions: {', '.join(_FORMATS)}.")
    return cached([path], smiles_column, lambda: _read_molecule_file(path, smiles_column))


def _read_molecule_file(path: Path, smiles_column: str | None) -> GraphStore:
    from graphgpt.data.readers.sdf import read_sdf
    from graphgpt.data.readers.smiles import read_smi, read_smiles_table

    if format_of(path) in TABLE_FORMATS:
        return read_smiles_table(path, smiles_column)
    return read_smi(path) if format_of(path) in (".smi", ".smiles") else read_sdf(path)


def _kind(item: object) -> str | None:
    """Told by class name, so that no library is imported just to find that it is not in use."""
    kinds = {
        ("builtins", "str"): "molecule",
        ("rdkit", "Mol"): "molecule",
        ("torch_geometric", "Data"): "PyG graph",
        ("networkx", "Graph"): "NetworkX graph",
    }
    names = ((cls.__module__.partition(".")[0], cls.__name__) for cls in type(item).__mro__)
    return next((kinds[name] for name in names if name in kinds), None)


def _read_objects(items: list[Any], like: Schema | None) -> GraphStore:
    if not items:
        raise InputError("The sequence of graphs is empty.")
    # RDKit gives None for a molecule that it rejects, and pandas NaN for an empty cell.
    kinds = ["molecule" if item is None or isinstance(item, float) else _kind(item) for item in items]
    for number, kind in enumerate(kinds):
        if kind is None or kind != kinds[0]:
            raise InputError(
                f"Item {number} is a {type(items[number]).__name__}. The items must all be PyG Data objects, "
                "all NetworkX graphs, or all SMILES or RDKit molecules."
            )
    if kinds[0] == "PyG graph":
        from graphgpt.data.readers.pyg import read_pyg

        return read_pyg(items, like)
    if kinds[0] == "NetworkX graph":
        from graphgpt.data.readers.networkx_graphs import read_networkx

        return read_networkx(items)
    from graphgpt.data.molecules import molecule_store, parse_object

    rows = [
        {name: item.GetProp(name) for name in item.GetPropNames()} if hasattr(item, "GetProp") else {"smiles": item}
        for item in items
    ]
    return molecule_store(items, parse_object, Records.from_dicts("the list of molecules", rows, "item", 0))

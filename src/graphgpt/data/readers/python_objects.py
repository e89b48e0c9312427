"""Finds the reader for graphs and molecules that a program passes."""

from typing import Any

from graphgpt.data.records import Records
from graphgpt.data.schema import Schema
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError


def _classes(item: object) -> list[tuple[str, str]]:
    """Told by name, so that no library is imported just to find that it is not in use."""
    return [(cls.__module__.partition(".")[0], cls.__name__) for cls in type(item).__mro__]


def _kind(item: object) -> str | None:
    kinds = {
        ("builtins", "str"): "molecule",
        ("rdkit", "Mol"): "molecule",
        ("torch_geometric", "Data"): "PyG graph",
        ("networkx", "Graph"): "NetworkX graph",
    }
    return next((kinds[name] for name in _classes(item) if name in kinds), None)


def is_one_object(source: object) -> bool:
    """Whether this is one graph or molecule. A string stands for a path."""
    return _kind(source) is not None and not isinstance(source, str)


def is_pyg_dataset(source: object) -> bool:
    return ("torch_geometric", "Dataset") in _classes(source)


def read_objects(items: list[Any], like: Schema | None, large: bool) -> GraphStore:
    if not items:
        raise InputError("The sequence of graphs is empty.")
    # RDKit gives None for a molecule that it rejects, and pandas NaN for an empty cell.
    kinds = [
        "molecule" if item is None or isinstance(item, float) or ("pandas", "NAType") in _classes(item) else _kind(item)
        for item in items
    ]
    for number, kind in enumerate(kinds):
        if kind is None or kind != kinds[0]:
            raise InputError(
                f"Item {number} is a {type(items[number]).__name__}. The items must all be PyG Data objects, "
                "all NetworkX graphs, all SMILES or RDKit molecules, or all paths."
            )
    if kinds[0] == "PyG graph":
        from graphgpt.data.readers.pyg import read_large_pyg, read_pyg

        return read_large_pyg(items[0], like) if large else read_pyg(items, like)
    if kinds[0] == "NetworkX graph":
        from graphgpt.data.readers.networkx_graphs import read_large_networkx, read_networkx

        return read_large_networkx(items[0]) if large else read_networkx(items, like=like)
    from graphgpt.data.molecules.parsing import parse_object
    from graphgpt.data.molecules.stores import molecule_store

    rows = [
        {name: item.GetProp(name) for name in item.GetPropNames()} if hasattr(item, "GetProp") else {"smiles": item}
        for item in items
    ]
    return molecule_store(items, parse_object, Records.from_dicts("the list of molecules", rows, "item", 0))

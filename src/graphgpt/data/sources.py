"""Finds the reader for whatever a user passes as data. Readers are imported only when they are needed."""

import os
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from graphgpt.console import warn
from graphgpt.data.combine import combine
from graphgpt.data.readers.folders import files_under, label_tables, part_files
from graphgpt.data.readers.networks.edge_lists import EDGE_FORMATS, read_edge_list, read_edge_parts, read_edge_table
from graphgpt.data.readers.networks.headers import looks_like_edges
from graphgpt.data.readers.notes import cached_with_notes, held_notes, note
from graphgpt.data.readers.python_objects import is_one_object, is_pyg_dataset, read_objects
from graphgpt.data.readers.random_graphs import KINDS as RANDOM_KINDS
from graphgpt.data.readers.random_graphs import random_graphs
from graphgpt.data.readers.tables.cells import NUMBER, matching, trimmed
from graphgpt.data.readers.tables.table import TABLE_FORMATS
from graphgpt.data.readers.tables.typed import frame_records
from graphgpt.data.readers.text import check_size, format_of
from graphgpt.data.records import Records
from graphgpt.data.schema import Schema
from graphgpt.data.store import MANIFEST, GraphStore
from graphgpt.errors import InputError
from graphgpt.files import PathLike
from graphgpt.options import DataOptions

Source = PathLike | GraphStore | Iterable[Any]
MOLECULE_FORMATS = (".smi", ".smiles", ".sdf", ".sd", ".mol")
_GRAPH_FORMATS = (".graphml", ".gml", ".gexf")
_GRAPH6_FORMATS = (".g6", ".s6", ".graph6", ".sparse6")
_NETLIST_FORMATS = (".cir", ".sp", ".spice", ".scs")
_SPREADSHEETS = (".xls", ".xlsm", ".xlsb", ".ods", ".numbers")
_FORMATS = (*EDGE_FORMATS, *MOLECULE_FORMATS, ".mat", *_GRAPH_FORMATS, *_GRAPH6_FORMATS, *_NETLIST_FORMATS)


def load_dataset(source: Source, **options: Any) -> GraphStore:
    """Reads a file, a folder, a dataset's name, a data frame, a graph, or a sequence of graphs or molecules.

    A sequence of `Path` objects is read as one combined collection.
    Rows that cannot be read are reported and have no graph; `source_rows` maps graphs back to rows.
    The options are those of `DataOptions`.
    """
    store = read_source(source, DataOptions.parse(options))
    store.records.report(store.errors, "cannot be read and are skipped")
    return store


def read_source(
    source: Source, options: DataOptions | None = None, like: Schema | None = None, large: bool = False
) -> GraphStore:
    """As `load_dataset`, without the report. `like` is the schema of the model that is to take the graphs.

    `large` says that the caller wants one large graph, which settles what could be read in two ways.
    Without it, a lone graph is a large one too, unless there is a `like`.
    """
    options = options or DataOptions()
    if isinstance(source, GraphStore):
        return source
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source).expanduser(), options, like, large)
    if hasattr(source, "columns"):
        records = frame_records(source)
        if asks_for_edges(options, large) or _holds_edges(records, options):
            return read_edge_list(records, options)
        from graphgpt.data.readers.molecule_files import read_molecule_records

        return read_molecule_records(records, options.smiles_column)
    is_sequence = isinstance(source, Iterable) or hasattr(source, "__getitem__")
    if isinstance(source, Mapping | set) or not (is_sequence or is_one_object(source)):
        raise InputError(
            f"The data must be a path, a name, or a sequence of graphs or molecules, not {type(source).__name__}."
        )
    items = [source] if is_one_object(source) else list(source)
    if items and all(isinstance(item, os.PathLike) for item in items):
        return combine([read_source(item, options, like, large) for item in items], getattr(options, "target", ()))
    ignore_edge_options(options, "Python objects")
    is_lone = is_one_object(source) or is_pyg_dataset(source)
    return read_objects(items, like, len(items) == 1 and (large or (is_lone and like is None)))


def ignore_edge_options(options: DataOptions, source: object) -> None:
    if options.node_table or options.directed:
        warn(f"--node-table and --directed are for edge lists, and change nothing in {source}.")


def _cached(files: list[Path], options: DataOptions, settings: object, read: Callable[[], GraphStore]) -> GraphStore:
    if options.node_table:
        if not options.node_table.is_file():
            raise InputError(f"There is no file {options.node_table} for --node-table.")
        files = [*files, options.node_table]
    chosen = options.smiles_column, options.directed, getattr(options, "decimal", None)
    return cached_with_notes(files, (chosen, settings), read)


def _read_path(path: Path, options: DataOptions, like: Schema | None, large: bool) -> GraphStore:
    if not os.path.exists(path):
        return _read_name(str(path))
    if (path / MANIFEST).is_file():
        return GraphStore.open(path)
    if options.node_table:
        options = options.model_copy(update={"node_table": options.node_table.expanduser()})
    kind = format_of(path)
    if path.is_dir() or kind == ".zip":
        return _read_folder(path, options, like, large)
    if kind not in _FORMATS:
        hint = "Save it as .xlsx or CSV." if kind in _SPREADSHEETS else f"Known extensions: {', '.join(_FORMATS)}."
        raise InputError(f"Cannot read the format of {path}. {hint}")
    check_size(path, *[path.stat().st_size] * 2)  # before the cache reads all of it
    if kind in EDGE_FORMATS:
        return _cached([path], options, large, lambda: _read_table(path, options, large))
    if kind == ".mat":
        from graphgpt.data.readers.networks.matlab import read_matlab

        return _cached([path], options, None, lambda: read_matlab(path, options))
    ignore_edge_options(options, path)
    if kind in _GRAPH_FORMATS and (large or like is None):
        from graphgpt.data.readers.graph_files import read_graph_file

        return _cached([path], options, "large", lambda: read_graph_file(path, options))
    return cached_with_notes([path], like if kind in _GRAPH_FORMATS else None, lambda: _read_files(path, [path], like))


def _read_name(name: str) -> GraphStore:
    if name.partition(":")[0] in RANDOM_KINDS:
        return random_graphs(name)
    from graphgpt.data.readers.public.datasets import known_names, read_named

    if (store := read_named(name)) is not None:
        return store
    close = get_close_matches(name, [*known_names(), *RANDOM_KINDS], n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise InputError(f"There is no file or folder {name}, and no dataset of that name.{hint}")


def _read_folder(folder: Path, options: DataOptions, like: Schema | None, large: bool) -> GraphStore:
    from graphgpt.data.readers.public.datasets import read_folder

    if (store := read_folder(folder)) is not None:
        return store
    if not folder.is_dir():
        raise InputError(f"{folder} is not a TU dataset. Unpack it, and name the folder or the data file.")
    name = folder.resolve().name
    if parts := part_files(folder, _GRAPH6_FORMATS):
        from graphgpt.data.readers.graph6 import read_graph6

        split = {file: part for part, file in parts.items()}
        return cached_with_notes(list(split), name, lambda: read_graph6(name, split))
    found = [
        files for kind in (_GRAPH_FORMATS, _NETLIST_FORMATS, _GRAPH6_FORMATS) if (files := files_under(folder, kind))
    ]
    if len(found) > 1:
        raise InputError(f"{folder} mixes formats: {found[0][0].name}, {found[1][0].name}. Give each its own folder.")
    if found:
        ignore_edge_options(options, folder)
        settings = name, [str(file.relative_to(folder)) for file in found[0]], like
        return cached_with_notes(found[0] + label_tables(folder), settings, lambda: _read_files(folder, found[0], like))
    if parts := part_files(folder, EDGE_FORMATS):
        return _cached(
            list(parts.values()), options, (name, large), lambda: _read_edge_folder(folder, parts, options, large)
        )
    raise InputError(
        f"{folder} is a folder, but holds no prepared store, dataset, train/valid/test files, graph files or netlists. "
        "Name the data file in it."
    )


def _read_edge_folder(folder: Path, parts: dict[str, Path], options: DataOptions, large: bool) -> GraphStore:
    if not asks_for_edges(options, large) and _as_edges(parts["train"], options)[0] is None:
        raise InputError(f"{parts['train']} does not look like edges or triples. Name one data file in {folder}.")
    return read_edge_parts(folder.resolve().name, parts, options)


def _read_files(source: Path, files: list[Path], like: Schema | None) -> GraphStore:
    """A collection from one file, or from a folder's files of one kind."""
    kind = format_of(files[0])
    if kind in _GRAPH_FORMATS:
        from graphgpt.data.readers.graph_files import read_graph_files

        return read_graph_files(source, files, like)
    if kind in _GRAPH6_FORMATS:
        from graphgpt.data.readers.graph6 import read_graph6

        return read_graph6(source.resolve().name, dict.fromkeys(files))
    if kind in _NETLIST_FORMATS:
        from graphgpt.data.readers.netlists import read_netlists

        return read_netlists(source, files)
    from graphgpt.data.readers.molecule_files import read_molecule_file

    return read_molecule_file(source, None)


def asks_for_edges(options: DataOptions, large: bool) -> bool:
    return large or options.directed or options.node_table is not None


def _holds_edges(records: Records, options: DataOptions) -> bool:
    if options.smiles_column or any("smiles" in name.lower() for name in records.names):
        return False
    if not looks_like_edges(records):
        return False
    if all(matching(trimmed(cells[:30]), NUMBER).all() for cells in records.table.columns):
        return True
    from graphgpt.data.readers.molecule_files import smiles_columns

    # Nodes named B, C or N are SMILES too, but molecules have longer ones.
    return not any(len(cell) > 2 for name in smiles_columns(records) for cell in records.text(name)[:30].to_pylist())


def _as_edges(path: Path, options: DataOptions) -> tuple[Records | None, list[str]]:
    """A table's rows, if it looks like an edge list, and the notes on reading it as one."""
    with held_notes() as notes:
        try:
            records = read_edge_table(path)
        except InputError:  # what is wrong with it is told when it is read as molecules
            return None, []
    return (records, notes) if _holds_edges(records, options) else (None, [])


def _read_table(path: Path, options: DataOptions, large: bool) -> GraphStore:
    if asks_for_edges(options, large) or format_of(path) not in TABLE_FORMATS:
        return read_edge_list(read_edge_table(path), options)
    records, notes = _as_edges(path, options)
    for message in notes:
        note(message)
    if records is not None:
        return read_edge_list(records, options)
    from graphgpt.data.readers.molecule_files import read_molecule_file

    return read_molecule_file(path, options.smiles_column)

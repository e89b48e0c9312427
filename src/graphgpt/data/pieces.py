"""Reading a source a part at a time, or only its top."""

import os
from collections.abc import Iterator
from pathlib import Path

from graphgpt.data.readers.tables.table import TABLE_FORMATS
from graphgpt.data.readers.text import format_of
from graphgpt.data.records import fold
from graphgpt.data.schema import Schema
from graphgpt.data.sources import MOLECULE_FORMATS, Source, asks_for_edges, ignore_edge_options, read_source
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import DataOptions


def _as_file(source: Source) -> Path | None:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    return path if path and os.path.isfile(path) else None


def has_column(source: Source, name: str) -> bool:
    """Whether this is a table of molecules with a column of that name."""
    from graphgpt.data.readers import molecule_files

    if hasattr(source, "columns"):
        return fold(name) in map(fold, map(str, source.columns))
    try:
        return (path := _as_file(source)) is not None and molecule_files.has_column(path, name)
    except InputError:  # what is wrong with it is told when it is read
        return False


def read_in_pieces(source: Source, options: DataOptions, like: Schema, rows: int) -> Iterator[GraphStore]:
    """A collection, that many rows at a time. A file of molecules is never in memory whole, and is not cached."""
    if like.is_molecules and (path := _as_file(source)) and format_of(path) in (*TABLE_FORMATS, *MOLECULE_FORMATS):
        from graphgpt.data.readers.molecule_files import stream_molecule_file

        ignore_edge_options(options, path)
        return stream_molecule_file(path, options.smiles_column, rows)
    if like.is_molecules and isinstance(source, str) and not os.path.exists(source):
        from graphgpt.data.molecules.parsing import is_smiles

        source = [source] if is_smiles(source) else source
    return read_source(source, options, like).as_collection().pieces(rows)


def read_top(source: Source, options: DataOptions, large: bool, rows: int) -> GraphStore:
    """As `read_source`, but of a file that is plainly of molecules only so many rows."""
    if (path := _as_file(source)) and not asks_for_edges(options, large):
        from graphgpt.data.readers.molecule_files import stream_molecule_file

        if format_of(path) in MOLECULE_FORMATS or has_column(path, options.smiles_column or "smiles"):
            return next(stream_molecule_file(path, options.smiles_column, rows))
    return read_source(source, options, large=large)

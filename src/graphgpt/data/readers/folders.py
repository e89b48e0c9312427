"""Folders of files: their split, and the labels of a collection with a file for each graph."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphgpt.data.readers.attributes import is_label
from graphgpt.data.readers.networks.large_graph import read_node_table
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.cells import cells_of
from graphgpt.data.readers.tables.table import TABLE_FORMATS
from graphgpt.data.readers.text import bare_name, format_of
from graphgpt.data.records import Records, distinct_names
from graphgpt.errors import InputError, quoted, some

_PARTS = {"train": "train", "valid": "valid", "val": "valid", "validation": "valid", "dev": "valid", "test": "test"}


def files_under(folder: Path, formats: Collection[str]) -> list[Path]:
    """All in the folder's tree, except hidden ones."""
    files = (file for file in sorted(folder.rglob("*")) if format_of(file) in formats and file.is_file())
    return [file for file in files if not any(name.startswith(".") for name in file.relative_to(folder).parts)]


def part_files(folder: Path, formats: Collection[str]) -> dict[str, Path]:
    """The files named train, valid and test, if there is one named train."""
    found: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        part = _PARTS.get(bare_name(file).lower())
        if part and format_of(file) in formats and found.setdefault(part, file) != file:
            raise InputError(f"{folder} has both {found[part].name} and {file.name}. Keep one of them there.")
    return {part: found[part] for part in ("train", "valid", "test") if part in found} if "train" in found else {}


def label_tables(folder: Path) -> list[Path]:
    files = sorted(folder.iterdir())
    return [file for file in files if bare_name(file).lower() == "labels" and format_of(file) in TABLE_FORMATS]


def _table_rows(table: Path, names: list[Path]) -> tuple[Records, list[int | None]]:
    """A table whose first column names files, by path, name or name without extension, and each file's row."""
    files: dict[str, set[int]] = {}
    for number, name in enumerate(names):
        for spelling in name.as_posix(), (name.parent / bare_name(name)).as_posix(), name.name, bare_name(name):
            files.setdefault(spelling, set()).add(number)
    records = read_node_table(table, pa.array(list(files)))
    rows: list[int | None] = [None] * len(names)
    for row, cell in enumerate(cells_of(records, 0).to_pylist()):
        meant, where = files.get(cell.replace("\\", "/"), set()), f"{table}, {records.place(row)}"
        if len(meant) != 1:
            problem = "several files. Give its path" if meant else "no graph file in the folder. Correct or delete it"
            raise InputError(f"{where}: {quoted(cell)} names {problem}.")
        if rows[min(meant)] is not None:
            raise InputError(f"{where}: {quoted(cell)} has an earlier row too. Keep one.")
        rows[min(meant)] = row
    if missing := [name.as_posix() for name, row in zip(names, rows, strict=True) if row is None]:
        note(f"{table.name} has no row, and so no labels, for {some(missing)}")
    return records, rows


def _from_subfolders(names: list[Path]) -> dict[str, list[str]]:
    """A `split` for sub-folders named train, valid and test, and a `label` for those that group the files."""
    columns, folders = {}, [name.parts[:-1] for name in names]
    if all(parts and parts[0].lower() in _PARTS for parts in folders):
        columns["split"], folders = [parts[0] for parts in folders], [parts[1:] for parts in folders]
    if all(folders) and 1 < len({parts[0] for parts in folders}) <= len(names) // 2:
        columns["label"] = [parts[0] for parts in folders]
    return columns


def file_records(source: Path, files: list[Path]) -> tuple[Records, tuple[str, ...]]:
    """A record for each file of a folder, or for one file, and which of its columns are labels."""
    names = [file.relative_to(source if source.is_dir() else source.parent) for file in files]
    columns = {"file": [name.as_posix() for name in names]}
    tables = label_tables(source) if source.is_dir() else []
    if len(tables) > 1:
        raise InputError(f"{source} has several tables of labels: {some(table.name for table in tables)}. Keep one.")
    if tables:
        records, rows = _table_rows(tables[0], names)
        chosen = records.table.take(pa.array(rows, pa.int64())).columns[1:]
        columns |= dict(zip(distinct_names(records.names[1:], columns), chosen, strict=True))
    columns |= {name: cells for name, cells in _from_subfolders(names).items() if name not in columns}
    records = Records(source.resolve().name, pa.table(columns), np.arange(1, len(files) + 1), "file")
    return records, tuple(filter(is_label, columns))[:1]

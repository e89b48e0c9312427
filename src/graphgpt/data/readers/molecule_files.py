"""Tables with a column of SMILES, .smi files and SD files: whole, or a piece at a time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from graphgpt.data.molecules.parsing import is_smiles, parse_mol_block, parse_smiles
from graphgpt.data.molecules.stores import molecule_store
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.table import TABLE_FORMATS, table_pieces
from graphgpt.data.readers.text import MAX_LINE, format_of, text_lines, text_pieces
from graphgpt.data.records import Records, fold, regrouped
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted, some

_USUAL_NAMES = ("smiles", "canonicalsmiles", "isomericsmiles", "cxsmiles", "smile", "smi")
_SMI_LINE = re.compile(r"(?P<smiles>\S+(?:\s+\|[^|]*\|)?)\s*(?P<name>.*)")
_END_OF_RECORD = re.compile(r"^\$\$\$\$.*\n?", re.MULTILINE)
_DATA_ITEM = re.compile(r"^>[^<\n]*<([^\n>]*)>[^\n]*\n((?:[^\n]+\n?)*)", re.MULTILINE)
_BLOCK = "\0"  # the column of an SD record's own text; no file can have this name
_MOST_ITEMS = 10_000  # distinct names of data items


def smiles_columns(records: Records) -> list[str]:
    """The column with a usual name for SMILES, or else those that begin with SMILES."""
    for usual in _USUAL_NAMES:
        if name := records.find(usual):
            return [name]
    names, top = records.names, records.take(slice(30))
    samples = {
        name: [cell for cell in top.text(name).to_pylist() if cell.strip()] for name in names if names.count(name) == 1
    }
    return [name for name, cells in samples.items() if 2 * sum(map(is_smiles, cells)) > len(cells)]


def _smiles_column(records: Records) -> str:
    likely = smiles_columns(records)
    if len(likely) != 1:
        found = f"SMILES in several columns: {some(map(quoted, likely))}" if likely else "no column of SMILES"
        raise InputError(
            f"{records.origin} has {found}. Name one with --smiles-column. {records.describe_columns()} "
            "If it is an edge list, pass --task edge or name its columns source and target."
        )
    if fold(likely[0]) not in _USUAL_NAMES:
        note(f"{records.origin}: reading SMILES from column {quoted(likely[0])}")
    return likely[0]


def _smi_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """One SMILES a line, then optionally a name. `#` starts a comment line, and a header is passed over."""
    for number, line in enumerate(text_lines(path), 1):
        match = _SMI_LINE.fullmatch(line.strip())
        if match and not match[0].startswith("#") and fold(match["smiles"]) not in _USUAL_NAMES:
            yield number, {field: text for field, text in match.groupdict().items() if text}


def _sd_blocks(path: Path) -> Iterator[str]:
    rest = ""
    for piece in text_pieces(path):
        *blocks, rest = _END_OF_RECORD.split(rest + piece)
        yield from blocks
        if len(rest) > MAX_LINE:
            raise InputError(f"{path} has a record of more than {MAX_LINE:,} characters. Each must end in $$$$.")
    if rest.strip():
        yield rest


def _sd_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The items are read here because RDKit gives none for a molecule that it rejects, whose record must stay whole."""
    for number, block in enumerate(_sd_blocks(path), 1):
        items = {name: value.strip() for name, value in _DATA_ITEM.findall(block.partition("\nM  END")[2])}
        yield number, {"name": block.partition("\n")[0].strip(), **items, _BLOCK: block}


def _tabulate(path: Path, read: Callable[[Path], Iterator[tuple[int, dict[str, str]]]], unit: str) -> Iterator[Records]:
    """Reads the file twice, since a field of its last row is a column from the first."""
    blank = dict.fromkeys(name for _, row in read(path) for name in row)
    if not blank:
        raise InputError(f"{path} is empty.")
    if len(blank) > _MOST_ITEMS:
        raise InputError(f"{path} has {len(blank):,} different data items; the limit is {_MOST_ITEMS:,}.")
    rows = read(path)
    while piece := list(islice(rows, 1024)):
        records = Records.from_dicts(path.name, [blank | row for _, row in piece], unit, 1)
        yield replace(records, numbers=np.array([number for number, _ in piece]))


def _pieces(path: Path, column: str | None) -> tuple[Iterator[Records], str]:
    """The file's records, and the column of their molecules."""
    if format_of(path) in (".smi", ".smiles"):
        return _tabulate(path, _smi_rows, "line"), "smiles"
    if format_of(path) not in TABLE_FORMATS:
        return _tabulate(path, _sd_rows, "record"), _BLOCK
    names = (fold(column),) if column else _USUAL_NAMES
    pieces = table_pieces(path, lambda cell: fold(cell) in names, is_smiles)
    first = next(pieces)
    return chain([first], pieces), column or _smiles_column(first)


def read_molecule_records(records: Records, column: str | None) -> GraphStore:
    items = records.text(column or _smiles_column(records)).to_pylist()
    if column == _BLOCK:
        return molecule_store(items, parse_mol_block, replace(records, table=records.table.drop_columns(_BLOCK)))
    return molecule_store(items, parse_smiles, records)


def read_molecule_file(path: Path, column: str | None) -> GraphStore:
    pieces, column = _pieces(path, column)
    return read_molecule_records(Records.concatenate(list(pieces)), column)


def stream_molecule_file(path: Path, column: str | None, rows: int) -> Iterator[GraphStore]:
    pieces, column = _pieces(path, column)
    return (read_molecule_records(records, column) for records in regrouped(pieces, rows))

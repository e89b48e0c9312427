"""Tables with a column of SMILES, .smi files and SD files: whole, or a piece at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphgpt.data.molecules.parsing import is_smiles, parse_mol_block, parse_smiles
from graphgpt.data.molecules.stores import molecule_store
from graphgpt.data.readers.notes import held_notes, note
from graphgpt.data.readers.tables.cells import NUMBER, trimmed
from graphgpt.data.readers.tables.table import TABLE_FORMATS, Clues, rehearse, table_pieces
from graphgpt.data.readers.text import MAX_LINE, format_of, text_lines, text_pieces
from graphgpt.data.records import Records, distinct_names, fold, regrouped
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted, some

_USUAL_NAMES = ("smiles", "canonicalsmiles", "isomericsmiles", "cxsmiles", "smile", "smi")
_SMI_LINE = re.compile(r"(?P<smiles>\S+(?:\s+\|[^|]*\|)?)\s?(?P<rest>.*)")
_END_OF_RECORD = re.compile(r"^\$\$\$\$.*\n?", re.MULTILINE)
_DATA_ITEM = re.compile(r"^>[^<\n]*<(.*)>[^\n>]*\n((?:[^\n]+\n?)*)", re.MULTILINE)
_BLOCK = "\0"  # the column of an SD record's own text; no file can have this name
_MOST_ITEMS = 10_000  # distinct names of data items


def _mostly_smiles(column: pa.ChunkedArray) -> bool:
    cells = list(filter(None, trimmed(column).to_pylist()))
    return 2 * sum(map(is_smiles, cells)) > len(cells)


def smiles_columns(records: Records) -> list[str]:
    """The column with a usual name for SMILES, or else those that begin with SMILES."""
    for usual in _USUAL_NAMES:
        if name := records.find(usual):
            return [name]
    counts, top = Counter(records.names), zip(records.names, records.table[:30].columns, strict=True)
    return [name for name, cells in top if counts[name] == 1 and _mostly_smiles(cells)]


def _smiles_column(records: Records) -> str:
    likely = smiles_columns(records)
    if len(likely) != 1:
        found = f"SMILES in several columns: {some(map(quoted, likely))}" if likely else "no column of SMILES"
        raise InputError(
            f"{records.origin} has {found}. Name one with --smiles-column. {records.describe_columns()} "
            "If each line is a SMILES, a space and a name, end the file's name in .smi. "
            "To train on it as an edge list, pass --task edge."
        )
    if fold(likely[0]) not in _USUAL_NAMES:
        note(f"{records.origin}: reading SMILES from column {quoted(likely[0])}")
    return likely[0]


def _smi_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """One SMILES a line, then optionally a name, or what a header names. `#` starts a comment line."""
    names = ["name"]
    for number, line in enumerate(text_lines(path), 1):
        match = _SMI_LINE.fullmatch(line.strip())
        if not match or match[0].startswith("#"):
            continue
        rest, separator = match["rest"], "\t" if "\t" in line else None
        if fold(match["smiles"]) in _USUAL_NAMES:
            names = distinct_names(rest.split(separator), taken=["smiles"]) if rest else names
        else:
            cells = rest.split(separator, len(names) - 1)
            yield number, {"smiles": match["smiles"]} | {n: c.strip() for n, c in zip(names, cells, strict=False) if c}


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
        _, *tails = block.split("\nM  END")
        if len(tails) > 1:
            raise InputError(f"{path}, record {number}: {len(tails)} molecules. Put a line $$$$ after each.")
        items = _DATA_ITEM.findall("".join(tails))
        names = distinct_names(name for name, _ in items)
        title = {"title" if "name" in names else "name": block.partition("\n")[0].strip()}
        yield number, title | dict(zip(names, (value.strip() for _, value in items), strict=True)) | {_BLOCK: block}


def _tabulate(path: Path, read: Callable[[Path], Iterator[tuple[int, dict[str, str]]]], unit: str) -> Iterator[Records]:
    """Reads the file twice, since a field of its last row is a column from the first."""
    with held_notes():
        blank = dict.fromkeys(name for _, row in read(path) for name in row)
    if not blank:
        raise InputError(f"{path} is empty.")
    if len(blank) > _MOST_ITEMS:
        raise InputError(f"{path} has {len(blank):,} different data items; the limit is {_MOST_ITEMS:,}.")
    rows = read(path)
    while piece := list(islice(rows, 1024)):
        records = Records.from_dicts(path.name, [blank | row for _, row in piece], unit, 1)
        yield replace(records, numbers=np.array([number for number, _ in piece]))


def _is_unnamed_header(cells: list[str], others: pa.Table) -> bool:
    """It is none if it has a SMILES over more of them, or only numbers beside one cell. N over numbers is a name."""
    columns = zip(cells, others[:30].columns, strict=False)
    if any(is_smiles(cell) and (not len(rest) or _mostly_smiles(rest)) for cell, rest in columns):
        return False
    return len(cells) == 1 or sum(not re.match(NUMBER, cell) for cell in cells) > 1


def _clues(column: str | None) -> Clues:
    def is_named(cells: list[str]) -> bool:
        return any(fold(cell) in ((fold(column),) if column else _USUAL_NAMES) for cell in cells)

    return Clues(
        is_named,
        lambda cells, others: is_named(cells) or _is_unnamed_header(cells, others),
        lambda cells: any(len(cell) > 1 and is_smiles(cell) for cell in cells),
    )


def has_column(path: Path, column: str) -> bool:
    with held_notes():
        return format_of(path) in TABLE_FORMATS and next(table_pieces(path, _clues(column))).find(column) is not None


def _pieces(path: Path, column: str | None) -> tuple[Iterator[Records], str]:
    """The file's records, and the column of their molecules."""
    if format_of(path) in (".smi", ".smiles"):
        return _tabulate(path, _smi_rows, "line"), "smiles"
    if format_of(path) not in TABLE_FORMATS:
        return _tabulate(path, _sd_rows, "record"), _BLOCK
    pieces = table_pieces(path, _clues(column))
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
    if format_of(path) in TABLE_FORMATS:
        rehearse(path, lambda: _pieces(path, column)[0])
    pieces, column = _pieces(path, column)
    return (read_molecule_records(records, column) for records in regrouped(pieces, rows))

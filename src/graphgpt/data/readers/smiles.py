"""Tables with a column of SMILES, and .smi files."""

import re
from pathlib import Path

from graphgpt.data.molecules import is_smiles, molecule_store, parse_smiles
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.table import read_table
from graphgpt.data.readers.text import read_text
from graphgpt.data.records import Records, fold
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted, some

_USUAL_NAMES = ("smiles", "canonicalsmiles", "isomericsmiles", "cxsmiles", "smile", "smi")
_SMI_LINE = re.compile(r"(?P<smiles>\S+(?:\s+\|[^|]*\|)?)\s*(?P<name>.*)")


def smiles_columns(records: Records) -> list[str]:
    """The column with a usual name for SMILES, or else those that begin with SMILES."""
    for usual in _USUAL_NAMES:
        if name := records.find(usual):
            return [name]
    samples = {
        name: [cell for cell in records.text(name)[:30].to_pylist() if cell.strip()]
        for name in records.names
        if records.names.count(name) == 1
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


def read_smiles_records(records: Records, column: str | None) -> GraphStore:
    if not len(records):
        raise InputError(f"{records.origin} has no rows.")
    return molecule_store(records.text(column or _smiles_column(records)).to_pylist(), parse_smiles, records)


def read_smiles_table(path: Path, column: str | None) -> GraphStore:
    names = (fold(column),) if column else _USUAL_NAMES
    return read_smiles_records(read_table(path, lambda cell: fold(cell) in names, is_smiles), column)


def read_smi(path: Path) -> GraphStore:
    """One SMILES a line, then optionally a name. The first line may be a header, and `#` starts a comment line."""
    rows: list[dict[str, str]] = []
    numbers = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        match = _SMI_LINE.fullmatch(line.strip())
        if match and not match[0].startswith("#") and (rows or fold(match["smiles"]) not in _USUAL_NAMES):
            rows.append({field: text for field, text in match.groupdict().items() if text})
            numbers.append(number)
    records = Records.from_dicts(path.name, rows, "line", 1)
    records.numbers[:] = numbers
    return read_smiles_records(records, "smiles")

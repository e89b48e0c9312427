"""SD files. Each molecule's title and data items become the columns of its record."""

import re
from pathlib import Path

from graphgpt.data.molecules import molecule_store, parse_mol_block
from graphgpt.data.readers.text import read_text
from graphgpt.data.records import Records
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError

_END_OF_RECORD = re.compile(r"^\$\$\$\$.*\n?", re.MULTILINE)
_DATA_ITEM = re.compile(r"^>[^<\n]*<([^\n]*)>[^\n]*\n((?:[^\n]+\n?)*)", re.MULTILINE)


def _data_items(block: str) -> dict[str, str]:
    # Read here because RDKit gives none for a molecule that it rejects, whose record must stay whole.
    items = _DATA_ITEM.findall(block.partition("\nM  END")[2])
    return {"name": block.partition("\n")[0].strip()} | {name: value.strip() for name, value in items}


def read_sdf(path: Path) -> GraphStore:
    blocks = _END_OF_RECORD.split(read_text(path).replace("\r\n", "\n"))
    if not blocks[-1].strip():
        blocks.pop()
    if not blocks:
        raise InputError(f"{path} is empty.")
    records = Records.from_dicts(path.name, [_data_items(block) for block in blocks], "record", 1)
    return molecule_store(blocks, parse_mol_block, records)
